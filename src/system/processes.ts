// Runs child processes. Each command of the user's gets its own process group and a mark in its environment, so that
// everything it starts can be stopped: when it ends, on a timeout, on an interruption, or if pgokit is killed.
import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { unique } from '../base/collections.js';
import { keepingLoaderVariables, type Environment } from './host.js';
import { isLinux, isWindows } from './platform.js';
import { restingState } from './proc.js';
import { FAMILY_MARK, isRunning, signalProcess, survivors } from './survivors.js';
import type { Terminal } from './terminal.js';
import { killIfOrphaned } from './watchdog.js';
import { direct, inKeeper, resolvedLine, type Spawning } from './windows/spawning.js';

export interface Answer {
  status: number;
  stdout: string;
  stderr: string;
}

export interface Place {
  cwd?: string;
  env?: Environment;
  signal?: AbortSignal;
}

const NOT_STARTED = 127;
const TOOL_TIME_LIMIT_MS = 30 * 60_000;

function spawning(
  argv: readonly string[],
  { cwd, env }: Place,
  onWindows: (line: string) => Spawning,
): Spawning {
  if (isWindows) return onWindows(resolvedLine(argv, cwd, env));
  const [file = '', ...args] = keepingLoaderVariables(argv, env);
  return { file, args };
}

/** Runs a tool that ends by itself. One that cannot be started has status 127, as in a shell. */
export function runAndCapture(argv: readonly string[], place: Place = {}): Promise<Answer> {
  const { file, args, options: verbatim } = spawning(argv, place, direct);
  return new Promise((resolve, reject) => {
    const options = { ...place, ...verbatim, maxBuffer: 1 << 28, timeout: TOOL_TIME_LIMIT_MS };
    const child = execFile(file, args, options, (failure, stdout, stderr) => {
      if (place.signal?.aborted) reject(place.signal.reason as Error);
      else if (typeof failure?.code === 'string')
        resolve({ status: NOT_STARTED, stdout, stderr: failure.message });
      else resolve({ status: failure ? exitStatus(failure.code, failure.signal) : 0, stdout, stderr });
    });
    child.stdin?.end();
  });
}

function exitStatus(code: number | null | undefined, signal: NodeJS.Signals | null | undefined): number {
  return signal ? 128 + constants.signals[signal] : (code ?? NOT_STARTED);
}

export interface Launch extends Place {
  stdin?: 'inherit' | 'ignore' | number;
  /** Leaves the command in pgokit's own session and process group, where it can use the terminal. */
  terminal?: Terminal;
  /** A file descriptor, or a function that is given the output as it comes. */
  stdout: number | ((data: Buffer) => void);
  stderr: number | ((data: Buffer) => void);
  /** Also stop the daemons that leave the command's process group. */
  sweep?: boolean;
  /** Gets the command's process id, which without `terminal` is also the id of its process group. */
  onStart?: (pid: number) => void;
}

const GRACE_MS = 5000;
/** Enough for make to delete a half-written file, and short enough that Ctrl-C takes under a second. */
const INTERRUPTED_GRACE_MS = 500;

/** A command of the user's, with all of its descendants. */
export class ProcessTree {
  /** The status of the command itself. What it started may still run. */
  readonly exited: Promise<number>;
  private readonly child: ChildProcess;
  private readonly drained: Promise<unknown>;
  private readonly isForeground: boolean;
  private readonly mark: string | undefined;
  private readonly disarmWatchdog: () => void;
  private readonly signal: AbortSignal | undefined;
  private stopping: Promise<void> | undefined;

  constructor(argv: readonly string[], launch: Launch) {
    const { file, args, options } = spawning(argv, launch, inKeeper);
    const { cwd, stdin = 'ignore' } = launch;
    const { stdout = launch.stdout, stderr = launch.stderr } = launch.terminal ?? {};
    const stream = (target: Launch['stdout']) => (typeof target === 'number' ? target : 'pipe');
    this.signal = launch.signal;
    this.isForeground = launch.terminal !== undefined;
    const mark = randomUUID();
    this.mark = launch.sweep || this.isForeground ? mark : undefined;
    const env = { ...launch.env, PWD: cwd, [FAMILY_MARK]: mark };
    // If pgokit is killed while the command starts, the mark is all that the watchdog knows of it.
    const forgetMark = isWindows ? undefined : killIfOrphaned(`${FAMILY_MARK}=${mark}`);
    this.child = spawn(file, args, {
      cwd,
      env,
      ...options,
      detached: !isWindows && !this.isForeground,
      stdio: [stdin, stream(stdout), stream(stderr)],
    });
    if (typeof stdout !== 'number') this.child.stdout?.on('data', stdout);
    if (typeof stderr !== 'number') this.child.stderr?.on('data', stderr);
    const { pid } = this.child;
    if (pid !== undefined) launch.onStart?.(pid);
    const forgetId =
      pid === undefined || isWindows ? undefined : killIfOrphaned(this.isForeground ? pid : -pid);
    if (this.mark === undefined) forgetMark?.();
    this.disarmWatchdog = () => {
      forgetId?.();
      if (this.mark !== undefined) forgetMark?.();
    };
    this.drained = once(this.child, 'close').catch(() => undefined);
    this.exited = new Promise((resolve) => {
      this.child.on('error', () => resolve(NOT_STARTED));
      this.child.on('exit', (code, signal) => resolve(exitStatus(code, signal)));
    });
  }

