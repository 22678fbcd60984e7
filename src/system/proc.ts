// Reads Linux's /proc. On other systems, no processes are listed.
import fs from 'node:fs';
import { orUndefined } from '../base/attempts.js';
import { isLinux } from './platform.js';

export const processIds = (): number[] =>
  isLinux ? fs.readdirSync('/proc').map(Number).filter(Boolean) : [];

/** Empty for a process that has ended. */
export const readProcessFile = (pid: number, name: string): string =>
  orUndefined(() => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';

export interface ProcessStatus {
  name: string;
  isZombie: boolean;
  isInExec: boolean;
  parent: number;
  group: number;
  /** All three in clock ticks. */
  cpuTime: number;
  /** Of the children that have ended. */
  childrenCpuTime: number;
  startTime: number;
}

export function processStatus(pid: number): ProcessStatus {
  const stat = readProcessFile(pid, 'stat');
  // The program's name may itself hold spaces and brackets.
  const nameEnd = stat.lastIndexOf(')');
  const fields = stat.slice(nameEnd + 2).split(' ');
  const field = (index: number) => Number(fields[index] ?? 0);
  return {
    name: stat.slice(stat.indexOf('(') + 1, nameEnd),
    isZombie: fields[0] === 'Z',
    // It has an address space, but `startcode` is 0. For another user's process that field is 1.
    isInExec: fields[20] !== '0' && fields[23] === '0',
    parent: field(1),
    group: field(2),
    cpuTime: field(11) + field(12),
    childrenCpuTime: field(13) + field(14),
    startTime: field(19),
  };
}

/** Equal at two moments if no thread of the process ran in between. Undefined while a thread is in state R or D. */
export function restingState(pid: number): string | undefined {
  const threads = orUndefined(() => fs.readdirSync(`/proc/${pid}/task`));
  if (!threads) return undefined;
  const states = threads.map((thread) => readProcessFile(pid, `task/${thread}/status`));
  if (states.some((state) => /^State:\s*[RD]/m.test(state))) return undefined;
  return [pid, ...states.map((state) => state.match(/ctxt_switches:.*/g))].join();
}
