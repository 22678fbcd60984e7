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
  const isSurvivor = (pid: number) => {
    const status = processStatus(pid);
    // A container with no init keeps its zombies for ever.
    if (status.isZombie || SHARED_SERVICE.test(status.name)) return false;
    if (status.group === group) return true;
    if (mark === undefined || status.startTime < startTime) return false;
    return environmentOf(pid).includes(`${FAMILY_MARK}=${mark}\0`);
  };
  const listed = new Set(processIds());
  const found = [...listed].filter(isSurvivor);
  // A daemon starts with a fork and an exit, both of which may have come after the listing.
  return [...found, ...processIds().filter((pid) => !listed.has(pid) && isSurvivor(pid))];
}

const EXEC_PATIENCE_MS = 200;

/** In the middle of `exec` a process seems to have no environment, and a daemon that has just been started is there. */
function environmentOf(pid: number): string {
  // An `exec` may end between the two questions, so one answer is not enough.
  for (let waitedMs = 0, denials = 0; waitedMs < EXEC_PATIENCE_MS && denials < 4;) {
    const environment = readProcessFile(pid, 'environ');
    if (environment !== '') return environment;
    if (!isLoading(pid)) denials++;
    else {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
      waitedMs++;
    }
  }
  return '';
}

/** It has memory, but no code in that yet. For another user's process the kernel gives 1 as the code's start. */
function isLoading(pid: number): boolean {
  const stat = readProcessFile(pid, 'stat');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [memorySize, codeStart] = [fields[20], fields[23]];
  return memorySize !== '0' && codeStart === '0';
}
