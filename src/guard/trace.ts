// What a build's guard offers to the code that runs commands in that build.

/** A program that was started, or a library whose code was mapped. */
export interface LoadedFile {
  path: string;
  /** Has the bytes that were loaded until the trace is closed, also if `path` has been replaced or removed. */
  content: string;
}

/** Follows a group of commands, such as a workload and its server, with all that they start. */
export interface Trace {
  /** Goes in front of each command's words. Asking for it puts this build's install in place of any other's. */
  readonly launcher: readonly string[];
  /** Throws the failure of a write that was refused, which is the real cause if a command failed. */
  check(): void;
  /** Undefined where the system cannot tell. */
  loaded(): LoadedFile[] | undefined;
  /** The full paths of the files in the copy that were made, changed or removed. Undefined where the system cannot tell. */
  written(): string[] | undefined;
  /** Puts those files back as they were when the trace began. Only for a trace that was started as undoable. */
  undo(): void;
  /** Saves these files for `undo` now, where that would otherwise hold up the command that changes them. */
  saveAhead?(files: readonly string[]): void;
  close(): void;
}

/** How a compiler that is reached past the shims is sent through one. runtime/guard/guard.h explains the parts. */
export type Catching = Record<'broker' | 'tools' | 'shims' | 'catcher', string>;

export interface TraceOptions {
  catching?: Catching;
  undoable?: boolean;
  /** For `package`, which writes to `.pgokit/out`. What the build has installed is verified by then, and stays. */
  delivers?: boolean;
  /** For commands that may install large data. A workload's large files are its output, which is not worth saving. */
  savesLarge?: boolean;
}

export interface Guard {
  /** Whether it sends a compiler that was reached past the shims through one. */
  catchesCompilers?: boolean;
  trace(options?: TraceOptions): Trace;
}

/** For systems on which commands cannot be followed. */
export const NO_GUARD: Guard = {
  trace: () => ({
    launcher: [],
    check: () => undefined,
    loaded: () => undefined,
    written: () => undefined,
    undo: () => undefined,
    close: () => undefined,
  }),
};
