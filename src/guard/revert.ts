// Puts paths back as a journal has them. It can be interrupted and begun again.
import fs from 'node:fs';
import path from 'node:path';
import { keyOf, type JournalEntry } from './journal.js';

/** Undefined also where a folder above has become a file. */
export function entryAt(file: fs.PathLike): fs.Stats | undefined {
  try {
    return fs.lstatSync(file, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

const codeOf = (cause: unknown) => (cause as NodeJS.ErrnoException).code;

export function copyEntry(from: fs.PathLike, to: fs.PathLike): void {
  const stats = fs.lstatSync(from);
  if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from, 'buffer'), to);
  else fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
  if (process.getuid?.() === 0) fs.lchownSync(to, stats.uid, stats.gid);
  fs.lutimesSync(to, stats.atimeMs / 1000, stats.mtimeMs / 1000);
}

/** Replaces `to` in one step, also from another file system. */
export function move(from: fs.PathLike, to: Buffer): void {
  try {
    fs.renameSync(from, to);
  } catch (cause) {
    if (codeOf(cause) !== 'EXDEV') throw cause;
    const draft = Buffer.concat([to.subarray(0, to.lastIndexOf('/')), Buffer.from('/.pgokit-restoring')]);
    fs.rmSync(draft, { force: true });
    copyEntry(from, draft);
    fs.renameSync(draft, to);
    fs.unlinkSync(from);
  }
}

/** Says what the same path holds now, and keeps that in `folder` under `name`. */
export function capture(change: JournalEntry, folder: string, name: string): JournalEntry {
  const stats = entryAt(change.bytes);
  if (!stats) return { ...change, kind: 'absent', detail: '' };
  if (stats.isDirectory()) return { ...change, kind: 'folder', detail: (stats.mode & 0o7777).toString(8) };
  if (!stats.isFile() && !stats.isSymbolicLink()) return { ...change, kind: 'unsaved', detail: '' };
  try {
    fs.linkSync(change.bytes, path.join(folder, name));
  } catch {
    copyEntry(change.bytes, path.join(folder, name));
  }
  return { ...change, kind: 'saved', detail: name };
}

/** The journal's paths are free of links. Below a folder that has since become one, they name other files. */
function leadsElsewhere(file: Buffer): boolean {
  const folder = file.subarray(0, Math.max(1, file.lastIndexOf('/')));
  return fs.existsSync(folder) && !fs.realpathSync.native(folder, 'buffer').equals(folder);
}

/**
 * The guard misses a file that one process creates while another is still making its folder, and saves it when it changes
 * again. But nothing was below a path that was absent.
 */
function outsideNewFolders(changes: readonly JournalEntry[]): JournalEntry[] {
  const absent = new Set(changes.filter(({ kind }) => kind === 'absent').map(keyOf));
  const isNew = (folder: string): boolean =>
    folder !== path.dirname(folder) && (absent.has(folder) || isNew(path.dirname(folder)));
  return changes.filter((change) => change.kind === 'absent' || !isNew(path.dirname(keyOf(change))));
}

/**
 * `folder` holds the saved files. Returns the paths that could not be put back. A new folder with files of which the
 * journal knows nothing stays, unless it is private, where nobody else can have made them.
 */
export function revert(
  changes: readonly JournalEntry[],
  folder: string,
  { isPrivate = false } = {},
): string[] {
  const known = isPrivate ? outsideNewFolders(changes) : changes;
  const outerFirst = known.toSorted((a, b) => a.bytes.length - b.bytes.length);
  const innerFirst = [...outerFirst].reverse();
  const failed = new Set<string>();
  const each = (order: JournalEntry[], step: (change: JournalEntry, now: fs.Stats | undefined) => void) => {
    for (const change of order) {
      try {
        if (!leadsElsewhere(change.bytes)) step(change, entryAt(change.bytes));
      } catch {
        failed.add(change.path);
      }
    }
  };
  each(outerFirst, ({ kind, bytes }, now) => {
    if (now?.isDirectory() && !(now.mode & 0o200) && kind !== 'unsaved')
      fs.chmodSync(bytes, now.mode | 0o700);
    if (now && !now.isDirectory() && (kind === 'folder' || kind === 'absent')) fs.unlinkSync(bytes);
  });
  each(innerFirst, ({ kind, bytes }, now) => {
    if (!now?.isDirectory() || (kind !== 'absent' && kind !== 'saved')) return;
    if (isPrivate || fs.readdirSync(bytes).length === 0) fs.rmSync(bytes, { recursive: true });
  });
  each(outerFirst, ({ kind, bytes, detail }, now) => {
    if (kind === 'folder' && !now) fs.mkdirSync(bytes, { recursive: true });
    if (kind === 'saved' && entryAt(path.join(folder, detail))) move(path.join(folder, detail), bytes);
  });
  each(innerFirst, ({ kind, bytes, detail }, now) => {
    const mode = parseInt(detail, 8);
    if (kind === 'folder' && now && (now.mode & 0o7777) !== mode) fs.chmodSync(bytes, mode);
  });
  return [...failed];
}
