// The real runner. It gives each run its traces, meters and replaced files, and takes them away in the reverse order
// however the run ends. commands.ts starts the processes.
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { runCommand, type ProjectCommand } from '../build/build.js';
import type { Build } from '../build/builder.js';
import type { Workload } from '../config/schema.js';
import { scratchFor, type Context } from '../context/context.js';
import type { LoadedFile, Trace, TraceOptions } from '../guard/trace.js';
import { remove, statOf } from '../system/files.js';
import { temporaryFolder } from '../system/host.js';
import { keepCoreBusy, lastCore, Meter, meterProgram, type Usage } from './meter.js';
import { ProcessTable } from '../system/process-usage.js';
import { signalProcess } from '../system/survivors.js';
import { throttle } from '../system/throttle.js';
import { runCommands } from './commands.js';
import { replaceFiles, type Replacement } from './replacement.js';
import { readSampledTime } from './sampling/sampled-time.js';
import { clockLibrary, clockVariables } from './scaled-clock.js';
import type { RunEffects, Runner, RunRecord, WorkloadOptions } from './runner.js';

/** What has to be undone of one run. */
interface PendingUndo {
  id: number;
  /** The trace of `run`, which is undone first. */
  trace?: Trace;
  /** All else, oldest first. */
  steps: (() => void)[];
}

interface SharedCore {
  core: number;
  beforeRun(): Promise<void>;
  afterRun(): Promise<void> | undefined;
}

export class ProcessRunner implements Runner {
  private readonly pending = new Map<number, PendingUndo>();
  private started = 0;
  private meter: Promise<string | undefined> | undefined;
  private backups: string | undefined;

  constructor(private readonly context: Context) {}

  now(): number {
    return performance.now() / 1000;
  }

  run(build: Build, workload: Workload, options: WorkloadOptions, shared?: SharedCore): Promise<RunRecord> {
    return this.withUndo(options.undo, (pending) => this.execute(build, workload, options, pending, shared));
  }

  async runOnOneCore(runs: readonly Parameters<Runner['run']>[], keepsCoreBusy: boolean) {
    const [core, meter] = [lastCore(), await this.meterProgram()];
    const [ready, done] = [new Barrier(runs.length), new Barrier(runs.length)];
    const shared: SharedCore = {
      core,
      beforeRun: () => ready.arrive(),
      afterRun: () => (keepsCoreBusy && meter ? keepCoreBusy(meter, core, done.arrive()) : undefined),
    };
    const records = runs.map((run) =>
      // A run that fails must not leave the others waiting for it.
      this.run(...run, shared).finally(() => [ready, done].forEach((barrier) => barrier.open())),
    );
    await Promise.allSettled(records);
    return Promise.all(records);
  }

  runTest(build: Build, command: ProjectCommand): Promise<RunEffects> {
    return this.withUndo('later', async (pending) => {
      const trace = (pending.trace = build.guard.trace({ undoable: true }));
      await runCommand(this.context, build, { ...command, trace });
      return { id: pending.id, loaded: trace.loaded() };
    });
  }

  undo(run: RunEffects): void {
    try {
      this.pending.get(run.id)?.trace?.undo();
    } finally {
      this.keep(run);
    }
  }

  undoSetup({ id }: RunEffects): void {
    const step = this.pending.get(id)?.steps.pop();
    if (!step) return;
    try {
      step();
    } finally {
      this.undoSetup({ id });
    }
  }

  keep(run: RunEffects): void {
    this.pending.get(run.id)?.trace?.close();
    this.undoSetup(run);
    this.pending.delete(run.id);
  }

  private async withUndo<T>(when: WorkloadOptions['undo'], work: (pending: PendingUndo) => Promise<T>) {
    const pending = { id: ++this.started, steps: [] };
    this.pending.set(pending.id, pending);
    let isLeft = false;
    try {
      const result = await work(pending);
      isLeft = when === 'later';
      return result;
    } finally {
      if (when === 'never') this.keep(pending);
      else if (!isLeft) this.undo(pending);
    }
  }

  /** The context's environment leads to a C compiler without passing a build's shims. */
  private meterProgram(): Promise<string | undefined> {
    return (this.meter ??= meterProgram(this.context.env));
  }

  private replace(build: Build, replacements: readonly Replacement[] = [], { steps }: PendingUndo): void {
    if (replacements.length === 0) return;
    const backups = fs.mkdtempSync(path.join((this.backups ??= scratchFor(this.context)), 'run-'));
    steps.push(() => remove(backups));
    replaceFiles(build.root, replacements, backups, steps);
  }

