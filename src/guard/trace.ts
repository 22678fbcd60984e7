// What a build's guard offers to the code that runs commands in that build.

/** A program that was started, or a library whose code was mapped. */
export interface LoadedFile {
  path: string;
  /** A file with the bytes that were loaded. It lasts until the trace is closed, also if `path` has been replaced. */
  content: string;
}

/** A file that a command opened for writing, or renamed into place. */
export interface FileWrite {
  path: string;
  /** The writer's executable. */
  program: string;
  /** The file's size before, if it was opened for appending, and otherwise 0. */
  start: number;
}

/** Follows a group of commands, such as a workload and its server, with all the processes that they start. */
export interface Trace {
  /**
   * Call this before each command. It puts this build's install in place of any other build's, and returns the
   * arguments that go in front of the command's own.
   */
  prepare(): Promise<readonly string[]>;
  /** Throws if the guard refused a change, which is then the real cause of a command's failure. */
  check(): void;
  /** Undefined where the system cannot tell. */
  loaded(): LoadedFile[] | undefined;
  /** The full paths of the files and folders in the copy that were made, changed or removed. Undefined where the system cannot tell. */
  written(): string[] | undefined;
  /** The writes to files that still exist, in the copy and outside it, oldest first. Undefined where the system cannot tell. */
  writes(): FileWrite[] | undefined;
  /** Whether a command has connected to a socket that no command of this trace has bound, as ssh, adb and docker do. */
  connectsOut?(): boolean;
  /** The file of samples, for a trace that was started with `samples`. It lasts until the trace is closed. */
  samplesFile?(): string;
  /** For how long the guard has held up the commands that have ended. */
  delaySeconds(): number;
  /** Restores the copy's files to their state when the trace began. Only for a trace that was started as undoable. */
  undo(): void;
  /** Backs these paths up for `undo` now, so that the copying does not delay a command that is timed. */
  saveAhead?(files: readonly string[]): void;
  close(): void;
}

/** How a compiler that is started past the shims is sent through one. runtime/guard/guard.h explains the parts. */
export type Catching = Record<'broker' | 'tools' | 'shims' | 'catcher', string>;

export interface TraceOptions {
  catching?: Catching;
  undoable?: boolean;
  /** For `package`, which writes to `.pgokit/out`. The build is verified by then, so what it has installed stays. */
  delivers?: boolean;
  /** For the build command. What it leaves in the copy is a product that it may install, not a workload's result. */
  builds?: boolean;
  /**
   * For a timed run, which must not pay for the guard. Its changes are neither seen nor refused, so it has to be a repeat
   * of a run that was followed. `undo` restores the files given to `saveAhead`, and removes what is new beside them.
   */
  timed?: boolean;
  /** Samples where the commands' threads are, if the guard `canSample`. */
  samples?: boolean;
}

export interface Guard {
  /** Whether it sees what commands load and write as they run. */
  followsCommands?: boolean;
  /** Whether it sends a compiler that was started past the shims through one. */
  catchesCompilers?: boolean;
  canSample?: boolean;
  trace(options?: TraceOptions): Trace;
}

/** For commands that are not followed. */
export const NO_TRACE: Trace = {
  prepare: () => Promise.resolve([]),
  check: () => undefined,
  loaded: () => undefined,
  written: () => undefined,
  writes: () => undefined,
  delaySeconds: () => 0,
  undo: () => undefined,
  close: () => undefined,
};
