// Where commands cannot be followed, finds what they wrote by listing the copy before and after, and undoes it from spare copies.
import fs from 'node:fs';
import path from 'node:path';
import { NO_GUARD, type Guard, type Trace } from './trace.js';
import { emptyFolder, makeFolder, remove } from '../system/files.js';

interface Seen {
  stats: fs.Stats;
  /** A copy of the file, or the target of the link. */
  spare?: string;
}

/** The newest files, which are the build's products, get spare copies first. */
const MOST_SPARE_BYTES = 2e9;

const isSame = (a: fs.Stats, b: fs.Stats | undefined) =>
  a.mode === b?.mode &&
  (a.isDirectory() || (a.size === b.size && a.mtimeMs === b.mtimeMs && a.ino === b.ino));

export class ScanningGuard implements Guard {
  private latest = new Map<string, Seen>();
  private spares = { count: 0, bytes: 0 };

  constructor(
    private readonly root: string,
    private readonly folder: string,
  ) {
    emptyFolder(folder);
  }

  trace(): Trace {
    const before = this.survey();
    const changed = (now: Map<string, fs.Stats>) => [
      ...[...now].flatMap(([file, stats]) => (isSame(stats, before.get(file)?.stats) ? [] : file)),
      ...[...before.keys()].filter((file) => !now.has(file)),
    ];
    return {
      ...NO_GUARD.trace(),
      written: () => {
        const now = this.list();
        return changed(now).filter((file) => !(now.get(file) ?? before.get(file)?.stats)?.isDirectory());
      },
      undo: () => {
        for (const file of changed(this.list()).sort()) this.restore(file, before.get(file));
        this.latest = before;
      },
    };
  }

  private list(folder = this.root, found = new Map<string, fs.Stats>()): Map<string, fs.Stats> {
    for (const name of fs.readdirSync(folder).filter((each) => each !== '.git')) {
      const file = path.join(folder, name);
      const stats = fs.lstatSync(file, { throwIfNoEntry: false });
      if (stats) found.set(file, stats);
      if (stats?.isDirectory()) this.list(file, found);
    }
    return found;
  }

  private survey(): Map<string, Seen> {
    const newestFirst = [...this.list()].sort(([, a], [, b]) => b.mtimeMs - a.mtimeMs);
    this.latest = new Map(
      newestFirst.map(([file, stats]) => {
        const known = this.latest.get(file);
        return [
          file,
          known && isSame(stats, known.stats) ? known : { stats, spare: this.spare(file, stats) },
        ];
      }),
    );
    return this.latest;
  }

  private spare(file: string, stats: fs.Stats): string | undefined {
    if (stats.isSymbolicLink()) return fs.readlinkSync(file);
    if (!stats.isFile() || this.spares.bytes + stats.size > MOST_SPARE_BYTES) return undefined;
    this.spares.bytes += stats.size;
    const copy = path.join(this.folder, String(this.spares.count++));
    fs.copyFileSync(file, copy, fs.constants.COPYFILE_FICLONE);
    return copy;
  }

  private restore(file: string, seen: Seen | undefined): void {
    if (seen?.stats.isDirectory()) {
      if (!fs.lstatSync(file, { throwIfNoEntry: false })?.isDirectory()) remove(file);
      fs.chmodSync(makeFolder(file), seen.stats.mode);
      return;
    }
    if (seen && seen.spare === undefined) return;
    remove(file);
    if (seen?.spare === undefined) return;
    if (seen.stats.isSymbolicLink()) fs.symlinkSync(seen.spare, file);
    else fs.copyFileSync(seen.spare, file, fs.constants.COPYFILE_FICLONE);
    fs.lutimesSync(file, seen.stats.atimeMs / 1000, seen.stats.mtimeMs / 1000);
    seen.stats = fs.lstatSync(file);
  }
}
