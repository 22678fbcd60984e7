// Slows processes down by stopping and continuing them in turn, which no program can refuse.
import { setTimeout as sleep } from 'node:timers/promises';
import { ProcessTable } from './process-usage.js';
import { signalProcess } from './survivors.js';

export interface Throttling {
  /** They run for a slice, and then stand still for `pauses` times as long. */
  sliceMs: number;
  pauses: number;
  /** They are let go once they have run, or stood still, for this long in all. */
  runMs: number;
  stopMs: number;
}

/** Throttles all that is below `parents`, of which there are none at first. Returns the seconds that they stood still. */
export async function throttle(parents: () => number[], plan: Throttling, end: AbortSignal): Promise<number> {
  const table = new ProcessTable();
  const pause = (ms: number) => sleep(ms, undefined, { signal: end }).catch(() => undefined);
  table.refresh();
  while (parents().length === 0 && !end.aborted) await pause(1);
  let [runMs, stopMs] = [0, 0];
  while (!end.aborted && runMs < plan.runMs && stopMs < plan.stopMs) {
    const continued = performance.now();
    await pause(plan.sliceMs);
    table.refresh();
    const pids = parents().flatMap((parent) => table.idsBelow(parent));
    for (const pid of pids) signalProcess(pid, 'SIGSTOP');
    const stopped = performance.now();
    // On a busy machine a slice lasts longer than was asked.
    await pause(Math.min(plan.pauses * (stopped - continued), plan.stopMs / 4));
    for (const pid of pids) signalProcess(pid, 'SIGCONT');
    runMs += stopped - continued;
    if (pids.length > 0) stopMs += performance.now() - stopped;
  }
  return stopMs / 1000;
}
