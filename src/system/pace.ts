import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 50;

/**
 * Lets long work with synchronous file calls be interrupted. Node's asynchronous calls cost several times the
 * processor time, and while synchronous ones run no signal is handled. Use as `if (pace.isDue()) await pace.rest()`.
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
