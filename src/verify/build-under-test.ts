// Runs the test and the workloads in one build, and records their results and which binaries they loaded.
// Every run is undone afterwards, so the build's files stay as the build command left them.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import type { Build } from '../build/builder.js';
import { isLoadable, type Inventory } from '../build/inventory.js';
import { workloadName, type Workload } from '../config/schema.js';
import { scratchFor, type Context } from '../context/context.js';
import type { Entry } from '../intercept/ledger.js';
import { isSymlink, remove } from '../system/files.js';
import { shellCommand } from '../system/host.js';
import { isLinux } from '../system/platform.js';
import type { Throttling } from '../system/throttle.js';
import { isEmulator } from '../toolchains/emulators.js';
import type { Disturbance, Observation } from '../workload/compare/observation.js';
import type { OutputStore } from '../workload/compare/store.js';
import { timedRunOf } from '../workload/measure/timed-run.js';
import type { Runner, WorkloadOptions } from '../workload/runner.js';
import type { SampledTime } from '../workload/sampling/sampled-time.js';
import { ignoresScaledClock } from '../workload/scaled-clock.js';
import { Sequence } from '../workload/sequence.js';
import { substituteFailure } from './failures.js';
import { loadedCode, type LoadedCode } from './loaded-code.js';
import { RemoteRuns } from './remote-runs.js';
import { requireListedOutputs, storeResults } from './results.js';

export interface WorkloadRecord extends Observation {
  /** Absent where the guard cannot tell. */
  loaded?: LoadedCode;
  serverCrash?: number;
  /** Where its time went. Only the baseline's first run is sampled. */
  time?: SampledTime;
  /** The path of its logs, without a suffix. */
  log: string;
  /** Whether it compiled or linked anything, as `cargo bench` does. */
  compiles: boolean;
  /** All the programs that it ran read their times through the C library. */
  followsClock: boolean;
  /** No guard saw where some process wrote, so results outside the copy may have gone unnoticed. */
  hidesWrites: boolean;
  /** It was seen to use neither an emulator nor a socket that could lead to another machine. */
  staysHere: boolean;
}

/** What an optimized build needs to know of the baseline. */
interface BaselineFacts {
  inventory: Inventory;
  /** How long each workload took. */
  seconds: readonly number[];
  testSeconds: number;
}

const TEST_FIXES = {
  baseline: 'It fails with no profile too. Make it pass after `build`, in a fresh copy of the project.',
  candidate:
    'It passes in the baseline. Unless it is flaky, look for undefined behaviour with -fsanitize=undefined,address.',
};

/** A miscompiled loop may never end. */
const timeoutFor = (baselineSeconds: number) => Math.ceil(30 + 20 * baselineSeconds);

/**
 * Makes a run four times as long, so that the times that it prints change. Two stops of over a second also change a time
 * in whole seconds. A command that only sleeps has ended before the second.
 */
const slowdownFor = (seconds: number): Throttling => ({
  sliceMs: 4,
  pauses: 3,
  longStops: [1 / 3, 2].map((share) => ({ atMs: share * seconds * 1000, forMs: 1100 })),
});
/** Three times the length of such a run, and ten seconds more. */
const experimentTimeoutFor = (seconds: number) => 10 + 3 * (4 * seconds + 2.2);

export const verifiedWorkloads = ({ config }: Context): Workload[] => [...config.train, ...config.bench];

export class BuildUnderTest {
  readonly sequence: Sequence;
  /** How long the test took when it last ran. */
  testSeconds = 0;
  private readonly workloads: Workload[];
  private readonly stderrFile: string;

  constructor(
    private readonly context: Context,
    readonly runner: Runner,
    readonly build: Build,
    private readonly store: OutputStore,
    private readonly baseline?: BaselineFacts,
  ) {
    this.workloads = verifiedWorkloads(context);
    this.stderrFile = path.join(scratchFor(context), 'stderr');
    this.sequence = new Sequence(runner, build, this.workloads, (index) => this.logOf(index));
  }