  /** Waits until none of its threads is runnable or in disk I/O. Does nothing except on Linux. */
  async comeToRest(patienceMs: number): Promise<void> {
    const [group, deadline] = [this.child.pid, performance.now() + patienceMs];
    if (!isLinux || group === undefined) return;
    for (let before: string | undefined; performance.now() < deadline && !this.signal?.aborted;) {
      const states = survivors(group, this.mark).map(restingState);
      const now = states.includes(undefined) ? undefined : states.join();
      if (now !== undefined && now === before) return;
      before = now;
      await sleep(10);
    }
  }

  /** Sends SIGTERM to every remaining process, and SIGKILL after the grace period. */
  stop(graceMs = GRACE_MS): Promise<void> {
    return (this.stopping ??= this.endAll(graceMs));
  }

  private async endAll(graceMs: number): Promise<void> {
    // Windows has no way to ask a console program to end.
    if (isWindows) await (this.child.kill() ? this.exited : undefined);
    else if (!(await this.endWith('SIGTERM', graceMs))) await this.endWith('SIGKILL', GRACE_MS);
    this.disarmWatchdog();
    // A compile server that the command started may hold its pipes for ever.
    await Promise.race([this.drained, sleep(this.signal?.aborted ? 100 : 500, undefined, { ref: false })]);
    this.child.stdout?.destroy();
    this.child.stderr?.destroy();
  }

  private async endWith(signal: NodeJS.Signals, patienceMs: number): Promise<boolean> {
    const group = this.child.pid;
    if (group === undefined) return true;
    let deadline = performance.now() + patienceMs;
    let left: number[] = [];
    for (let round = 0; ; round++) {
      // An exiting process loses its environment, and so its mark, before it closes its sockets.
      left = unique([...survivors(group, this.mark), ...this.foregroundLeader(), ...left.filter(isRunning)]);
      if (left.length === 0) return true;
      if (signal === 'SIGTERM' && this.signal?.aborted)
        deadline = Math.min(deadline, performance.now() + INTERRUPTED_GRACE_MS);
      if (round > 0 && performance.now() > deadline) return false;
      // To many servers a second SIGTERM means "skip the clean-up".
      if (round === 0 || signal === 'SIGKILL') for (const pid of left) signalProcess(pid, signal);
      await sleep(10);
    }
  }

  /** A command in the foreground has no group to be found by, and may have cleared its environment. */
  private foregroundLeader(): number[] {
    const { pid, exitCode, signalCode } = this.child;
    return this.isForeground && pid !== undefined && exitCode === null && signalCode === null ? [pid] : [];
  }
}

export interface Ending {
  status: number;
  seconds: number;
  timedOut: boolean;
}

/** Runs a command, and leaves none of its processes behind. */
export async function runToEnd(
  argv: readonly string[],
  launch: Launch,
  timeoutSeconds?: number,
): Promise<Ending> {
  launch.signal?.throwIfAborted();
  const started = performance.now();
  const tree = new ProcessTree(argv, launch);
  const ending = { status: 0, seconds: 0, timedOut: false };
  const interrupt = () => void tree.stop();
  const expire = () => {
    ending.timedOut = true;
    void tree.stop(1000);
  };
  const timer = timeoutSeconds === undefined ? undefined : setTimeout(expire, timeoutSeconds * 1000);
  launch.signal?.addEventListener('abort', interrupt);
  ending.status = await tree.exited;
  ending.seconds = (performance.now() - started) / 1000;
  clearTimeout(timer);
  launch.signal?.removeEventListener('abort', interrupt);
  await tree.stop();
  launch.signal?.throwIfAborted();
  return ending;
}
