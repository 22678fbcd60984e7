// Warns when a project's own flags instrument some files differently from others.
import { unique } from '../base/collections.js';
import { note, UsageFailure, warning, type Report } from '../base/diagnostic.js';
import { listSome, plural } from '../base/wording.js';
import type { InstrumentConfig } from '../config/instrument.js';
import type { Entry } from '../intercept/ledger.js';
import { sourceFilter, sourceMatcher } from './path-filter.js';

interface OwnSetting {
  flag: RegExp;
  does: string;
  /** The consequence, for the message. */
  outcome: string;
  /** pgokit overrides the flag, so its builds lose nothing. */
  cured?: boolean;
}

/** Any flag that turns value profiling on or off. */
export const VALUE_PROFILING = /disable-vp|enable-value-profiling|profile-values/;

const llvmOption = (pattern: string) => new RegExp(`(?<=^|[= :])--?(?:${pattern})(?= |$)`);

const SETTINGS: OwnSetting[] = [
  {
    flag: llvmOption('disable-vp(=(true|1))?|enable-value-profiling=(false|0)'),
    does: 'turn value profiling off',
    outcome:
      'Inline functions that both kinds of file hold would lose their call targets, so pgokit gives all files one setting.',
    cured: true,
  },
  {
    flag: llvmOption('enable-value-profiling(=(true|1))?'),
    does: 'turn value profiling on',
    outcome: 'Those files would keep a copy of every inline function, so pgokit gives all files one setting.',
    cured: true,
  },
  {
    flag: /^-fno-(profile-values|vpt)$/,
    does: 'turn value profiling off',
    outcome: 'Their indirect calls are not promoted, and their memcpy calls are not specialized by size.',
  },
  {
    flag: /(?<=^|:)-fprofile-update=(prefer-)?atomic$|-instrprof-atomic-counter-update-all/,
    does: 'make counters atomic',
    outcome: 'Unless `atomic` is on for all, threads lose counts in the other files.',
  },
  {
    flag: /(?<=^|:)-fprofile-(list|filter-files|exclude-files|function-groups)(?==)/,
    does: 'choose which functions are counted',
    outcome: 'The functions that they leave out get no profile.',
  },
  {
    flag: /(?<=^|:)--?f(cs-)?profile-(instr-)?(generate|use)(?==|$)|^--?coverage$|(?<=^|-C)(instrument-coverage|profile-(generate|use))/,
    does: 'choose a kind of instrumentation',
    outcome: "Those files get no profile, since their counts would not mix with pgokit's.",
  },
];

const sourcesOf = (entries: readonly Entry[]) =>
  unique(entries.flatMap(({ sources }) => sources.map(({ path }) => path)));

export function checkInstrumentSettings(
  config: InstrumentConfig,
  compiles: readonly Entry[],
  report: Report,
): void {
  const own = compiles.filter(({ purpose }) => !purpose);
  const profiled = own.filter(({ rawFormat, skip }) => rawFormat ?? skip?.code === 'own-profiling');
  for (const { flag, does, outcome, cured } of SETTINGS) {
    const spelling = (entry: Entry) => entry.given.map((word) => flag.exec(word)?.[0]).find(Boolean);
    const having = profiled.filter(spelling);
    const flagGiven = having[0] && spelling(having[0]);
    if (!flagGiven || having.length === profiled.length) continue;
    const others = plural(profiled.length - having.length, 'other compile');
    const message = `The project's own flags ${does} (${flagGiven}) for ${listSome(sourcesOf(having))}, and not for ${others}. ${outcome}`;
    const fix = 'Remove the flag, and set this once under [instrument].';
    report(
      cured ? note('instrumentation-mixed', message, fix) : warning('instrumentation-mixed', message, fix),
    );
  }
  checkFilters(
    config,
    sourcesOf(own.filter(({ rawFormat, skip }) => rawFormat ?? skip?.code === 'filtered')),
    report,
  );
}

function checkFilters(config: InstrumentConfig, sources: readonly string[], report: Report): void {
  const { include = [], exclude = [] } = config;
  const fix = `Globs are matched against the path of each compiled source from the root, such as ${sources[0] ?? ''}. A crate is matched by its root file.`;
  if (sources.length > 0 && !sources.some(sourceFilter(config)))
    throw new UsageFailure(
      'nothing-to-profile',
      '`include` and `exclude` under [instrument] leave no source.',
      fix,
    );
  const unmatched = [...include, ...exclude].filter((glob) => !sources.some(sourceMatcher([glob])));
  if (unmatched.length > 0)
    report(
      warning(
        'filter-unmatched',
        `Under [instrument], no compiled source matches ${listSome(unmatched)}.`,
        fix,
      ),
    );
}
