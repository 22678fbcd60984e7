// Slows processes down by sending them SIGSTOP and SIGCONT in turn. That works on static programs too, and no program
// can ignore it.
import { setTimeout as sleep } from 'node:timers/promises';
import { signalProcess } from './survivors.js';

export interface Throttling {
  /** The processes run for a slice, and are then stopped for `pauses` times as long. */
  sliceMs: number;
  pauses: number;
  /** Throttling ends once they have run, or been stopped, for this long in all. By default it does not end. */
  runMs?: number;
  stopMs?: number;
  /** Single long stops, each at a time since the start that does not count the long stops before it. */
  longStops?: readonly { atMs: number; forMs: number }[];
}

/**
 * Throttles from the first moment that there are `targets` until `end`. A negative id stands for a process group.
 * Returns the seconds for which they were stopped.
 */
export async function throttle(targets: () => number[], plan: Throttling, end: AbortSignal): Promise<number> {
  const { runMs: runLimit = Infinity, stopMs: stopLimit = Infinity } = plan;
  const longStops = [...(plan.longStops ?? [])];
  const pause = (ms: number) => sleep(ms, undefined, { signal: end }).catch(() => undefined);
  while (targets().length === 0 && !end.aborted) await pause(1);
  let [origin, runMs, stopMs] = [performance.now(), 0, 0];
  while (!end.aborted && runMs < runLimit && stopMs < stopLimit) {
    const continued = performance.now();
    await pause(plan.sliceMs);
    const pids = targets();
    for (const pid of pids) signalProcess(pid, 'SIGSTOP');
    const stopped = performance.now();
    const long = stopped - origin >= (longStops[0]?.atMs ?? Infinity) ? longStops.shift() : undefined;
    origin += long?.forMs ?? 0;
    // On a busy machine a slice lasts longer than was asked for.
    await pause(long?.forMs ?? Math.min(plan.pauses * (stopped - continued), stopLimit / 4));
    for (const pid of pids) signalProcess(pid, 'SIGCONT');
    runMs += stopped - continued;
    if (pids.length > 0) stopMs += performance.now() - stopped;
  }
  return stopMs / 1000;
}
