// The folders in which runs keep their journals and backups, and the undo for a run that was killed. The watchdog
// starts that at once. If it was killed too, the next command that builds in a copy does it.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Diagnostic, Report } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { listFolder, makeFolder, tryReadJson, remove, statOf, writeJson } from '../system/files.js';
import { cacheFolder, viewOfFiles } from '../system/host.js';
import { tryLock } from '../system/lock.js';
import type { State } from '../workspace/state.js';
import { BuiltCode } from './built-code.js';
import { describeOutcome } from './install-outcome.js';
import { Installs } from './installs.js';

const PATIENCE_MS = 10_000;

/** Not in the project's private folder, which `pgokit clean` removes. Backups may be anyone's private files. */
function runsFolder(): string {
  const folder = cacheFolder('runs');
  fs.chmodSync(folder, 0o700);
  return folder;
}

/** The name says which files the run saw, and which project it was for. runtime/guard/changes.c reads the first. */
export const newRunFolder = (state: State): string =>
  fs.mkdtempSync(path.join(runsFolder(), `${shortDigest(viewOfFiles())}-${state.id}-`));

export const tracesIn = (run: string): string => path.join(run, 'traces');

/** `caches` is given for a new run. */
export function openInstalls(
  run: string,
  caches?: readonly string[],
): { installs: Installs; built: BuiltCode } {
  const settings = path.join(run, 'caches.json');
  if (caches) writeJson(settings, caches);
  const killedMs = caches ? undefined : lastSignOfLife(run);
  const built = new BuiltCode(run, caches ?? (tryReadJson(settings) as string[] | undefined) ?? []);
  const rescued = path.join(run, '..', '..', 'rescued');
  return { installs: new Installs(run, built, rescued, killedMs), built };
}

/** A supervisor touches its trace's journal several times a second. */
function lastSignOfLife(run: string): number {
  const traces = listFolder(tracesIn(run)).map((name) => path.join(tracesIn(run), name));
  const files = [...traces, path.join(run, 'installs')].map((folder) => path.join(folder, 'journal'));
  return Math.max(0, ...files.map((file) => statOf(file)?.mtimeMs ?? 0));
}

/** Undoes the last install, and removes the run's folder unless that still has a backup which is needed. */
export async function finishRun(run: string, installs: Installs): Promise<Diagnostic[]> {
  await installs.undo();
  const { outcome } = installs;
  if (![...outcome.failed.values()].some(({ isBackupInRun }) => isBackupInRun)) {
    // Half a run must never be taken up, and another run may be trying this folder's lock just now.
    const finished = path.join(makeFolder(path.join(run, '..', '..', 'finished-runs')), path.basename(run));
    fs.renameSync(run, finished);
    fs.rmSync(finished, { recursive: true, maxRetries: 5 });
  }
  return describeOutcome(outcome);
}

/** Leaves its diagnostics in a file for the project's next run. False if the run is alive, or is being recovered. */
export async function recoverRun(run: string): Promise<boolean> {
  const unlock = await tryLock(run);
  if (!unlock) return !statOf(run);
  try {
    const diagnostics = statOf(run) ? await finishRun(run, openInstalls(run).installs) : [];
    if (diagnostics.length > 0) writeJson(`${run}.json`, diagnostics);
    return true;
  } finally {
    unlock();
  }
}

/** The caller holds the project's lock, so none of that project's runs is alive. */
export async function recoverRuns(state: State, report: Report): Promise<void> {
  const folder = runsFolder();
  const isOwn = (name: string) => name.split('-')[1] === state.id;
  const deadline = performance.now() + PATIENCE_MS;
  for (const name of listFolder(folder).filter((each) => !each.endsWith('.json'))) {
    const run = path.join(folder, name);
    // Another project's run may be starting, or be in a container whose paths mean other files.
    const isAbandoned = name.startsWith(shortDigest(viewOfFiles())) && statOf(path.join(run, 'started'));
    if (isOwn(name)) while (!(await recoverRun(run)) && performance.now() < deadline) await sleep(20);
    else if (isAbandoned) await recoverRun(run);
  }
  for (const name of listFolder(folder).filter((each) => isOwn(each) && each.endsWith('.json'))) {
    for (const diagnostic of (tryReadJson(path.join(folder, name)) ?? []) as Diagnostic[])
      report({ ...diagnostic, message: `An earlier run was killed. ${diagnostic.message}` });
    remove(path.join(folder, name));
  }
}
