// What running processes have used so far. Only Linux says, and elsewhere there are no processes to be seen.
import fs from 'node:fs';
import { groupBy } from '../base/collections.js';

export interface Usage {
  pid: number;
  cpuSeconds: number;
  peakBytes: number;
}

/** The unit of times in /proc, on every architecture that Node runs on. */
const TICKS_A_SECOND = 100;

function read(pid: number, name: string): string {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

/** The fields that follow the program's name, which may itself hold spaces. */
function statusFields(pid: number): number[] {
  const stat = read(pid, 'stat');
  return stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .map(Number);
}

export class ProcessTable {
  private parents = new Map<number, number>();
  private children = new Map<number, number[]>();

  /** Reads only the processes that are new, since this runs many times a second. */
  refresh(): void {
    const pids = process.platform === 'linux' ? fs.readdirSync('/proc').map(Number).filter(Boolean) : [];
    this.parents = new Map(pids.map((pid) => [pid, this.parents.get(pid) ?? statusFields(pid)[1] ?? 0]));
    this.children = groupBy(pids, (pid) => this.parents.get(pid) ?? 0);
  }

  below(parent: number): Usage[] {
    return (this.children.get(parent) ?? []).flatMap((pid) => {
      const [user = 0, system = 0] = statusFields(pid).slice(11);
      // Some sandboxes give the present size only.
      const kilobytes = Number(/^Vm(?:HWM|RSS):\s*(\d+)/m.exec(read(pid, 'status'))?.[1] ?? 0);
      return [
        { pid, cpuSeconds: (user + system) / TICKS_A_SECOND, peakBytes: kilobytes * 1024 },
        ...this.below(pid),
      ];
    });
  }
}
