// What the baseline did in its test and its workloads, which every optimized build is held to.
import type { Workload } from '../config/schema.js';
import { isFile, remove, writeWhole } from '../system/files.js';
import { compareObservations } from '../workload/compare/observation.js';
import { OutputStore } from '../workload/compare/store.js';
import { Sequence } from '../workload/sequence.js';
import type { Snapshot } from '../workspace/snapshot.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import type { CopyBuilder } from '../build/copy-builder.js';
import { BuildUnderTest, verifiedWorkloads, type WorkloadRecord } from './build-under-test.js';
import { isUnguarded, undoable } from './undoable.js';

/** Outputs are kept for `--resume` only if they take less room than this. */
const KEPT_BYTES = 16 << 20;

/** Raised whenever a record changes its form. */
const RECORD_VERSION = 2;

interface Saved {
  records: WorkloadRecord[];
  readOnly: number[];
}

export class BaselineRuns {
  /** By the workload's position: whether it needs the files of those before it. */
  private readonly needsEarlier = new Map<number, boolean>();

  private constructor(
    readonly tested: BuildUnderTest,
    /** The runs of each workload. Repeats are added to them, and serve later candidates too. */
    readonly runs: [WorkloadRecord, ...WorkloadRecord[]][],
    readonly store: OutputStore,
  ) {}

  static async observe(
    context: Context,
    { snapshot, resumption }: CopyBuilder,
    baseline: Build,
  ): Promise<BaselineRuns> {
    const { config, state } = context;
    const store = new OutputStore(state.privateFolder('outputs'));
    const tested = new BuildUnderTest(context, baseline, snapshot, store);
    const { products, sequence } = tested;
    const keptMark = state.privateFolder('outputs-kept');
    let digests: string[] = [];
    context.defer(() => {
      store.keepOnly(digests, KEPT_BYTES);
      if (products.madeLater.size > 0 || !digests.every((digest) => store.has(digest))) remove(keptMark);
    });
    const { records } = await resumption.stage<Saved>(context, {
      name: 'baseline workloads',
      place: 'observations',
      inputs: () => ({
        'the workloads': [config.train, config.bench, config.test, config.artifacts],
        'the standard input': context.input,
        pgokit: RECORD_VERSION,
        'the kept outputs': isFile(keptMark),
      }),
      async make() {
        const pass = await tested.examine();
        writeWhole(keptMark, '');
        return { records: pass.records, readOnly: [...sequence.readOnly] };
      },
      save: (saved) => saved,
      async restore(saved) {
        await products.collect();
        for (const index of (saved as Saved).readOnly) sequence.readOnly.add(index);
        return saved as Saved;
      },
    });
    digests = records.flatMap(({ outputs }) => outputs.map(({ digest }) => digest));
    return new BaselineRuns(
      tested,
      records.map((record) => [record]),
      store,
    );
  }

  /** For a build that is held to this baselineRuns. */
  underTest(context: Context, build: Build, snapshot: Snapshot): BuildUnderTest {
    const seconds = this.runs.map(([first]) => first.seconds);
    return new BuildUnderTest(context, build, snapshot, this.store, this.tested.products.code, seconds);
  }

  firstRunOf(context: Context, workload: Workload): WorkloadRecord {
    return (this.runs[verifiedWorkloads(context).indexOf(workload)] as [WorkloadRecord])[0];
  }

  /** Drops the outputs of a candidate that has been judged. */
  tidy(): void {
    this.store.keepOnly(this.runs.flat().flatMap(({ outputs }) => outputs.map(({ digest }) => digest)));
  }

  /** While `work` runs `workload` in these builds, they have the files that it needs from the workloads before it. */
  async withEarlierFiles<T>(
    context: Context,
    workload: Workload,
    builds: readonly Build[],
    work: () => Promise<T>,
  ): Promise<T> {
    const workloads = verifiedWorkloads(context);
    const index = workloads.indexOf(workload);
    if (!this.needsEarlier.has(index)) this.needsEarlier.set(index, await this.differsAlone(index));
    const items = workloads.map((each) => ({ workload: each, log: context.logFile('lead-up') }));
    const undoings: (() => void)[] = [];
    try {
      for (const build of builds) {
        const venue = undoable(context, build);
        const sequence = new Sequence(venue, items, this.tested.sequence.readOnly);
        // With no guard the measuring undoes nothing, and cannot see that its first run would time the compiler.
        const whole = isUnguarded(build) ? venue.guard.trace({ undoable: true }) : undefined;
        undoings.push(() => (whole ? whole.undo() : sequence.rewind()));
        if (!this.needsEarlier.get(index)) sequence.skipTo(index);
        await sequence.moveTo(whole && this.runs[index]?.[0].compiles ? index + 1 : index);
      }
      return await work();
    } finally {
      for (const undo of undoings) undo();
    }
  }

  /** One run without them costs less than running the earlier workloads before each measurement. */
  private async differsAlone(index: number): Promise<boolean> {
    const { tested, store } = this;
    const known = this.runs[index] as WorkloadRecord[];
    if (this.runs.slice(0, index).every((_, earlier) => tested.sequence.readOnly.has(earlier))) return false;
    const alone = await tested.runAlone(index, (known[0] as WorkloadRecord).seconds);
    const verdict =
      alone &&
      compareObservations(known, alone, store, { isLastResort: false, describesOwnFile: () => false });
    return !verdict || 'fault' in verdict || !verdict.agreements.some(({ hasSubstance }) => hasSubstance);
  }
}
