// Selects the workloads on which a search compares recipes, and those on which the winner's speed-up is measured.
// The search uses each bench that is not held out, and the training workloads that are long and steady enough to time.
import os from 'node:os';
import { sum } from '../base/collections.js';
import { Failure, note, type Diagnostic } from '../base/diagnostic.js';
import type { TimeProfile } from '../base/time-profile.js';
import { runTheSameWork, workloadName, type Workload } from '../config/schema.js';
import type { Build } from '../build/builder.js';
import type { Reference } from '../verify/candidate.js';
import type { Context } from '../context/context.js';
import { benchesFor, measureAgainst } from '../workload/measure/speedup.js';
import type { MeasuredWorkload } from '../workload/measure/measured-workload.js';
import { halfWidth, type Limits } from '../workload/measure/statistics.js';
import type { Race } from './tournament.js';

/** A shorter training workload measures little but process start-up. */
const SHORTEST_SECONDS = 0.05;
const FEWEST_ROUNDS = 4;
/** Includes the cross-check by the other measuring method, and the test for a workload that runs for a fixed time. */
const FEWEST_FINAL_RUNS = 14;
/** A training workload whose first interval is wider than this, and twice that of any bench, would only add noise. */
const WIDE_INTERVAL = 0.03;

const known = (time: TimeProfile | string) => (typeof time === 'string' ? undefined : time);

export class SearchWorkloads {
  /** The workloads that give the winner's reported speed-up. */
  readonly final: readonly MeasuredWorkload[];
  private readonly benches: readonly MeasuredWorkload[];
  private training: readonly MeasuredWorkload[];
  /** The leader's peak memory in the last race. */
  private mostBytes = 1;

  /** `seconds` is the most that one training workload may take to measure. */
  constructor(
    private readonly context: Context,
    private readonly reference: Reference,
    seconds: number,
    /** The training workloads of an earlier search. A resumed search must use the same, whatever its budget. */
    earlier?: readonly string[],
  ) {
    const { train, bench } = context.config;
    const heldOut = reference.benches.filter((_, index) => bench[index]?.held_out);
    this.final = heldOut.length > 0 ? heldOut : reference.benches;
    this.benches = bench.length > 0 ? reference.benches.filter((each) => !heldOut.includes(each)) : [];
    const timeable = train.filter((workload, index) => {
      const took = reference.baselineRuns.runs[index]?.[0].seconds ?? 0;
      const isBench = bench.some(
        (other) => workloadName(other) === workloadName(workload) || runTheSameWork(other, workload),
      );
      return !isBench && took >= SHORTEST_SECONDS && 2 * FEWEST_ROUNDS * took <= seconds;
    });
    this.training = benchesFor(context, this.benches.length > 0 && !earlier ? timeable : train);
    if (earlier)
      this.training = this.training.filter(({ workload }) => earlier.includes(workloadName(workload)));
  }

  /** The names of the training workloads that the search compares recipes on. */
  names(): string[] {
    return this.training.map(({ workload }) => workloadName(workload));
  }

  /** The shortest possible measurement, whatever its time limit: of one build in a race, and of the winner. */
  leastSeconds(): { trial: number; final: number } {
    const once = (benches: readonly MeasuredWorkload[]) =>
      sum(benches, ({ workload }) => this.reference.baselineRuns.firstRunOf(this.context, workload).seconds);
    return {
      trial: FEWEST_ROUNDS * once([...this.benches, ...this.training]),
      final: FEWEST_FINAL_RUNS * once(this.final),
    };
  }

  /** How many builds can run a workload at the same time, in half of the free memory. */
  copiesInMemory(): number {
    return Math.floor(os.freemem() / 2 / this.mostBytes);
  }

  /** Where the baseline's time went in the workloads of the search. Undefined if that could not be found out. */
  baselineTime(): TimeProfile | undefined {
    return known(this.reference.baselineRuns.timeIn(this.context, this.all()));
  }

  /** The same for another build, which runs them once more. */
  async sample(build: Build): Promise<TimeProfile | undefined> {
    try {
      return known(await this.reference.baselineRuns.sample(this.context, build, this.all()));
    } catch (cause) {
      if (cause instanceof Failure || build.signal.aborted) return undefined;
      throw cause;
    }
  }

  /** A race of one build shows which training workloads are too noisy to keep. */
  async race([first, ...rivals]: readonly Build[], limits: Limits): Promise<Race> {
    const benches = [...this.benches, ...this.training];
    let { comparisons } = await measureAgainst(
      { ...this.context, report: () => undefined },
      { ...this.reference, benches },
      this.reference.baseline,
      first as Build,
      { ...limits, seconds: limits.seconds / benches.length },
      rivals,
    );
    const isBench = (workload: Workload) => this.benches.some((each) => each.workload === workload);
    const widths = comparisons.flatMap(({ workload, estimate }) =>
      isBench(workload) ? halfWidth(estimate) : [],
    );
    if (rivals.length === 0 && widths.length > 0) {
      const widest = Math.max(WIDE_INTERVAL, 2 * Math.max(...widths));
      comparisons = comparisons.filter(({ estimate }) => halfWidth(estimate) <= widest);
      this.training = this.training.filter((each) =>
        comparisons.some(({ workload }) => workload === each.workload),
      );
    }
    const peakBytes = (number: number) =>
      Math.max(0, ...comparisons.map((each) => each.peakBytes(number) ?? 0)) || undefined;
    this.mostBytes = peakBytes(1) ?? this.mostBytes;
    return {
      gains: (from, to) =>
        Object.fromEntries(comparisons.map(({ workload, gain }) => [workloadName(workload), gain(from, to)])),
      peakBytes,
    };
  }

  private all(): Workload[] {
    return [...this.benches, ...this.training].map(({ workload }) => workload);
  }

  /** Warns if the reported speed-up comes from a bench that chose the winner. With no bench, the measurement warns itself. */
  caveats(): Diagnostic[] {
    const choosers = [...this.benches, ...this.training];
    const hasChosen = ({ workload }: MeasuredWorkload) =>
      choosers.some((other) => runTheSameWork(other.workload, workload));
    if (this.context.config.bench.length === 0 || !this.final.some(hasChosen)) return [];
    const which =
      this.final.length === 1 ? 'The bench that gave the speed-up' : 'The benches that gave the speed-up';
    return [
      note(
        'measured-on-search',
        `${which} also chose the winner, so other input is likely to gain less.`,
        'Add a [[bench]] with other input and `held_out = true`, which the search does not see.',
      ),
    ];
  }
}
