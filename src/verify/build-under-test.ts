// Runs the test and the workloads in one build, and records what they did and whose code they ran.
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { LoadedFile } from '../guard/trace.js';
import type { Entry } from '../intercept/ledger.js';
import { isLinked } from '../binary/binaries.js';
import { isSymlink, remove } from '../system/files.js';
import { shellCommand } from '../system/host.js';
import { isLinux } from '../system/platform.js';
import { padded, slowed, slowedSeconds } from '../workload/compare/disturbance.js';
import type { Observation } from '../workload/compare/observation.js';
import type { OutputStore } from '../workload/compare/store.js';
import type { Disturbance } from '../workload/compare/trial.js';
import { readOutput } from '../workload/measure/sample.js';
import { Sequence, type Doings } from '../workload/sequence.js';
import { runCommand } from '../build/build.js';
import type { Build } from '../build/builder.js';
import { scratchFor, type Context } from '../context/context.js';
import { impostorFailure } from './failures.js';
import type { Inventory } from '../build/inventory.js';
import { requireListedOutputs, storeResults } from './results.js';
import { Shipment } from './shipment.js';
import { loadedCode, type LoadedCode } from './loaded-code.js';
import { undoable } from './undoable.js';

export interface WorkloadRecord extends Observation {
  /** Absent where the system cannot tell. */
  sighting?: LoadedCode;
  serverCrash?: number;
  log: string;
  /** It builds what it runs, as `cargo bench` does. */
  compiles: boolean;
}

const TEST_FIXES = {
  baseline: 'It fails with no profile too. Make it pass after `build`, in a fresh copy of the project.',
  candidate:
    'It passes in the baseline. Unless it is flaky, look for undefined behaviour with -fsanitize=undefined,address.',
};

/** A miscompiled loop may never end. */
const hangsAfter = (baselineSeconds: number) => Math.ceil(30 + 20 * baselineSeconds);

export const verifiedWorkloads = ({ config }: Context): Workload[] => [...config.train, ...config.bench];

export class BuildUnderTest {
  readonly sequence: Sequence;
  private readonly folder: string;
  private readonly venue: Build;
  private readonly logs: string[];

  /** `build` has just ended. `rival` is the inventory of the build that it is compared with. */
  constructor(
    private readonly context: Context,
    readonly build: Build,
    private readonly store: OutputStore,
    public rival?: Inventory,
    /** How long each workload took in the baseline. */
    private readonly usualSeconds: readonly number[] = [],
  ) {
    this.folder = scratchFor(context);
    this.venue = undoable(context, build);
    this.logs = (['train', 'bench'] as const).flatMap((kind) =>
      context.config[kind].map((_, index) => context.logFile(`${build.name}-${kind}-${index + 1}`)),
    );
    const items = verifiedWorkloads(context).map((workload, index) => ({
      workload,
      log: this.logs[index] as string,
    }));
    this.sequence = new Sequence(this.venue, items);
  }

  /** Runs the test and each workload once, takes the artifacts, and leaves the copy as `build` left it. */
  async examine(): Promise<{ test: LoadedCode | undefined; records: WorkloadRecord[] }> {
    const { build, context } = this;
    const isBaseline = build.spec.purpose === 'baseline';
    const test = await this.runTest({ takesArtifacts: true });
    if (test?.substitutes.length && !isBaseline) throw impostorFailure('The test', build, test.substitutes);
    const records: WorkloadRecord[] = [];
    const shipment = new Shipment(build);
    try {
      for (const [index, workload] of verifiedWorkloads(context).entries()) {
        const record = await this.record(index, workload, { anyStatus: !isBaseline });
        const [name, substitutes] = [`\`${workloadName(workload)}\``, record.sighting?.substitutes ?? []];
        if (substitutes.length > 0) throw impostorFailure(name, build, substitutes);
        records.push({ ...record, sighting: shipment.sight(workload, record.sighting) });
        // The workloads after it may need its files.
        if (!workload.status.includes(record.status)) break;
        await build.inventory.collect(name);
      }
    } finally {
      this.sequence.rewind();
    }
    return { test, records };
  }

  /** Runs a workload again from the same state, and undoes it. `seconds` is how long it took before. */
  async repeat(
    index: number,
    disturbance: Disturbance,
    seconds: number,
  ): Promise<WorkloadRecord | undefined> {
    await this.sequence.moveTo(index);
    if (disturbance === 'none') return this.again(index);
    if (disturbance === 'slowed')
      return isLinux ? slowed(seconds, (env) => this.experiment(index, seconds, env)) : undefined;
    const files = this.build.inventory.built.map(({ file }) => file);
    const programs = files.filter((file) => isLinked(file) && !isSymlink(file));
    const record = await padded(programs, path.join(this.folder, 'aside'), () =>
      this.experiment(index, seconds),
    );
    return record && { ...record, isPadded: true };
  }

