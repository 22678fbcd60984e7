// Puts every compile of a build into the result, and says what became of the profile.
import { groupBy, sum, unique } from '../base/collections.js';
import { Failure, note, warning } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { listSome, percent } from '../base/wording.js';
import type { Entry } from '../intercept/ledger.js';
import { overridesAgainstProfile } from '../overrides/audit.js';
import { REJECTED } from '../phases/proof.js';
import { explainLosses } from '../profile/causes.js';
import { matchProfile, type Match, type PlacedFunction } from '../profile/match.js';
import { splitStaticName, type Profile } from '../profile/profile.js';
import { compilerOf } from '../profile/units.js';
import { demangle } from '../toolchains/demangle.js';
import { lastingCompiles, type Build } from './build.js';
import { nothingToProfile } from './passes.js';
import type { FunctionResult, LanguageResult, UnitResult } from './result.js';
import type { Session } from './session.js';

const LISTED_FUNCTIONS = 20;
const NAMED_LOSSES = 5;

export function unitsOf(
  entry: Entry,
  details: Pick<UnitResult, 'profile' | 'match' | 'causes'>,
): UnitResult[] {
  return entry.sources.map(({ path, language }) => ({
    source: path,
    output: entry.partOf ?? entry.output,
    language,
    toolchain: compilerOf(entry),
    ...details,
    ...(entry.skip !== undefined && { reason: redact(entry.skip) }),
  }));
}

/** Names each kind of code that gets no profile, and warns of a build that is not optimized at all. */
export function reportSkipped({ report }: Session, compiles: readonly Entry[]): void {
  const skipped = compiles.filter(({ skip, purpose }) => skip !== undefined && !purpose);
  for (const [reason = '', entries] of groupBy(skipped, ({ skip }) => skip)) {
    const message = `Not profiled, ${listSome(unique(entries.flatMap(({ sources }) => sources.map(({ path }) => path))))}: ${redact(reason)}.`;
    if (reason.startsWith(REJECTED))
      report(
        warning(
          'profile-flags-rejected',
          message,
          'They were compiled without. `pgokit explain FILE` shows the flags.',
        ),
      );
    else report(note('not-profiled', message, 'Nothing to do, unless that code is hot.'));
  }
  const profiled = compiles.filter(({ format }) => format);
  if (profiled.length > 0 && !profiled.some(({ optimized }) => optimized)) {
    report(
      warning(
        'not-optimized',
        'No file is compiled with optimization, so a profile can do little.',
        'Make a release build: -O2, --release or CMAKE_BUILD_TYPE=Release.',
      ),
    );
  }
}

/** Fills in the result's match, units and losses. Fails if the build made no use of the profile, or too little. */
export async function accountForProfile(
  session: Session,
  build: Build,
  profile: Profile,
  options: { minMatch?: number; tookFlags: boolean },
): Promise<void> {
  const { result, report } = session;
  const compiles = lastingCompiles(build);
  const match = matchProfile(profile, compiles, options.tookFlags);
  const { diagnostics, causes } = explainLosses(match);
  result.match = match.match;
  result.workloads = profile.workloads;
  result.languages = languagesOf(match);
  result.units = match.entries
    .flatMap((each) => {
      const ids = causes.get(each)?.map(({ id }) => id) ?? [];
      return unitsOf(each.entry, {
        profile: each.status,
        match: each.match,
        ...(ids.length > 0 && { causes: ids }),
      });
    })
    .sort((a, b) => a.source.localeCompare(b.source) || a.output.localeCompare(b.output));
  reportSkipped(session, compiles);
  await reportLosses(session, match);
  diagnostics.forEach(report);
  overridesAgainstProfile(match).forEach(report);
  if (options.tookFlags) {
    report(
      note(
        'match-partial',
        'The build took its flags from `pgokit flags`, so `match` covers only the compiles that passed a shim.',
        'Use $PGOKIT_LAUNCHER where the build allows it.',
      ),
    );
  }

  if (!compiles.some(({ format }) => format)) throw nothingToProfile(compiles);
  if (!compiles.some(({ usage }) => usage?.used.length || usage?.mismatched.length) && !options.tookFlags) {
    throw new Failure(
      'profile-unused',
      `Nothing in ${build.title} could use the profile.`,
      'Check that it is the profile of this project, and of this kind of compiler.',
    );
  }
  if (match.match < (options.minMatch ?? 0)) {
    throw new Failure(
      'match-too-low',
      `The match is ${percent(match.match)}, below the ${percent(options.minMatch ?? 0)} that --min-match asks for.`,
      'Train again, and save the new profile.',
    );
  }
}

async function listFunctions(
  functions: readonly PlacedFunction[],
  total: number,
  { env }: Session,
): Promise<FunctionResult[]> {
  const hottest = functions.slice(0, LISTED_FUNCTIONS).filter(({ counts }) => counts > 0);
  const names = await demangle(
    hottest.map(({ name }) => splitStaticName(name).symbol),
    env,
  );
  return hottest.map(({ source, counts }, index) => ({
    function: names[index] ?? '',
    source,
    share: counts / total,
  }));
}

async function reportLosses(session: Session, { used, lost, total, match }: Match): Promise<void> {
  const { result, report } = session;
  const candidates = [used, lost]
    .flatMap((list) => list.slice(0, LISTED_FUNCTIONS))
    .sort((a, b) => b.counts - a.counts);
  result.hottest = await listFunctions(candidates, total, session);
  result.lost = await listFunctions(lost, total, session);
  if (lost.length === 0) return;
  const named = result.lost
    .slice(0, NAMED_LOSSES)
    .map(({ function: name, source, share }) => `${name} (${source ? `${source}, ` : ''}${percent(share)})`);
  const more = lost.length > NAMED_LOSSES ? ` and ${lost.length - NAMED_LOSSES} more` : '';
  const message = `The match is ${percent(match)}. These functions lost their counts: ${named.join(', ')}${more}.`;
  report(warning('stale-function', message, '`pgokit explain FILE` shows the cause for one file.'));
}

function languagesOf({ entries, total }: Match): LanguageResult[] {
  const groups = groupBy(
    entries.filter(({ entry }) => !entry.purpose),
    ({ entry }) => `${entry.sources[0]?.language ?? ''}\n${compilerOf(entry)}`,
  );
  return [...groups]
    .map(([key, group]): LanguageResult => {
      const [language = '', toolchain = ''] = key.split('\n');
      const [used, lost] = [sum(group, ({ counts }) => counts.used), sum(group, ({ counts }) => counts.lost)];
      const files = [...groupBy(group, ({ status }) => status)].map(
        ([status, alike]) => [status, sum(alike, ({ entry }) => entry.sources.length)] as const,
      );
      return {
        language,
        toolchain,
        files: Object.fromEntries(files),
        share: total > 0 ? (used + lost) / total : 0,
        match: used + lost > 0 ? used / (used + lost) : null,
      };
    })
    .sort((a, b) => b.share - a.share);
}