  /** Runs the test and each workload once, and adds the artifacts that they make to the inventory. */
  async runAll(): Promise<{ test: LoadedCode | undefined; records: WorkloadRecord[] }> {
    const { build, baseline } = this;
    // A test suite that is also the first workload runs only as that. If it fails, the test runs to report it.
    if (this.isTest(this.workloads[0])) {
      const records = await this.runWorkloads().catch(async (cause: unknown) => {
        if (cause instanceof Failure && !build.signal.aborted) await this.runTest({ takesArtifacts: false });
        throw cause;
      });
      const [{ status, seconds, loaded }] = records as [WorkloadRecord];
      this.testSeconds = seconds;
      return { test: status === 0 ? loaded : await this.runTest({ takesArtifacts: false }), records };
    }
    const test = await this.runTest({ takesArtifacts: true });
    if (baseline && test?.substitutes.length) throw substituteFailure('The test', build, test.substitutes);
    return { test, records: await this.runWorkloads() };
  }

  private isTest(workload: Workload | undefined): boolean {
    const { config, input } = this.context;
    if (!workload || workload.run !== config.test || input !== undefined) return false;
    const { setup, serve, cwd, env, status } = workload;
    return !setup && !serve && !cwd && !env && status.join() === '0';
  }

  private async runWorkloads(): Promise<WorkloadRecord[]> {
    const { build, baseline } = this;
    const records: WorkloadRecord[] = [];
    const remote = new RemoteRuns(build);
    try {
      for (const [index, workload] of this.workloads.entries()) {
        const record = await this.record(
          index,
          baseline ? { anyStatus: true } : { samples: true },
          baseline?.inventory,
        );
        const name = `\`${workloadName(workload)}\``;
        if (record.loaded?.substitutes.length)
          throw substituteFailure(name, build, record.loaded.substitutes);
        records.push({ ...record, loaded: remote.complete(workload, record.loaded) });
        // The later workloads may need the files of one that has failed.
        if (!workload.status.includes(record.status)) break;
        await build.inventory.collect(name);
      }
    } finally {
      this.sequence.rewind();
    }
    return records;
  }

  /** Runs a workload again from the same files. `other` belongs to the build whose programs must not run in place of these. */
  repeat(index: number, other = this.baseline?.inventory): Promise<WorkloadRecord> {
    return this.recordAndUndo(index, { log: `${this.logOf(index)}-again` }, other);
  }

  /** The same under a disturbance. `seconds` is the workload's usual time. Undefined if the experiment fails. */
  async repeatDisturbed(
    index: number,
    disturbance: Disturbance | undefined,
    seconds: number,
    other = this.baseline?.inventory,
  ): Promise<WorkloadRecord | undefined> {
    if (disturbance === undefined) return this.repeat(index, other);
    if (disturbance !== 'padded' && !isLinux) return undefined;
    await this.sequence.moveTo(index);
    const { inventory, ledger, tree } = this.build;
    const binaries = inventory.built
      .filter((binary) => isLoadable(binary) && !isSymlink(binary.file))
      .map((binary) => ({ name: binary.path }));
    const objects = unique(ledger.succeeded().map(({ output }) => output))
      .filter((name) => name.endsWith('.o') && tree.holds(tree.path(name)))
      .map((name) => ({ name, keepsMtime: true }));
    const replace = [...binaries, ...objects];
    const options =
      typeof disturbance === 'number'
        ? { clock: { speed: disturbance, seconds: 2 + 2 * seconds } }
        : { paused: { throttle: slowdownFor(seconds) }, padded: { replace } }[disturbance];
    const record = await this.experiment(index, seconds, options, other);
    return record && { ...record, disturbance };
  }

  /** Runs a workload without the files of the workloads before it. Undefined if it then fails. */
  async runAlone(index: number, seconds: number): Promise<WorkloadRecord | undefined> {
    this.sequence.skipTo(index);
    try {
      return await this.experiment(index, seconds, {});
    } finally {
      this.sequence.rewind();
    }
  }

