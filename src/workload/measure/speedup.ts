// Decides by measurement which build to deliver.
import { Failure, note, warning, type Report } from '../../base/diagnostic.js';
import { listSome } from '../../base/wording.js';
import { doTheSame, workloadName, type Workload } from '../../config/schema.js';
import { ADD_A_METRIC } from './advice.js';
import { MeasuredWorkload, type WorkloadComparison } from './measured-workload.js';
import type { Measurement } from './measurement.js';
import { pool, speedupOf, type Limits, type Speedup } from './statistics.js';
import { measurementName } from './wording.js';
import type { Build } from '../../build/builder.js';
import type { Context } from '../../context/context.js';
import type { CopyBuilder } from '../../build/copy-builder.js';
import { emulationNote, emulatorOf } from '../../build/cross-builds.js';
import { withBaselinesHarness } from '../../verify/harness.js';
import type { BaselineRuns } from '../../verify/baseline-runs.js';
import { undoable } from '../../verify/undoable.js';

export interface Measured {
  /** Null if no workload could be measured. */
  speedup: Speedup | null;
  measurements: Measurement[];
  /** The workloads that run for a fixed time and print no score that is understood. */
  unmeasured: string[];
}

/** What builds are measured on. */
interface Course {
  builder: CopyBuilder;
  /** Knows which benches need the files of earlier workloads, and what they run. */
  baselineRuns?: BaselineRuns;
  benches: readonly MeasuredWorkload[];
}

/** One of a harness's many benchmarks is likely to look a little slower by chance. */
const SURELY_SLOWER = 0.98;

export const describeSpeedup = ({ ratio, low, high, emulator }: Speedup): string =>
  `${ratio.toFixed(3)}x (95% interval ${low.toFixed(3)} to ${high.toFixed(3)})${emulator ? ` under ${emulator}` : ''}`;

/** Without `bench`, the training workloads stand in. */
export const measuredWorkloads = ({ config }: Context) =>
  config.bench.length > 0 ? config.bench : config.train;

export const benchesFor = ({ logFile, env }: Context, workloads: readonly Workload[]): MeasuredWorkload[] =>
  workloads.map((workload) => new MeasuredWorkload(workload, logFile('measure'), env));

/** `rival` is the baseline, or the best build so far. */
export async function measureAgainst(
  context: Context,
  { builder, baselineRuns, benches }: Course,
  rival: Build,
  candidate: Build,
  limits: Limits,
): Promise<Measured & { comparisons: WorkloadComparison[] }> {
  const rivals = {
    baseline: undoable(context, rival),
    candidate: undoable(context, candidate),
    inventory: rival.inventory,
  };
  const comparisons: WorkloadComparison[] = [];
  const unmeasured: string[] = [];
  let done = 0;
  const observer = {
    report: context.report,
    onRound: () => context.emit({ type: 'progress', done: ++done, unit: 'round' }),
  };
  for (const bench of benches) {
    const compare = () => bench.compare(rivals, limits, observer);
    const [{ workload }, builds] = [bench, [rival, candidate]];
    const comparison = await (baselineRuns?.withEarlierFiles(context, workload, builds, () =>
      withBaselinesHarness(context, baselineRuns, workload, builds, compare),
    ) ?? compare());
    if (comparison) comparisons.push(comparison);
    else unmeasured.push(workloadName(workload));
  }
  const emulator = comparisons.some(({ ranHere }) => ranHere) ? emulatorOf(rival) : undefined;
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
  reference: Course & { baseline: Build },
  optimized: Build,
  limits: Limits,
): Promise<Measured> {
  const { config, report } = context;
  const measure = () => measureAgainst(context, reference, reference.baseline, optimized, limits);
  const first = await measure();
  // Up to one measurement in forty calls an equal build slower.
  const { speedup, measurements, unmeasured } = first.speedup?.verdict === 'slower' ? await measure() : first;
  const isTrainedOn = ({ workload }: MeasuredWorkload) =>
    config.train.some((other) => doTheSame(other, workload));
  if (speedup && reference.benches.every(isTrainedOn)) {
    report(
      note(
        'measured-on-training',
        'The speed-up was measured on the training workload, which flatters it.',
        'Add a [[bench]] with other input.',
      ),
    );
  }
  if (speedup?.emulator) report(emulationNote(speedup.emulator));
  return { speedup, measurements, unmeasured };
}

/** Whether the optimized build earns delivery. */
export function isWorthDelivering(
  { speedup, measurements, unmeasured }: Measured,
  report: Report,
  minSpeedup = 0,
): boolean {
  if (minSpeedup > 0 && unmeasured.length > 0) {
    const names = listSome(unmeasured.map((name) => `\`${name}\``));
    const message = `--min-speedup cannot be checked, because the time of ${names} is fixed.`;
    throw new Failure('speedup-unknown', message, ADD_A_METRIC);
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
