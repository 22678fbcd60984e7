// `pgokit stats`: which optimizations fired, how often, at what cost, and what the profile changed.
import path from 'node:path';
import { badUsage, warning } from '../../base/diagnostic.js';
import { listSome, percent } from '../../base/wording.js';
import { buildBaseline } from '../../verify/candidate.js';
import { scratchFor, type Context } from '../../context/context.js';
import { CopyBuilder } from '../../build/copy-builder.js';
import { openProfile } from '../../train/supplied-profile.js';
import { requireTraining, trainProfile } from '../../train/train.js';
import { projectCompiles } from '../../intercept/ledger.js';
import { matchProfile } from '../../profile/match.js';
import { writeWhole } from '../../system/files.js';
import { missingStatistics } from '../../toolchains/reports/counter-probe.js';
import { destination } from '../../workspace/destination.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';
import { compare, MEASURES, type Comparison, type Filter, type LabelledStats } from './comparison.js';
import { printCsv } from './csv.js';
import { loadStats, type SavedStats } from './findings.js';
import { ReportGatherer } from './report-gatherer.js';

export interface StatsOptions extends Options, Filter {
  /** One saved result to show again, or two to compare. Nothing is built then. */
  saved?: string[];
  /** Which build of two saved results to compare. Default: the optimized one, if both have it. */
  side?: 'baseline' | 'optimized';
  baselineOnly?: boolean;
  /** A profile to use instead of training. */
  profile?: string;
  save?: string;
  csv?: string;
}

const LOW_MATCH = 0.95;
const SAVED_STATS = {
  what: 'a saved result',
  isUsage: true,
  isOwn: (text: string) => /^\s*\{\s*"version":\s*1,\s*"baseline":\s*\{\s*"units":/.test(text),
};
const CSV = {
  what: 'a table',
  isUsage: true,
  isOwn: (text: string) => text.startsWith('"kind","file","line","pass","name",'),
};

export function stats(options: StatsOptions = {}): Promise<Result & { stats?: Comparison }> {
  const { saved = [] } = options;
  async function work(context: Context, result: Result & { stats?: Comparison }): Promise<void> {
    checkOptions(options);
    const save = destination(context.cwd, options.save, SAVED_STATS);
    const csv = destination(context.cwd, options.csv, CSV);
    const findings = saved.length > 0 ? undefined : await observe(context, result, options);
    if (findings) {
      const text = `${JSON.stringify(findings)}\n`;
      writeWhole(context.state.path('stats.json'), text);
      save(() => text);
    }
    const sides = findings ? sidesOf(findings) : savedSides(context, saved, options);
    csv(() => printCsv(sides, options));
    result.stats = compare(sides, options);
    reportEmptyFilter(context, result.stats, options);
  }
  return operate('stats', options, work, saved.length > 0);
}

function checkOptions({ saved = [], side, baselineOnly, profile, save }: StatsOptions): void {
  if (saved.length > 2) throw badUsage('At most two saved results can be compared.', 'Name one or two.');
  if (saved.length > 0 && (baselineOnly || profile !== undefined || save !== undefined))
    throw badUsage(
      '--baseline-only, --profile and --save are for a new build.',
      'Leave them out, or name no saved result.',
    );
  if (side && saved.length !== 2)
    throw badUsage('--side is for comparing two saved results.', 'Name two, or leave it out.');
  if (baselineOnly && profile !== undefined)
    throw badUsage('--baseline-only uses no profile.', 'Leave one of the two out.');
}

async function observe(context: Context, result: Result, options: StatsOptions): Promise<SavedStats> {
  const supplied = options.profile === undefined ? undefined : await openProfile(context, options.profile);
  if (!supplied && !options.baselineOnly) requireTraining(context, ', --profile or --baseline-only');
  const builder = await CopyBuilder.open(context);

  const plain = new ReportGatherer(context, false);
  const baseline = await buildBaseline(context, builder, { reports: plain.layers });
  const findings: SavedStats = { version: 1, baseline: await plain.finish(baseline) };
  for (const toolchain of plain.toolchains.values()) {
    const missing = await missingStatistics(toolchain, scratchFor(context), context.signal);
    if (missing) context.report(missing);
  }
  if (options.baselineOnly) return findings;

  const profile =
    supplied ?? (await trainProfile(context, { builder, baseline }, context.config.recipe ?? {}));
  const profiled = new ReportGatherer(context, true);
  const build = await builder.build(context, { purpose: 'optimized', profile }, { reports: profiled.layers });
  const { match } = matchProfile(profile, projectCompiles(build));
  Object.assign(result, { match, workloads: profile.workloads });
  if (match < LOW_MATCH) {
    const message = `The optimized build could use only ${percent(match)} of the profile, so these figures understate its effect.`;
    context.report(warning('stale-function', message, '`pgokit run` names the functions and the cause.'));
  }
  return { ...findings, optimized: await profiled.finish(build) };
}

const sidesOf = ({ baseline, optimized }: SavedStats): LabelledStats[] => [
  { label: 'baseline', stats: baseline },
  ...(optimized ? [{ label: 'optimized', stats: optimized }] : []),
];

function savedSides({ cwd }: Context, names: readonly string[], { side }: StatsOptions): LabelledStats[] {
  const results = names.map((label) => ({ label, saved: loadStats(path.resolve(cwd, label)) }));
  if (results.length === 1) return results.flatMap(({ saved }) => sidesOf(saved));
  const build = side ?? (results.every(({ saved }) => saved.optimized) ? 'optimized' : 'baseline');
  return results.map(({ label, saved }) => {
    const stats = saved[build];
    if (stats) return { label: `${label} (${build})`, stats };
    throw badUsage(`${label} holds no optimized build.`, 'Compare with --side baseline.');
  });
}

function reportEmptyFilter(
  { report }: Context,
  comparison: Comparison,
  { pass = [], file = [] }: Filter,
): void {
  const isEmpty =
    comparison.misses.length === 0 && MEASURES.every((measure) => comparison[measure].length === 0);
  if (!isEmpty || pass.length + file.length === 0) return;
  const fix =
    'Give file paths relative to the root. `pgokit stats .pgokit/stats.json` shows the last result again, with no build.';
  report(warning('filter-unmatched', `Nothing matches ${listSome([...pass, ...file])}.`, fix));
}