  async runTest({ takesArtifacts }: { takesArtifacts: boolean }): Promise<LoadedCode | undefined> {
    const { context, runner, build, baseline } = this;
    const { test } = context.config;
    if (test === undefined) return undefined;
    const fix = TEST_FIXES[baseline ? 'candidate' : 'baseline'];
    const before = build.ledger.all();
    try {
      const [started, timeout] = [runner.now(), baseline && timeoutFor(baseline.testSeconds)];
      const run = await runner.runTest(build, {
        argv: shellCommand(test),
        text: test,
        role: 'test',
        fix,
        timeout,
      });
      this.testSeconds = runner.now() - started;
      try {
        if (takesArtifacts) await build.inventory.collect('the test');
        return run.loaded && loadedCode(run.loaded, build, this.stepsSince(before), baseline?.inventory);
      } finally {
        runner.undo(run);
      }
    } finally {
      // The test's compiles stay in the ledger only if the build had none, or if they went into an artifact.
      if (before.length > 0)
        build.ledger.restore(before, { keepsNew: build.inventory.lateArtifacts.size > 0 });
    }
  }

  /** A program that checks its own file, or that has timeouts, may fail or hang in an experiment. */
  private async experiment(
    index: number,
    seconds: number,
    options: Partial<WorkloadOptions>,
    other?: Inventory,
  ) {
    const log = `${this.logOf(index)}-experiment`;
    try {
      return await this.recordAndUndo(index, { ...options, log }, other, experimentTimeoutFor(seconds));
    } catch (cause) {
      if (cause instanceof Failure && !this.build.signal.aborted) return undefined;
      throw cause;
    }
  }

  private recordAndUndo(
    index: number,
    options: Partial<WorkloadOptions>,
    other?: Inventory,
    timeout?: number,
  ) {
    return this.record(index, { ...options, anyStatus: true }, other, timeout).finally(() =>
      this.sequence.rewind(index),
    );
  }

  private async record(
    index: number,
    options: Partial<WorkloadOptions>,
    other: Inventory | undefined,
    timeout?: number,
  ): Promise<WorkloadRecord> {
    const { build, stderrFile } = this;
    const workload = this.workloads[index] as Workload;
    const { log = this.logOf(index) } = options;
    const serverFile = workload.serve === undefined ? undefined : `${stderrFile}-server`;
    const usual = this.baseline?.seconds[index];
    timeout ??= workload.timeout ?? (usual === undefined ? undefined : timeoutFor(usual));
    await this.sequence.moveTo(index);
    const before = build.ledger.all();
    try {
      const run = await this.sequence.run(index, { ...options, stderrFile, serverFile }, { timeout });
      if (!options.anyStatus) {
        // A misspelled `metric` or `outputs` fails here, in the baseline, and not two builds later.
        if (workload.metric) timedRunOf(workload, run, build.title);
        requireListedOutputs(workload, build.root);
      }
      const steps = this.stepsSince(before);
      const streams = {
        stdout: `${log}.out`,
        stderr: stderrFile,
        ...(serverFile && { 'server output': serverFile }),
      };
      const written = (run.written ?? []).flatMap((file) => (file.isFromSetup ? [] : file.path));
      return {
        status: run.status,
        seconds: run.seconds,
        serverCrash: run.serverCrash,
        time: run.time,
        outputs:
          workload.verify === 'status'
            ? []
            : await storeResults(
                workload,
                { streams, written, writes: run.writes, steps },
                build,
                this.store,
              ),
        log,
        compiles: steps.length > 0,
        hidesWrites: !(build.guard.followsCommands && run.written) && workload.verify !== 'status',
        staysHere: run.connectsOut === false && !run.loaded?.some(isEmulator),
        followsClock: run.loaded?.every(({ content }) => !ignoresScaledClock(content)) ?? false,
        loaded: run.loaded && loadedCode(run.loaded, build, steps, other),
      };
    } finally {
      for (const file of [stderrFile, serverFile ?? []].flat()) remove(file);
    }
  }

  private logOf(index: number): string {
    const trained = this.context.config.train.length;
    const name = index < trained ? `train-${index + 1}` : `bench-${index - trained + 1}`;
    return this.context.logFile(`${this.build.name}-${name}`);
  }

  private stepsSince(before: readonly Entry[]): Entry[] {
    const known = new Set(before);
    return this.build.ledger.all().filter((entry) => !known.has(entry));
  }
}
