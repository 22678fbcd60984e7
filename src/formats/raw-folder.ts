// The folder that instrumented programs write to, and the signals that runtime/save-counts.c looks for there.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileHolds, isFile, listFolder, makeFolder, remove } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { isRunning } from '../system/survivors.js';

const FLUSH_TIME_LIMIT_MS = 20_000;
/** What a process says on stderr if it cannot even leave a marker. */
const COMPLAINT = 'pgokit: this process may not write files';

export class RawFolder {
  constructor(readonly path: string) {}

  files(): string[] {
    return listFolder(this.path).map((name) => path.join(this.path, name));
  }

  /** What programs need to write here, and workloads to copy counts here. The file tells a program that it is at home. */
  environment(): Environment {
    fs.writeFileSync(`${this.path}.home`, '');
    return { PGOKIT_COUNTS: this.path };
  }

  clear(): void {
    this.files().forEach(remove);
  }

  /** libgcov makes files that only their owner can add to, and root's server may go on as another user. */
  shareCounterFiles(files: readonly string[]): void {
    if (process.getuid?.() !== 0) return;
    for (const file of files) {
      makeFolder(path.dirname(file));
      fs.writeFileSync(file, '');
      fs.chmodSync(file, 0o666);
    }
  }

  /** Programs that start from now on can be asked to save. */
  startWatching(): void {
    fs.writeFileSync(path.join(this.path, 'watch'), '');
  }

  /** Watched programs save as they go, for a workload that kills them outright. */
  keepFlushing(): void {
    for (const name of ['repeat', 'flush']) fs.writeFileSync(path.join(this.path, name), '');
  }

  /** These programs write no counts if they start from now on, and nor do the libraries that they load. */
  leaveOut(programs: readonly string[]): void {
    for (const program of programs)
      fs.writeFileSync(path.join(this.path, `uncounted-${fs.statSync(program, { bigint: true }).ino}`), '');
  }

  /** The names of the files of instrumented processes that have started, and not yet saved their counts. */
  unsavedMarkers(): string[] {
    return listFolder(this.path).filter((name) => name.startsWith('pending-'));
  }

  /** The ids of those processes. */
  unsavedProcesses(): number[] {
    return this.unsavedMarkers().flatMap((name) => Number(/^pending-(\d+)/.exec(name)?.[1]) || []);
  }

  /** Whether some process of a workload that has ended kept counts that it did not save. `logs` have its output. */
  hasLostCounts(logs: readonly string[]): boolean {
    return (
      this.unsavedProcesses().length > 0 || logs.some((log) => isFile(log) && fileHolds(log, [COMPLAINT]))
    );
  }

  /** Has every watched program save its counts now, and only once: a second save could be cut off by the kill that follows. */
  async flush(): Promise<void> {
    fs.writeFileSync(path.join(this.path, 'flush'), '');
    const deadline = performance.now() + FLUSH_TIME_LIMIT_MS;
    while (this.unsavedProcesses().some(isRunning) && performance.now() < deadline) await sleep(10);
    remove(path.join(this.path, 'flush'));
  }
}
