// Starts a workload's server, waits until it is ready, notices if it dies, and stops it.
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Failure } from '../base/diagnostic.js';
import { duration } from '../base/wording.js';
import { shellCommand } from '../system/host.js';
import { ProcessTree, runToEnd, type Launch } from '../system/processes.js';
import { shareCommand } from '../system/sharing.js';
import { type ShellLine } from '../system/shell-line.js';

const CRASHES = (['SIGILL', 'SIGABRT', 'SIGBUS', 'SIGFPE', 'SIGSEGV'] as const).map(
  (name) => 128 + constants.signals[name],
);

/** How long to wait for a server to become idle. One that polls for work never does. */
const IDLE_TIMEOUT_MS = 2000;

export class Server {
  /** Aborted if the server fails, since a client might wait for it for ever. */
  readonly signal: AbortSignal;
  /** Its exit status, if it crashed while shutting down. */
  crash: number | undefined;
  private readonly tree: ProcessTree;
  private readonly failure = new AbortController();
  private isReady = false;
  private stopping = false;

  constructor(
    command: ShellLine,
    launcher: readonly string[],
    launch: Launch & { signal: AbortSignal },
    private readonly fail: (problem: string, fix: string) => Failure,
  ) {
    this.tree = new ProcessTree([...launcher, ...shellCommand(command)], launch);
    this.signal = AbortSignal.any([launch.signal, this.failure.signal]);
    void this.tree.exited.then((status) => {
      if (this.stopping && CRASHES.includes(status)) this.crash = status;
      // Status 0 is a server that has put itself in the background. Once it is ready, `run` may stop it by a signal.
      const wasStopped = this.isReady && [130, 137, 143].includes(status);
      if (status === 0 || wasStopped || this.stopping) return;
      this.failure.abort(
        fail(
          `lost its server \`${shareCommand(command)}\`, which ended with status ${status},`,
          'Check that it starts by hand, and that its port is free.',
        ),
      );
    });
  }

  async waitUntil(
    ready: ShellLine | undefined,
    launcher: readonly string[],
    launch: Launch,
    limitSeconds: number,
  ): Promise<void> {
    const failures = ready === undefined ? 0 : await this.poll(ready, launcher, launch, limitSeconds);
    // If `ready` succeeded at once, it may have seen a socket or a file that an earlier server left behind.
    if (failures === 0) await this.tree.comeToRest(IDLE_TIMEOUT_MS);
    this.isReady = ready !== undefined;
  }

  /** Returns how often `ready` failed before it succeeded. */
  private async poll(
    ready: ShellLine,
    launcher: readonly string[],
    launch: Launch,
    limitSeconds: number,
  ): Promise<number> {
    const deadline = performance.now() + limitSeconds * 1000;
    for (let failures = 0; performance.now() < deadline; failures++) {
      const secondsLeft = (deadline - performance.now()) / 1000;
      const { status } = await runToEnd(
        [...launcher, ...shellCommand(ready)],
        { ...launch, signal: this.signal },
        secondsLeft,
      );
      if (status === 0) return failures;
      await sleep(Math.min(10 * 1.5 ** failures, 250));
    }
    throw this.fail(
      `was not ready after ${duration(limitSeconds)}, as \`${shareCommand(ready)}\` kept failing,`,
      'Correct `ready`, or raise `timeout`.',
    );
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await this.tree.stop();
    await Promise.race([this.tree.exited, sleep(1000, undefined, { ref: false })]);
  }
}
