// What the baseline did in its test and its workloads, which every optimized build is held to.
import type { Workload } from '../config/schema.js';
import fs from 'node:fs';
import { sum, unique } from '../base/collections.js';
import { workloadInputs } from '../build/resume.js';
import { compareObservations } from '../workload/compare/observation.js';
import { OutputStore } from '../workload/compare/store.js';
import { Sequence } from '../workload/sequence.js';
import type { Build } from '../build/builder.js';
import { scratchFor, type Context } from '../context/context.js';
import type { CopyBuilder } from '../build/copy-builder.js';
import { BuildUnderTest, verifiedWorkloads, type WorkloadRecord } from './build-under-test.js';
import { isUnguarded, undoable } from './undoable.js';

/** Outputs are kept for `--resume` only if they take less room than this. */
const KEPT_BYTES = 16 << 20;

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
    { resumption }: CopyBuilder,
    baseline: Build,
  ): Promise<BaselineRuns> {
    const store = new OutputStore(scratchFor(context));
    const tested = new BuildUnderTest(context, baseline, store);
    const { sequence } = tested;
    const { records } = await resumption.stage<Saved, Saved>(context, {
      name: 'baseline workloads',
      inputs: workloadInputs(context),
      make: async () => ({ records: (await tested.examine()).records, readOnly: [...sequence.readOnly] }),
      save(facts) {
        // A resumed baseline has only the files and the compiles of its build command.
        if (baseline.inventory.lateArtifacts.size > 0 || facts.records.some(({ compiles }) => compiles))
          return undefined;
        const digests = unique(facts.records.flatMap(({ outputs }) => outputs.map(({ digest }) => digest)));
        const files = Object.fromEntries(digests.map((digest) => [digest, store.path(digest)]));
        const bytes = sum(Object.values(files), (file) => fs.statSync(file).size);
        return bytes <= KEPT_BYTES ? { facts, files } : undefined;
      },
      async restore({ facts, files }) {
        for (const file of Object.values(files)) store.add(file, []);
        for (const index of facts.readOnly) sequence.readOnly.add(index);
        return facts;
      },
    });
    return new BaselineRuns(
      tested,
      records.map((record) => [record]),
      store,
    );
  }

  /** For a build that is held to this baselineRuns. */
  underTest(context: Context, build: Build): BuildUnderTest {
    const seconds = this.runs.map(([first]) => first.seconds);
    return new BuildUnderTest(context, build, this.store, this.tested.build.inventory, seconds);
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
