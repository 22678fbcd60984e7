// The interface through which training, verifying, measuring and the search for a cure run workloads.
//
// A runner hides processes, servers, traces, meters and replaced files, and returns plain data. Code that decides
// something about a workload reads only these records and the runner's clock, so its rules can be tested with a fake.
import type { ProjectCommand } from '../build/build.js';
import type { Build } from '../build/builder.js';
import type { Workload } from '../config/schema.js';
import type { FileWrite, LoadedFile } from '../guard/trace.js';
import type { FinalUsage, Usage } from './meter.js';
import type { Launch } from '../system/processes.js';
import type { Throttling } from '../system/throttle.js';
import type { Replacement } from './replacement.js';
import type { SampledTime } from './sampling/sampled-time.js';
import type { ClockScaling } from './scaled-clock.js';

export interface Runner {
  /** Runs `setup`, `serve`, `ready` and `run`. If that fails, the run's changes are undone unless `undo` is `never`. */
  run(build: Build, workload: Workload, options: WorkloadOptions): Promise<RunRecord>;
  /**
   * Starts the `run` commands at the same moment on one core, so that whatever slows the machine slows all of them.
   * With `keepsCoreBusy`, a spinning process takes the place of each one that ends before the last.
   */
  runOnOneCore(runs: readonly Parameters<Runner['run']>[], keepsCoreBusy: boolean): Promise<RunRecord[]>;
  /** Runs the project's `test`. Its changes stay until `undo` is called. */
  runTest(build: Build, command: ProjectCommand): Promise<RunEffects>;
  /** Undoes a run whose changes were left in place. The runs of one build must be undone newest first. */
  undo(run: RunEffects): void;
  /** The same, except for what the `run` command itself wrote. `undo` or `keep` must follow. */
  undoSetup(run: RunEffects): void;
  /** Makes permanent what `undoSetup` has left. */
  keep(run: RunEffects): void;
  /** A monotonic clock, in seconds. */
  now(): number;
}

export interface WorkloadOptions {
  /** The path of the logs without a suffix. `.out` gets the stdout of `run`, and `.log` all other output. */
  log: string;
  /** When the changes to the build's files are undone. `later` is by a call of `Runner.undo`. */
  undo: 'now' | 'later' | 'never';
  /** Accepts any exit status, where the workload's `status` list would fail the run. */
  anyStatus?: boolean;
  /** Also gets the stderr of `run`, without the output of the other commands. */
  stderrFile?: string;
  /** Also gets all that `serve` prints, without the output of the other commands. */
  serverFile?: string;

  /** In place from before `setup` until the run is undone. */
  replace?: readonly Replacement[];
  /** In place only once the server is ready, so the server keeps the code that it has loaded. */
  replaceClient?: readonly Replacement[];
  /** Changes the command line of `run`, which by default hands it to the shell. */
  wrap?: (argv: readonly string[]) => readonly string[];
  /** Tells the files that the server loads from those that its client loads. */
  tracesServer?: boolean;

  /** Records CPU time and peak memory, where a meter can be compiled. */
  meter?: boolean;
  /** Samples where `run` and the server spend their time, where the guard can. Not for a run that is timed. */
  samples?: boolean;
  /** Runs `run` once more before the run that counts, against the same server. */
  warmUp?: boolean;
  /** Slows the workload down. With `meter` it applies to `run` and the server, and otherwise to every command. */
  throttle?: Throttling;
  /** Scales the clocks of the commands after `setup`, where a library can be compiled for that. */
  clock?: ClockScaling;
  /** Files that the run is known to change. They are backed up before the timed part begins. */
  expectedWrites?: readonly string[];
  /** Keeps the guard from delaying `serve` and `run`. Only `expectedWrites` are then undone. */
  unfollowed?: boolean;

  /** For training, which resets and saves counters between the commands. */
  afterSetup?: () => void;
  beforeRun?: (serverLoaded: LoadedFile[] | undefined) => void;
  afterRun?: () => Promise<void>;

  /** For a command that the user has typed, and is watching. */
  echo?: (stream: 'stdout' | 'stderr', data: Buffer) => void;
  stdin?: Launch['stdin'];
  terminal?: Launch['terminal'];
}

export interface WrittenFile {
  path: string;
  /** `setup` wrote it, and its mtime has not changed since. */
  isFromSetup: boolean;
}

/**
 * What a run did to the build, apart from its `setup`. The lists are present only with `undo: 'later'`, and only where
 * the guard can tell. A loaded file's `content` can be read until the run is undone.
 */
export interface RunEffects {
  id: number;
  /** With `tracesServer`, this leaves out what only the server loaded. */
  loaded?: LoadedFile[];
  serverLoaded?: LoadedFile[];
  /** The part of `serverLoaded` that came after `ready` succeeded. Without `ready`, all of it. */
  serverLoadedLate?: LoadedFile[];
  written?: WrittenFile[];
  /** Each write by `run` or the server, also outside the copy. */
  writes?: FileWrite[];
  /** See `Trace.connectsOut`. With `tracesServer`, a connection to the workload's own server counts too. */
  connectsOut?: boolean;
  /** For how long the guard held up `run`. */
  guardSeconds?: number;
}

export interface RunRecord extends RunEffects {
  /** The exit status and the wall time of `run`. */
  status: number;
  seconds: number;
  setupSeconds: number;
  /** For how long `throttle` kept the workload stopped. */
  stoppedSeconds: number;
  /** What `run` used, and what the server used meanwhile. Absent without a meter. */
  used?: FinalUsage;
  server?: Usage;
  /** With `samples`. */
  time?: SampledTime;
  /** The server's exit status, if it crashed while shutting down. */
  serverCrash?: number;
  /** The last few megabytes of what `run` printed. */
  stdout: string;
  stderr: string;
}
