// What the baseline did in its test and its workloads. Every optimized build is compared with these records.
// Only runs of the baseline are ever added to them, so no candidate can affect how a later one is judged.
import type { TimeProfile } from '../base/time-profile.js';
import type { Build } from '../build/builder.js';
import type { Workload } from '../config/schema.js';
import { scratchFor, type Context } from '../context/context.js';
import { Pace } from '../system/pace.js';
import { comparerFor } from '../workload/compare/observation.js';
import { OutputStore } from '../workload/compare/store.js';
import { Unmeasurable } from '../workload/measure/advice.js';
import type { Harness } from '../workload/measure/paired-runs.js';
import { ProcessRunner } from '../workload/process-runner.js';
import type { Runner } from '../workload/runner.js';
import { CANNOT_SAMPLE, timeProfileOf } from '../workload/sampling/sampled-time.js';
import { Sequence } from '../workload/sequence.js';
import { BuildUnderTest, verifiedWorkloads, type WorkloadRecord } from './build-under-test.js';
import { withBaselineHarness } from './harness.js';

export class BaselineRuns {
  /** By a workload's index: whether it needs the files of the workloads before it. */
  private readonly needsEarlier = new Map<number, boolean>();

  private constructor(
    readonly tested: BuildUnderTest,
    /** The runs of each workload. Repeats are added to them, and serve later candidates too. */
    readonly runs: [WorkloadRecord, ...WorkloadRecord[]][],
    readonly store: OutputStore,
    private readonly runnerFor: (context: Context) => Runner,
  ) {}

  static async observe(
    context: Context,
    baseline: Build,
    runnerFor = (each: Context): Runner => new ProcessRunner(each),
  ): Promise<BaselineRuns> {
    const store = new OutputStore(scratchFor(context));
    const tested = new BuildUnderTest(context, runnerFor(context), baseline, store);
    const { records } = await context.stage('baseline workloads', () => tested.runAll());
    return new BaselineRuns(
      tested,
      records.map((record) => [record]),
      store,
      runnerFor,
    );
  }

  underTest(context: Context, build: Build): BuildUnderTest {
    const baseline = {
      inventory: this.tested.build.inventory,
      seconds: this.runs.map(([first]) => first.seconds),
      testSeconds: this.tested.testSeconds,
    };
    return new BuildUnderTest(context, this.runnerFor(context), build, this.store, baseline);
  }

  of(index: number): [WorkloadRecord, ...WorkloadRecord[]] {
    return this.runs[index] as [WorkloadRecord];
  }

  firstRunOf(context: Context, workload: Workload): WorkloadRecord {
    return this.of(verifiedWorkloads(context).indexOf(workload))[0];
  }

  /** Where the baseline's time went in these workloads, or why that is unknown. */
  timeIn(context: Context, workloads: readonly Workload[]): TimeProfile | string {
    return timeProfileOf(workloads.map((workload) => this.firstRunOf(context, workload).time));
  }

  /** The same for a verified build, which takes one more run of each workload. */
  async sample(
    context: Context,
    build: Build,
    workloads: readonly Workload[],
  ): Promise<TimeProfile | string> {
    const options = { log: context.logFile('sample'), undo: 'now', samples: true } as const;
    const times: WorkloadRecord['time'][] = [];
    if (!build.guard.canSample) return CANNOT_SAMPLE;
    for (const workload of workloads) {
      const run = () => this.tested.runner.run(build, workload, options);
      try {
        times.push((await this.whilePrepared(context, workload, [build], run)).time);
      } catch (cause) {
        // Such a workload says nothing about the delivered code, and its measurement reports that.
        if (!(cause instanceof Unmeasurable)) throw cause;
      }
    }
    return timeProfileOf(times);
  }

  /** Deletes the stored outputs of a candidate that has been judged. */
  dropOtherOutputs(): void {
    this.store.keepOnly(this.runs.flat().flatMap(({ outputs }) => outputs.map(({ digest }) => digest)));
  }

  /** Prepares builds for measuring a workload. During `work` they have the files that it needs from earlier workloads. */
  async whilePrepared<T>(
    context: Context,
    workload: Workload,
    builds: readonly Build[],
    work: (harness?: Harness) => Promise<T>,
  ): Promise<T> {
    const workloads = verifiedWorkloads(context);
    const index = workloads.indexOf(workload);
    const [first] = this.of(index);
    if (!this.needsEarlier.has(index)) this.needsEarlier.set(index, await this.differsAlone(workload, index));
    const {
      runner,
      sequence: { readOnly },
      build: baseline,
    } = this.tested;
    const sequences: Sequence[] = [];
    try {
      for (const build of builds) {
        const sequence = new Sequence(runner, build, workloads, () => context.logFile('lead-up'), readOnly);
        sequences.push(sequence);
        if (!this.needsEarlier.get(index)) sequence.skipTo(index);
        // A guard that only scans for changes cannot keep what `run` compiles while it undoes `setup`.
        await sequence.moveTo(!build.guard.followsCommands && first.compiles ? index + 1 : index);
      }
      return await withBaselineHarness({ context, runner, baseline, workload, record: first }, builds, work);
    } finally {
      for (const sequence of sequences) sequence.rewind();
    }
  }

  /** One run without the earlier workloads costs less than running them before each measurement. */
  private async differsAlone({ ignore }: Workload, index: number): Promise<boolean> {
    const { tested, store } = this;
    const known = this.of(index);
    if (this.runs.slice(0, index).every((_, earlier) => tested.sequence.readOnly.has(earlier))) return false;
    const alone = await tested.runAlone(index, known[0].seconds);
    if (!alone) return true;
    const verdict = await comparerFor(store, ignore, new Pace(tested.build.signal))(known, alone);
    return verdict.some(({ difference }) => difference) || !verdict.some(({ hasResults }) => hasResults);
  }
}