  private async execute(
    build: Build,
    workload: Workload,
    options: WorkloadOptions,
    pending: PendingUndo,
    shared: SharedCore | undefined,
  ): Promise<RunRecord> {
    const meters = metersFor(options.meter ? await this.meterProgram() : undefined, workload, pending);
    const library = options.clock && (await clockLibrary(this.context.env));
    this.replace(build, options.replace, pending);
    const traces = tracesFor(build, workload, options, pending);
    const guard = await traces.run.prepare();
    const launchers = {
      setup: (await traces.setup?.prepare()) ?? guard,
      serve: [
        ...((await traces.server?.prepare()) ?? guard),
        ...(meters.server?.launcher('serve', shared?.core) ?? []),
      ],
      untimed: guard,
      run: [...guard, ...(meters.run?.launcher('run', shared?.core) ?? [])],
    };
    const groups = new Set<number>();
    const runEnded = new AbortController();
    const stopped =
      options.throttle && throttle(targetsOf(meters, groups), options.throttle, runEnded.signal);
    const started = this.now();
    const seen: { setupSeconds: number; early?: LoadedFile[]; before?: Usage; after?: Usage } = {
      setupSeconds: 0,
    };
    const setupMtimes = new Map<string, number | undefined>();
    const ending = await runCommands(build, workload, options, {
      launchers,
      onStart: (pid) => groups.add(pid),
      afterSetup: (env) => {
        if (library && options.clock) Object.assign(env, clockVariables(library, options.clock, env));
        if (options.undo === 'later')
          for (const file of traces.setup?.written() ?? []) setupMtimes.set(file, statOf(file)?.mtimeMs);
        if (options.expectedWrites) traces.run.saveAhead?.(options.expectedWrites);
        options.afterSetup?.();
        seen.setupSeconds = this.now() - started;
      },
      whenReady: () => {
        const loaded = traces.server?.loaded();
        // Without `ready`, what the server has loaded by now is a matter of chance.
        if (workload.ready !== undefined) seen.early = loaded;
        this.replace(build, options.replaceClient, pending);
        options.beforeRun?.(loaded);
      },
      async beforeRun() {
        await shared?.beforeRun();
        seen.before = await meters.server?.soFar();
      },
      async afterRun() {
        runEnded.abort();
        await stopped;
        seen.after = await meters.server?.soFar();
        await shared?.afterRun();
        await options.afterRun?.();
      },
    }).finally(async () => {
      runEnded.abort();
      await stopped;
      // A refused write is the cause of whatever else went wrong, so its failure replaces any other.
      for (const trace of [traces.setup, traces.server, traces.run]) trace?.check();
    });
    const [used, { before, after }] = [meters.run?.final(), seen];
    return {
      id: pending.id,
      ...ending,
      seconds: used?.seconds ?? ending.seconds,
      setupSeconds: seen.setupSeconds,
      stoppedSeconds: (await stopped) ?? 0,
      used,
      server: before && after && { ...after, cpuSeconds: after.cpuSeconds - before.cpuSeconds },
      time: options.samples && build.guard.canSample ? sampledTime(traces, build) : undefined,
      ...(options.undo === 'later' && effectsOf(traces, seen.early, setupMtimes)),
    };
  }
}

type Meters = Partial<Record<'run' | 'server', Meter>>;

function metersFor(program: string | undefined, { serve }: Workload, { steps }: PendingUndo): Meters {
  if (program === undefined) return {};
  const folder = temporaryFolder('measure');
  steps.push(() => remove(folder));
  const meter = (name: string) => new Meter(program, path.join(folder, name));
  return { run: meter('run'), server: serve === undefined ? undefined : meter('server') };
}

/** A meter's own process is left running, so that it notes the end of its command on time. */
function targetsOf({ run, server }: Meters, groups: Set<number>): () => number[] {
  if (!run)
    return () => {
      for (const group of groups) if (!signalProcess(-group, 0)) groups.delete(group);
      return [...groups].map((group) => -group);
    };
  const table = new ProcessTable();
  // The first reading of all processes is the slow one, so it comes before the run.
  table.refresh();
  return () => {
    if (run.pid() === undefined) return [];
    table.refresh();
    return [run, server].flatMap((meter) => meter?.pid() ?? []).flatMap((pid) => table.idsBelow(pid));
  };
}

interface Traces {
  setup?: Trace;
  server?: Trace;
  run: Trace;
}

function tracesFor(build: Build, workload: Workload, options: WorkloadOptions, pending: PendingUndo): Traces {
  const undoable = options.undo !== 'never';
  const samples = options.samples && build.guard.canSample;
  function separate(more?: TraceOptions): Trace {
    const trace = build.guard.trace({ undoable, ...more });
    pending.steps.push(() => trace.close());
    if (undoable) pending.steps.push(() => trace.undo());
    return trace;
  }
  return {
    setup: workload.setup !== undefined && undoable ? separate() : undefined,
    // Only a shared trace knows the order in which a server and its client changed a file, so sharing is the default.
    server: workload.serve !== undefined && options.tracesServer ? separate({ samples }) : undefined,
    run: (pending.trace = build.guard.trace({ undoable, samples, timed: options.unfollowed })),
  };
}

function sampledTime({ run, server }: Traces, build: Build) {
  const traces = server ? [run, server] : [run];
  const files = traces.flatMap((trace) => trace.samplesFile?.() ?? []);
  return readSampledTime(
    files,
    traces.flatMap((trace) => trace.loaded() ?? []),
    build,
  );
}

function effectsOf(
  { run, server }: Traces,
  loadedEarly: readonly LoadedFile[] | undefined,
  setupMtimes: ReadonlyMap<string, number | undefined>,
): Omit<RunEffects, 'id'> {
  const serverLoaded = server?.loaded();
  const written = run.written()?.concat(server?.written() ?? []);
  return {
    loaded: run.loaded(),
    serverLoaded,
    serverLoadedLate: serverLoaded?.filter(
      (file) => !loadedEarly?.some(({ content }) => content === file.content),
    ),
    written: written?.map((file) => ({
      path: file,
      isFromSetup: setupMtimes.has(file) && setupMtimes.get(file) === statOf(file)?.mtimeMs,
    })),
    writes: run.writes()?.concat(server?.writes() ?? []),
    connectsOut: run.connectsOut?.(),
    guardSeconds: run.delaySeconds(),
  };
}

/** Holds each caller until all have arrived. */
class Barrier {
  private readonly control = new AbortController();
  private readonly opened = once(this.control.signal, 'abort');

  constructor(private missing: number) {}

  async arrive(): Promise<void> {
    if (--this.missing === 0) this.open();
    await this.opened;
  }

  open(): void {
    this.control.abort();
  }
}
