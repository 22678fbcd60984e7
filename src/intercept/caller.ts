// What a broker offers, on any host.
import type { Environment } from '../system/host.js';
import type { Execution } from '../toolchains/job.js';

/** How a call ends: the shim becomes another program, or prints and exits. */
export type ShimReply = { become: readonly string[] } | { status: number; stdout?: string; stderr?: string };

/** One waiting shim. What it runs is its own child, so the job server, signals and streams work as without it. */
export interface Caller {
  argv: string[];
  cwd: string;
  /** Its own name for that folder, where only it can use that name. */
  pwd?: string;
  env: Environment;
  /** Changes the environment of all that the shim runs from now on. */
  setEnv(changes: Environment): void;
  run(argv: readonly string[], captureStderr: boolean): Promise<Execution>;
  /** A path that is this call's alone while it lasts. */
  scratchFile(suffix: string): string;
}

export interface Broker {
  folder: string;
  close(): void;
}

/** If it fails, or the broker itself does, the broker's `onError` is told and the shim exits with status 1. */
export type Serve = (caller: Caller) => Promise<ShimReply>;
