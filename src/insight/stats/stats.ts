// `pgokit stats`: which optimizations fired, how often, at what cost, and what the profile changed.
import path from 'node:path';
import { note, UsageFailure, warning } from '../../base/diagnostic.js';
import { listSome, percent } from '../../base/wording.js';
import type { Result } from '../../pipeline/result.js';
import { operate, type Options, type Session } from '../../pipeline/session.js';
import { openProfile } from '../../pipeline/supplied-profile.js';
import { writeWhole } from '../../system/files.js';
import { toolchainLabel } from '../../toolchains/family.js';
import { destination } from '../destination.js';
import { requireTraining, Workshop } from '../workshop.js';
import { compare, MEASURES, type Comparison, type Filter, type Side } from './comparison.js';
import { REPORTERS } from './compilers/index.js';
import { countsOptimizations } from './counter-probe.js';
import { printCsv } from './csv.js';
import { loadStats, type SavedStats } from './findings.js';
import { Observer } from './observer.js';

export interface StatsOptions extends Options, Filter {
  /** One saved result to show again, or two to compare. Nothing is built then. */
  saved?: string[];
  /** Which build of two saved results to compare. Default: the optimized one, if both have it. */
  side?: 'baseline' | 'optimized';
  baselineOnly?: boolean;
  /** Takes the place of the training. */
  profile?: string;
  save?: string;
  csv?: string;
}

const LOW_MATCH = 0.95;

export const stats = (options: StatsOptions = {}): Promise<Result & { stats?: Comparison }> =>
  operate(
    'stats',
    options,
    async (session) => {
      const { saved = [] } = options;
      checkOptions(options);
      const [save, csv] = [
        destination(session, '--save', options.save),
        destination(session, '--csv', options.csv),
      ];
      const sides =
        saved.length > 0
          ? savedSides(session, saved, options)
          : sidesOf(await observe(session, options, save));
      if (csv !== undefined) writeWhole(csv, printCsv(sides, options));
      const comparison = compare(sides, options);
      reportEmptyFilter(session, comparison, options);
      return { stats: comparison };
    },
    options.saved?.length ? 'reads' : 'writes',
  );

function checkOptions({ saved = [], side, baselineOnly, profile, save }: StatsOptions): void {
  const refuse = (message: string, fix: string) => new UsageFailure('bad-usage', message, fix);
  if (saved.length > 2) throw refuse('At most two saved results can be compared.', 'Name one or two.');
  if (saved.length > 0 && (baselineOnly || profile !== undefined || save !== undefined))
    throw refuse(
      '--baseline-only, --profile and --save are for a new build.',
      'Leave them out, or name no saved result.',
    );
  if (side && saved.length !== 2)
    throw refuse('--side is for comparing two saved results.', 'Name two, or leave it out.');
  if (baselineOnly && profile !== undefined)
    throw refuse('--baseline-only uses no profile.', 'Leave one of the two out.');
}

async function observe(
  session: Session,
  options: StatsOptions,
  save: string | undefined,
): Promise<SavedStats> {
  const supplied = options.profile === undefined ? undefined : await openProfile(session, options.profile);
  if (!supplied && !options.baselineOnly) requireTraining(session, ', --profile or --baseline-only');
  const workshop = await Workshop.open(session);

  const plain = new Observer(session, workshop.scratch('baseline'), false);
  const baseline = await workshop.baseline(plain.watch);
  const findings: SavedStats = { version: 1, baseline: await plain.finish(baseline) };
  await reportSilentLlvm(session, workshop, plain);

  if (!options.baselineOnly) {
    const profile = supplied ?? (await workshop.train(baseline));
    const profiled = new Observer(session, workshop.scratch('optimized'), true);
    const { build, match } = await workshop.optimized(baseline, profile, profiled.watch);
    findings.optimized = await profiled.finish(build);
    Object.assign(session.result, { match, workloads: profile.workloads });
    if (match < LOW_MATCH) {
      const message = `The optimized build could use only ${percent(match)} of the counts, so these figures understate the profile.`;
      session.report(warning('stale-function', message, '`pgokit run` names the functions and the cause.'));
    }
  }
  const text = `${JSON.stringify(findings)}\n`;
  for (const file of [session.state.path('stats.json'), save]) if (file !== undefined) writeWhole(file, text);
  return findings;
}

async function reportSilentLlvm(
  session: Session,
  workshop: Workshop,
  { toolchains }: Observer,
): Promise<void> {
  for (const toolchain of toolchains.values()) {
    const reporter = REPORTERS[toolchain.family.name];
    if (!reporter?.statisticsAdvice) continue;
    if ((await countsOptimizations(toolchain, reporter, workshop.scratch('probe'), session.signal)) !== false)
      continue;
    const message = `The LLVM in ${toolchainLabel(toolchain)} was built without assertions, so it keeps no optimizer statistics. Counts of its remarks stand in for them.`;
    session.report(note('llvm-stats-unavailable', message, reporter.statisticsAdvice));
  }
}

const sidesOf = ({ baseline, optimized }: SavedStats): Side[] => [
  { label: 'baseline', stats: baseline },
  ...(optimized ? [{ label: 'optimized', stats: optimized }] : []),
];

function savedSides({ cwd }: Session, names: readonly string[], { side }: StatsOptions): Side[] {
  const results = names.map((label) => ({ label, saved: loadStats(path.resolve(cwd, label)) }));
  if (results.length === 1) return results.flatMap(({ saved }) => sidesOf(saved));
  const build = side ?? (results.every(({ saved }) => saved.optimized) ? 'optimized' : 'baseline');
  return results.map(({ label, saved }) => {
    const stats = saved[build];
    if (stats) return { label: `${label} (${build})`, stats };
    throw new UsageFailure(
      'bad-usage',
      `${label} holds no optimized build.`,
      'Compare with --side baseline.',
    );
  });
}

function reportEmptyFilter(
  { report }: Session,
  comparison: Comparison,
  { pass = [], file = [] }: Filter,
): void {
  const isEmpty =
    comparison.misses.length === 0 && MEASURES.every((measure) => comparison[measure].length === 0);
  if (!isEmpty || pass.length + file.length === 0) return;
  const fix =
    'Files are named from the root. `pgokit stats .pgokit/stats.json` shows the last result again, with no build.';
  report(warning('filter-unmatched', `Nothing matches ${listSome([...pass, ...file])}.`, fix));
}
