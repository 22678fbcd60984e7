// What running processes have used so far.
import { groupBy } from '../base/collections.js';
import { processIds, processStatus, readProcessFile } from './proc.js';

export interface Usage {
  pid: number;
  cpuSeconds: number;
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
    this.parents = new Map(pids.map((pid) => [pid, this.parents.get(pid) ?? processStatus(pid).parent]));
    this.children = groupBy(pids, (pid) => this.parents.get(pid) ?? 0);
  }

  below(parent: number): Usage[] {
    return (this.children.get(parent) ?? []).flatMap((pid) => {
      // Some sandboxes give the present size only.
      const kilobytes = Number(/^Vm(?:HWM|RSS):\s*(\d+)/m.exec(readProcessFile(pid, 'status'))?.[1] ?? 0);
      return [
        { pid, cpuSeconds: processStatus(pid).cpuTime / TICKS_A_SECOND, peakBytes: kilobytes * 1024 },
        ...this.below(pid),
      ];
    });
  }
}
