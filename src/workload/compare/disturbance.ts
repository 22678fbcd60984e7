// Experiments on the baseline, which change how it runs and leave its code alone.
import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeFolder } from '../../system/files.js';
import { processIds, processStatus, readProcessFile } from '../../system/proc.js';
import { signalProcess } from '../../system/survivors.js';

const SLOWED_MARK = 'PGOKIT_SLOWED';
const [RUNNING_MS, STOPPED_MS] = [4, 12];
/** So that a time in whole seconds moves too. */
const LONG_STOP_MS = 1100;
/** When the long stops come, in usual run times. A command that sleeps is over before the second. */
const RESTS = [1 / 3, 2];
/** How much longer a slowed run takes, at most. */
export const slowedSeconds = (seconds: number): number =>
  (seconds * (RUNNING_MS + STOPPED_MS)) / RUNNING_MS + (RESTS.length * LONG_STOP_MS) / 1000;

/**
 * Keeps stopping and continuing the commands that `run` starts with the given variables. Linux only.
 * `seconds` is how long they usually take.
 */
export async function slowed<T>(
  seconds: number,
  run: (env: Record<string, string>) => Promise<T>,
): Promise<T> {
  const mark = randomUUID();
  const done = new AbortController();
  const [groups, strangers] = [new Set<number>(), new Set(processIds())];
  function signalAll(signal: NodeJS.Signals): void {
    for (const group of groups) if (!signalProcess(-group, signal)) groups.delete(group);
  }
  async function stutter(): Promise<void> {
    let [started, rests] = [Infinity, 0];
    while (!done.signal.aborted) {
      // Each command is a child of this process, and leads a process group.
      for (const pid of processIds().filter((each) => !strangers.has(each))) {
        if (processStatus(pid).parent !== process.pid) strangers.add(pid);
        else if (readProcessFile(pid, 'environ').includes(`${SLOWED_MARK}=${mark}\0`)) groups.add(pid);
      }
      if (groups.size > 0) started = Math.min(started, performance.now());
      const isRest =
        performance.now() - started >= (RESTS[rests] ?? Infinity) * seconds * 1000 + rests * LONG_STOP_MS;
      if (isRest) rests++;
      signalAll('SIGSTOP');
      await sleep(isRest ? LONG_STOP_MS : STOPPED_MS);
      signalAll('SIGCONT');
      await sleep(RUNNING_MS);
    }
  }
  const stuttering = stutter();
  try {
    return await run({ [SLOWED_MARK]: mark });
  } finally {
    done.abort();
    await stuttering;
  }
}

/** With a seventh of the file, enough to move a size that is rounded to two digits or to the blocks of a tar file. */
export const LEAST_PADDING = 24_001;

/**
 * While `run` runs, each of these programs and libraries has other bytes at its end, where no loader looks, and so
 * another size, checksum and date. The originals wait in `aside`, on the same file system.
 */
export async function padded<T>(files: readonly string[], aside: string, run: () => Promise<T>): Promise<T> {
  const moved: [string, string][] = [];
  // In the order of their dates, so that make finds nothing out of date among them.
  const oldestFirst = files
    .map((file) => ({ file, stats: fs.statSync(file) }))
    .sort((a, b) => a.stats.mtimeMs - b.stats.mtimeMs);
  try {
    for (const { file, stats } of oldestFirst) {
      const original = path.join(makeFolder(aside), String(moved.length));
      fs.renameSync(file, original);
      moved.push([original, file]);
      fs.copyFileSync(original, file, fs.constants.COPYFILE_FICLONE);
      fs.chmodSync(file, stats.mode | 0o200);
      fs.appendFileSync(file, randomBytes(Math.ceil(stats.size / 7) + LEAST_PADDING));
    }
    return await run();
  } finally {
    for (const [original, file] of moved) fs.renameSync(original, file);
  }
}
