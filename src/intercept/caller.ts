// The interface between interception.ts and the broker's two transports (FIFOs, and a named pipe on Windows).
import type { Environment } from '../system/host.js';
import type { Execution } from '../toolchains/job.js';

/** The broker's last word on a call: the shim either execs another program, or prints and exits. */
export type ShimReply = { become: readonly string[] } | { status: number; stdout?: string; stderr?: string };

/** A shim that waits for the broker. Commands run as its children, so they inherit its jobserver, signals and stdio. */
export interface Caller {
  argv: string[];
  cwd: string;
  /** $PWD, if that is a path which resolves correctly only in the shim's process, such as /proc/self/cwd. */
  pwd?: string;
  /** Only the few variables that every call sends. */
  env: Environment;
  /** All the variables that its commands get. This may cost a process. */
  environment(): Promise<Environment>;
  /** Applies to every command that the shim runs from now on. */
  setEnv(changes: Environment): void;
  /** `variables` apply to this command alone. */
  run(
    argv: readonly string[],
    captureStderr: boolean,
    variables?: Record<string, string>,
  ): Promise<Execution>;
  /** A temporary path that no other call uses until this call ends. */
  scratchFile(suffix: string): string;
}

export interface Broker {
  folder: string;
  close(): void;
}

/** Handles one call. If this or the broker throws, `onError` is called and the shim exits with status 1. */
export type Serve = (caller: Caller) => Promise<ShimReply>;
