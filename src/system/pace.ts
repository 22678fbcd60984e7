import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 50;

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
    await nextTurn();
    this.signal?.throwIfAborted();
    this.restAt = performance.now() + SLICE_MS;
  }
}