  /** Runs a workload without the files of those before it, and undoes it. */
  async runAlone(index: number, seconds: number): Promise<WorkloadRecord | undefined> {
    this.sequence.skipTo(index);
    try {
      return await this.experiment(index, seconds);
    } finally {
      this.sequence.rewind();
    }
  }

  /** A program that checks its own file, or that has time limits, may fail or hang when it is disturbed. */
  private async experiment(index: number, seconds: number, env = {}): Promise<WorkloadRecord | undefined> {
    try {
      return await this.again(index, (workload) => ({
        timeout: 10 + 3 * slowedSeconds(seconds),
        env: { ...workload.env, ...env },
      }));
    } catch (cause) {
      if (cause instanceof Failure && !this.build.signal.aborted) return undefined;
      throw cause;
    }
  }

  private async again(
    index: number,
    change?: (workload: Workload) => Partial<Workload>,
  ): Promise<WorkloadRecord> {
    const workload = verifiedWorkloads(this.context)[index] as Workload;
    try {
      return await this.record(
        index,
        { ...workload, ...change?.(workload) },
        { anyStatus: true, suffix: change ? '-experiment' : '-again' },
      );
    } finally {
      this.sequence.rewind(index);
    }
  }

  /** Leaves the copy and the ledger as `build` left them. */
  async runTest({ takesArtifacts }: { takesArtifacts: boolean }): Promise<LoadedCode | undefined> {
    const { test } = this.context.config;
    if (test === undefined) return undefined;
    const { ledger, spec } = this.build;
    const fix = TEST_FIXES[spec.purpose === 'baseline' ? 'baseline' : 'candidate'];
    const before = ledger.all();
    const trace = this.venue.guard.trace({ undoable: true });
    try {
      await runCommand(this.context, this.build, {
        argv: shellCommand(test),
        text: test,
        role: 'test',
        fix,
        trace,
      });
      if (takesArtifacts) await this.build.inventory.collect('the test');
      return this.sight(trace.loaded(), this.stepsSince(new Set(before)));
    } finally {
      // What the test compiled counts only if it is all that there is, or has gone into an artifact.
      if (before.length > 0)
        ledger.restore(before, { keepsNew: this.build.inventory.lateArtifacts.size > 0 });
      try {
        trace.undo();
      } finally {
        trace.close();
      }
    }
  }

  private async record(
    index: number,
    workload: Workload,
    { anyStatus = false, suffix = '' },
  ): Promise<WorkloadRecord> {
    const { build, store, folder } = this;
    const [log, stderrFile] = [`${this.logs[index]}${suffix}`, path.join(folder, 'stderr')];
    const usual = this.usualSeconds[index];
    const limited = {
      ...workload,
      timeout: workload.timeout ?? (usual === undefined ? usual : hangsAfter(usual)),
    };
    const before = new Set(build.ledger.all());
    const inspect = ({ ran, loaded, written }: Doings): WorkloadRecord => {
      const { status, seconds, stdoutFile, serverCrash } = ran;
      // A misspelled pattern should not cost two more builds.
      if (!anyStatus && workload.metric) readOutput(workload, build, ran);
      if (!anyStatus) requireListedOutputs(workload, build.root);
      const steps = this.stepsSince(before);
      const run = { streams: { stdout: stdoutFile, stderr: stderrFile }, written, steps };
      const outputs = workload.verify === 'status' ? [] : storeResults(workload, run, build, store);
      return {
        status,
        seconds,
        serverCrash,
        outputs,
        log,
        compiles: steps.length > 0,
        sighting: this.sight(loaded, steps),
      };
    };
    try {
      return await this.sequence.run(index, inspect, { workload: limited, log, anyStatus, stderrFile });
    } finally {
      remove(stderrFile);
    }
  }

  private stepsSince(before: ReadonlySet<Entry>): Entry[] {
    return this.build.ledger.all().filter((entry) => !before.has(entry));
  }

  private sight(loaded: readonly LoadedFile[] | undefined, steps: readonly Entry[]): LoadedCode | undefined {
    return loaded && loadedCode(loaded, this.build, steps, this.rival);
  }
}
