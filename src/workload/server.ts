// The server of a workload, from its start to its stop.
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

/** A server that polls for work never comes to rest. */
const REST_PATIENCE_MS = 2000;

export class Server {
  /** Aborted if the server fails, since a client might wait for it for ever. */
  readonly signal: AbortSignal;
  /** Its status, if it crashed as it was stopped. */
  crash: number | undefined;
  private readonly tree: ProcessTree;
  private readonly failure = new AbortController();
  private isReady = false;
  private stopping = false;

  constructor(
    command: ShellLine,
    launcher: readonly string[],
    private readonly launch: Launch & { signal: AbortSignal },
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
    limitSeconds: number,
  ): Promise<void> {
    const refusals = ready === undefined ? 0 : await this.poll(ready, launcher, limitSeconds);
    // A check that never failed may have seen only the socket or the file that an earlier server left.
    if (refusals === 0) await this.tree.comeToRest(REST_PATIENCE_MS);
    this.isReady = ready !== undefined;
  }

  /** Returns how often `ready` failed before it succeeded. */
  private async poll(ready: ShellLine, launcher: readonly string[], limitSeconds: number): Promise<number> {
    const deadline = performance.now() + limitSeconds * 1000;
    for (let refusals = 0; performance.now() < deadline; refusals++) {
      const secondsLeft = (deadline - performance.now()) / 1000;
      const { status } = await runToEnd(
        [...launcher, ...shellCommand(ready)],
        { ...this.launch, signal: this.signal },
        secondsLeft,
      );
      if (status === 0) return refusals;
      await sleep(Math.min(10 * 1.5 ** refusals, 250));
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
