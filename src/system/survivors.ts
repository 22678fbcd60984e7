// Finds and signals the processes that a command has left running.
import { succeeds } from '../base/attempts.js';
import { isLinux } from './platform.js';
import { processIds, processStatus, readProcessFile } from './proc.js';

export const signalProcess = (pid: number, signal: NodeJS.Signals | 0): boolean =>
  succeeds(() => process.kill(pid, signal));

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

/** Compile servers and Wine's services are shared between workloads, and are never killed. */
export const SHARED_SERVICE =
  /^(sccache|wineserver[0-9]*|(services|winedevice|plugplay|svchost|rpcss|explorer)\.exe)$/;

/** The running processes that are in `group` or have `mark` in their environment. A negative id is a whole group. */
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

/** Reads /proc/PID/environ, with retries: it is empty during `exec`, which a new daemon is likely to be in. */
function environmentOf(pid: number): string {
  // The `exec` may finish between the two reads, so one negative answer is not enough.
  for (let waitedMs = 0, denials = 0; waitedMs < EXEC_PATIENCE_MS && denials < 4;) {
    const environment = readProcessFile(pid, 'environ');
    if (environment !== '') return environment;
    if (!processStatus(pid).isInExec) denials++;
    else {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
      waitedMs++;
    }
  }
  return '';
}
