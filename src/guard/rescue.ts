// The folder for files that an undo must not destroy and cannot leave in place. pgokit never removes it.
import fs from 'node:fs';
import path from 'node:path';
import { readLink } from '../system/file-names.js';
import { copyEntry, entryAt, isBelowSymlink, moveOver } from '../system/file-state.js';
import { fileSha256, makeFolder } from '../system/files.js';

/** Equal for two files, or two symlinks, with the same content. */
export const contentOf = (file: string): string =>
  entryAt(file)?.isSymbolicLink() ? `-> ${readLink(file)}` : fileSha256(file);

export class Rescue {
  /** Made when the first file needs it. */
  folder: string | undefined;
  /** Where each file is, by its old path and its content. */
  private readonly kept = new Map<string, string>();

  constructor(private readonly parent: string) {}

  /** Keeps `source`, which is or was at `file`, under that same path in the folder. Returns where. */
  keep(file: string, source: string, how: 'copy' | 'move'): string {
    const key = `${file}\0${contentOf(source)}`;
    const known = this.kept.get(key);
    if (known !== undefined) return known;
    const day = new Date().toISOString().slice(0, 10);
    const folder = (this.folder ??= fs.mkdtempSync(path.join(makeFolder(this.parent), `${day}-`)));
    // Several versions of one path, or of a path that was both a file and a folder, go into numbered folders.
    for (let number = 1; ; number++) {
      const place = path.join(folder, String(number), file);
      if (entryAt(place) || isBelowFile(place)) continue;
      makeFolder(path.dirname(place));
      (how === 'copy' ? copyEntry : moveOver)(source, place);
      this.kept.set(key, place);
      return place;
    }
  }
}

function isBelowFile(file: string): boolean {
  const stats = entryAt(path.dirname(file));
  return isBelowSymlink(file) || (stats ? !stats.isDirectory() : isBelowFile(path.dirname(file)));
}
