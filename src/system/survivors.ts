// Which processes are still running, and how to reach them.
import { isLinux } from './platform.js';
import { processIds, processStatus, readProcessFile } from './proc.js';

export function signalProcess(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
  } catch (cause) {
    // Another user's process refuses the signal, but is there.
    if ((cause as NodeJS.ErrnoException).code !== 'EPERM') return false;
  }
  return !isLinux || !processStatus(pid).isZombie;
}

/** Set in the environment of each command, so that a workload's daemons can be found after they leave its group. */
export const FAMILY_MARK = 'PGOKIT_WORKLOAD';

/** Compile servers and Wine's own services belong to no one workload. */
export const SHARED_SERVICE =
  /^(sccache|wineserver[0-9]*|(services|winedevice|plugplay|svchost|rpcss|explorer)\.exe)$/;

/**
 * What is left running of a process group, and of the processes that carry `mark`.
 * A negative id stands for the whole group.
 */
export function survivors(group: number, mark?: string): number[] {
  const groupLives = signalProcess(-group, 0);
  if (!isLinux) return groupLives ? [-group] : [];
  if (!groupLives && mark === undefined) return [];
  const { startTime } = processStatus(process.pid);
  return processIds().filter((pid) => {
    const status = processStatus(pid);
    // A container with no init keeps its zombies for ever.
    if (status.isZombie || SHARED_SERVICE.test(status.name)) return false;
    if (status.group === group) return true;
    if (mark === undefined || status.startTime < startTime) return false;
    return readProcessFile(pid, 'environ').includes(`${FAMILY_MARK}=${mark}\0`);
  });
}
