import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 50;

/**
 * Lets the handlers run of any signal that arrived during synchronous work, and throws if `signal` is then aborted. Node
 * reads signals in the poll phase of its event loop, and from within that phase one turn does not reach the next poll.
 */
export async function handleSignals(signal: AbortSignal | undefined): Promise<void> {
  await nextTurn();
  await nextTurn();
  signal?.throwIfAborted();
}

/**
 * Makes a long loop of synchronous file calls interruptible, by yielding to the event loop now and then. Asynchronous
 * calls would cost several times the CPU time. Use as `if (pace.isDue()) await pace.rest()`.
 */
export class Pace {
  private restAt = performance.now() + SLICE_MS;

  constructor(readonly signal?: AbortSignal) {}

  isDue(): boolean {
    return performance.now() >= this.restAt;
  }

  /** Throws the signal's reason once it is aborted. */
  async rest(): Promise<void> {
    await handleSignals(this.signal);
    this.restAt = performance.now() + SLICE_MS;
  }
}
