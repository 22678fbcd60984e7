// Reads the CPU time of other processes. pgokit has three sources, because none works everywhere that it is needed:
//   /proc           for processes that are still running. Linux only, and in steps of 10 ms.
//   `times`         for a compiler that a shell has run. It needs no helper and no extra process, on any POSIX system.
//   runtime/meter.c for timed runs, which need microseconds, peak memory and daemons too. It needs Linux and a compiler.
import { groupBy } from '../base/collections.js';
import { processIds, processStatus, readProcessFile } from './proc.js';

export interface ProcessUsage {
  pid: number;
  cpuSeconds: number;
  /** The CPU time of its children that have ended. */
  childrenCpuSeconds: number;
  peakBytes: number;
}

/** The unit of times in /proc, on every architecture that Node runs on. */
const TICKS_A_SECOND = 100;

export class ProcessTable {
  private parents = new Map<number, number>();
  private children = new Map<number, number[]>();

  /** Reads only the processes that are new, since this runs many times a second. */
  refresh(): void {
    const pids = processIds();
    const living = new Set(pids);
    const parentOf = (pid: number) => {
      const known = this.parents.get(pid);
      // A process whose parent has ended has been reparented.
      return known === 0 || (known !== undefined && living.has(known)) ? known : processStatus(pid).parent;
    };
    this.parents = new Map(pids.map((pid) => [pid, parentOf(pid)]));
    this.children = groupBy(pids, (pid) => this.parents.get(pid) ?? 0);
  }

  idsBelow(parent: number): number[] {
    return (this.children.get(parent) ?? []).flatMap((pid) => [pid, ...this.idsBelow(pid)]);
  }

  below(parent: number): ProcessUsage[] {
    return this.idsBelow(parent).map((pid) => this.usageOf(pid));
  }

  usageOf(pid: number): ProcessUsage {
    const { cpuTime, childrenCpuTime } = processStatus(pid);
    // Some sandboxes give only the current size, and not the peak.
    const kilobytes = Number(/^Vm(?:HWM|RSS):\s*(\d+)/m.exec(readProcessFile(pid, 'status'))?.[1] ?? 0);
    return {
      pid,
      cpuSeconds: cpuTime / TICKS_A_SECOND,
      childrenCpuSeconds: childrenCpuTime / TICKS_A_SECOND,
      peakBytes: kilobytes * 1024,
    };
  }
}

/** The CPU time of a shell's children, from the output of `times`. */
export function childrenCpuSeconds(times: string): number {
  const [, , user = 0, system = 0] = [...times.matchAll(/(\d+)m([\d.,]+)s/g)].map(
    ([, minutes = '', seconds = '']) => Number(minutes) * 60 + Number(seconds.replace(',', '.')),
  );
  return user + system;
}
