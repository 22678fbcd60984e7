// Measures a build against the baseline over all benches, and decides from the figures whether to deliver it.
import { Failure, note, warning, type Report } from '../../base/diagnostic.js';
import { listSome } from '../../base/wording.js';
import type { Build } from '../../build/builder.js';
import { emulationNote, emulatorOf } from '../../build/cross-builds.js';
import { runTheSameWork, workloadName, type Workload } from '../../config/schema.js';
import type { Context } from '../../context/context.js';
import { ProcessRunner } from '../process-runner.js';
import type { Runner } from '../runner.js';
import { memoryWarning, Unmeasurable } from './advice.js';
import { MeasuredWorkload, type WorkloadComparison } from './measured-workload.js';
import type { Measurement } from './measurement.js';
import type { Harness } from './paired-runs.js';
import { pool, speedupOf, type Limits, type Speedup } from './statistics.js';
import { describeSpeedup, measurementName } from './wording.js';

export interface Measured {
  /** Null if no workload could be measured. */
  speedup: Speedup | null;
  measurements: Measurement[];
  /** The workloads whose time says nothing about the delivered code. A warning gives the reason for each. */
  unmeasured: string[];
}

export interface MeasuringPlan {
  benches: readonly MeasuredWorkload[];
  /** Gives the builds the files that a workload needs from earlier ones while `work` runs, and names the baseline's harness. */
  baselineRuns?: {
    whilePrepared<T>(
      context: Context,
      workload: Workload,
      builds: readonly Build[],
      work: (harness?: Harness) => Promise<T>,
    ): Promise<T>;
  };
}

/** Among a framework's many benchmarks, some look a little slower by chance. */
const SURELY_SLOWER = 0.98;

/** Without a [[bench]], the training workloads are measured. */
export const measuredWorkloads = ({ config }: Context) =>
  config.bench.length > 0 ? config.bench : config.train;

export const benchesFor = (
  context: Context,
  workloads: readonly Workload[],
  runner: Runner = new ProcessRunner(context),
): MeasuredWorkload[] =>
  workloads.map((workload) => new MeasuredWorkload(workload, context.logFile('measure'), runner));

/** `rivals` run in the same rounds as the candidate. Only the `comparisons` have figures for them. */
export async function measureAgainst(
  context: Context,
  { baselineRuns, benches }: MeasuringPlan,
  baseline: Build,
  candidate: Build,
  limits: Limits,
  rivals: readonly Build[] = [],
): Promise<Measured & { comparisons: WorkloadComparison[] }> {
  const comparisons: WorkloadComparison[] = [];
  const unmeasured: string[] = [];
  const builds = [baseline, candidate, ...rivals] as const;
  let done = 0;
  const observer = {
    report: context.report,
    onRound: () => context.emit({ type: 'progress', done: ++done, unit: 'round' }),
  };
  for (const bench of benches) {
    const compare = async (harness?: Harness) => {
      comparisons.push(await bench.compare({ builds, harness }, limits, observer));
      if (harness?.note) context.report(harness.note);
    };
    try {
      await (baselineRuns?.whilePrepared(context, bench.workload, builds, compare) ?? compare());
    } catch (cause) {
      if (!(cause instanceof Unmeasurable)) throw cause;
      context.report(cause.warning);
      unmeasured.push(workloadName(bench.workload));
    }
  }
  const emulator = comparisons.some(({ ranHere }) => ranHere) ? emulatorOf(baseline) : undefined;
  const estimates = comparisons.map(({ estimate }) => estimate);
  return {
    speedup: estimates.length > 0 ? { ...speedupOf(pool(estimates)), emulator } : null,
    measurements: comparisons.flatMap(({ measurements }) => measurements),
    unmeasured,
    comparisons,
  };
}

export async function measureSpeedup(
  context: Context,
  reference: MeasuringPlan & { baseline: Build },
  optimized: Build,
  limits: Limits,
): Promise<Measured> {
  const { config, report } = context;
  const { comparisons, ...measured } = await measureAgainst(
    context,
    reference,
    reference.baseline,
    optimized,
    limits,
  );
  const { speedup } = measured;
  const hasGo = optimized.ledger.compiles().some(({ sources }) => sources[0].language === 'go');
  if (speedup?.verdict !== 'slower')
    comparisons
      .flatMap(({ workload, peakMemory }) =>
        memoryWarning(workload, peakMemory, hasGo && !optimized.spec.recipe.go_heap),
      )
      .forEach(report);
  const isTrainedOn = ({ workload }: MeasuredWorkload) =>
    config.train.some((other) => runTheSameWork(other, workload));
  if (speedup && reference.benches.every(isTrainedOn)) {
    report(
      note(
        'measured-on-training',
        'The speed-up was measured on the training workload, so other input is likely to gain less.',
        'Add a [[bench]] with other input.',
      ),
    );
  }
  if (speedup?.emulator) report(emulationNote(speedup.emulator));
  return measured;
}

/** False if the optimized build is slower than the baseline. Fails if it misses `minSpeedup`. */
export function isWorthDelivering(
  { speedup, measurements, unmeasured }: Measured,
  report: Report,
  minSpeedup = 0,
): boolean {
  if (minSpeedup > 0 && unmeasured.length > 0) {
    const names = listSome(unmeasured.map((name) => `\`${name}\``));
    const message = `--min-speedup cannot be checked, because ${names} could not be measured.`;
    throw new Failure(
      'speedup-unknown',
      message,
      'Follow the advice in the warning about each, or remove the gate.',
    );
  }
  if (!speedup) return true;
  if (speedup.ratio < minSpeedup) {
    const message = `The speed-up is ${describeSpeedup(speedup)}, below the ${minSpeedup} that --min-speedup asks for.`;
    throw new Failure(
      'speedup-too-low',
      message,
      'Train on input that is more like the measured one, or lower the gate.',
    );
  }
  const fix =
    'Train on input that is more like the measured one: `pgokit coverage` shows what the training misses. Or try `pgokit tune`.';
  if (speedup.verdict === 'slower') {
    report(
      warning(
        'slower-than-baseline',
        `The optimized build measured ${describeSpeedup(speedup)}, so the baseline is delivered.`,
        fix,
      ),
    );
    return false;
  }
  const isSlower = ({ decides, benchmark, high }: Measurement) =>
    decides && high < (benchmark === undefined ? 1 : SURELY_SLOWER);
  for (const each of measurements.filter(isSlower))
    report(
      warning('workload-slower', `\`${measurementName(each)}\` got slower: ${describeSpeedup(each)}.`, fix),
    );
  return true;
}
