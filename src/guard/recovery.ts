// Undoes the installs of a run that was killed. The janitor does so at once, or else the next run.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isFile, listFolder, readNote, remove } from '../system/files.js';
import { isRunning } from '../system/survivors.js';
import type { State } from '../workspace/state.js';
import { BuiltCode, savesCounts } from './built-code.js';
import { Installs } from './installs.js';
import { journalIn, readJournal } from './journal.js';
import { entryAt } from './revert.js';

export const buildsIn = (run: string): string => path.join(run, 'builds');
export const tracesIn = (build: string): string => path.join(build, 'traces');
export const copyNoteIn = (build: string): string => path.join(build, 'copy.json');

const within = (folder: string) => listFolder(folder).map((name) => path.join(folder, name));
/** A supervisor touches its journal several times within this. */
const HEARTBEAT_MS = 1000;
const PATIENCE_MS = 10_000;

/** Whoever renames the run's folder first does the work. */
export function recoverRun(run: string): void {
  const claimed = `${run}.${process.pid}`;
  try {
    fs.renameSync(run, claimed);
  } catch {
    return;
  }
  const built = new BuiltCode(claimed);
  for (const build of within(buildsIn(claimed)).reverse()) {
    const [installs, copy] = [new Installs(build), readNote(copyNoteIn(build))];
    const traces = within(tracesIn(build)).filter((folder) => isFile(journalIn(folder)));
    const signsOfLife = [...within(build), ...traces.map(journalIn)].map((file) => fs.statSync(file).mtimeMs);
    const ended = Math.max(...signsOfLife) + HEARTBEAT_MS;
    if (typeof copy === 'string')
      for (const folder of traces)
        installs.addFrom({ folder, entries: readJournal(folder), copy, wasKilled: true }, built);
    // Days may have passed, in which the user has installed a build of their own.
    installs.undo(({ path: file, bytes }) => {
      const now = entryAt(bytes);
      return now !== undefined && !now.isDirectory() && now.ctimeMs > ended && !savesCounts(file);
    });
  }
  remove(claimed);
}

/** The caller holds the project's lock, so none of its runs is under way. Returns the folder that they go in. */
export async function recoverRuns(state: State): Promise<string> {
  const folder = state.privateFolder('guard');
  const isBeingRecovered = (name: string) =>
    /\.\d+$/.test(name) && isRunning(Number(path.extname(name).slice(1)));
  const deadline = performance.now() + PATIENCE_MS;
  for (let round = 0; round < 2; round++) {
    while (listFolder(folder).some(isBeingRecovered) && performance.now() < deadline) await sleep(20);
    within(folder).forEach(recoverRun);
  }
  return folder;
}
