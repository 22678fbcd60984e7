// The folder that instrumented programs write counts to, and the control files that runtime/save-counts.c reads there.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileHolds, isFile, listFolder, makeFolder, remove } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { isRunning } from '../system/survivors.js';

const FLUSH_TIME_LIMIT_MS = 20_000;
/** What a process prints on stderr if it cannot even create its `pending-` marker. */
const COMPLAINT = 'pgokit: this process may not write files';

export class RawFolder {
  constructor(readonly path: string) {}

  files(): string[] {
    return listFolder(this.path).map((name) => path.join(this.path, name));
  }

  /** The environment for workloads, which may also copy counts here. The `.home` file tells a program that it runs locally. */
  environment(): Environment {
    fs.writeFileSync(`${this.path}.home`, '');
    return { PGOKIT_COUNTS: this.path };
  }

  clear(): void {
    this.files().forEach(remove);
  }

  /** libgcov creates files that only their owner can write, but a server started as root may switch to another user. */
  shareCounterFiles(files: readonly string[]): void {
    if (process.getuid?.() !== 0) return;
    for (const file of files) {
      makeFolder(path.dirname(file));
      fs.writeFileSync(file, '');
      fs.chmodSync(file, 0o666);
    }
  }

  /** Programs that start from now on can be asked to save their counts. */
  startWatching(): void {
    fs.writeFileSync(path.join(this.path, 'watch'), '');
  }

  /** Makes watched programs save periodically, for a workload that ends them with SIGKILL. */
  keepFlushing(): void {
    for (const name of ['repeat', 'flush']) fs.writeFileSync(path.join(this.path, name), '');
  }

  /** From now on these executables write no counts, and neither do the shared libraries that they load. */
  leaveOut(programs: readonly string[]): void {
    for (const program of programs)
      fs.writeFileSync(path.join(this.path, `uncounted-${fs.statSync(program, { bigint: true }).ino}`), '');
  }

  /** The marker files of instrumented processes that have started and not yet saved their counts. */
  unsavedMarkers(): string[] {
    return listFolder(this.path).filter((name) => name.startsWith('pending-'));
  }

  /** The pids of those processes. */
  unsavedProcesses(): number[] {
    return this.unsavedMarkers().flatMap((name) => Number(/^pending-(\d+)/.exec(name)?.[1]) || []);
  }

  /** For messages: each program's name, or a pid if the marker has no name. */
  unsavedNames(): string[] {
    return this.unsavedMarkers().map(
      (name) => /^pending-\d+-\w+-(.+)-c$/.exec(name)?.[1] ?? `pid ${name.split('-')[1] ?? ''}`,
    );
  }

  /** Whether a process of a finished workload failed to save its counts. `logs` contain the workload's output. */
  hasLostCounts(logs: readonly string[]): boolean {
    return (
      this.unsavedProcesses().length > 0 || logs.some((log) => isFile(log) && fileHolds(log, [COMPLAINT]))
    );
  }

  /** Has every watched program save its counts now, and only once: the kill that follows could truncate a second save. */
  async flush(): Promise<void> {
    fs.writeFileSync(path.join(this.path, 'flush'), '');
    const deadline = performance.now() + FLUSH_TIME_LIMIT_MS;
    while (this.unsavedProcesses().some(isRunning) && performance.now() < deadline) await sleep(10);
    remove(path.join(this.path, 'flush'));
  }
}
