// Captures what is at a path, and restores it later. Every undo in pgokit goes through here.
//
// A restore can be interrupted and run again. A file is replaced atomically, and a backup is consumed only once
// the restored file is known to have its content.
import fs from 'node:fs';
import path from 'node:path';
import { readFolder, resolveLinks, systemPath } from './file-names.js';
import { fileSha256, makeFolder, move, remove } from './files.js';

export type FileState =
  | { kind: 'absent' }
  | { kind: 'folder'; mode: number }
  /** A file or a symlink. */
  | { kind: 'saved'; backup: string }
  /** Something of which there is no backup, such as a socket. A restore leaves the path alone. */
  | { kind: 'unsaved' };

/** lstat, but undefined also where a parent has become a file or cannot be read. */
export function entryAt(file: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(systemPath(file), { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** Copies a file or a symlink with its mode and mtime, and for root its owner. Nothing may be at `to`. */
export function copyEntry(from: string, to: string): void {
  const [source, target] = [systemPath(from), systemPath(to)];
  const stats = fs.lstatSync(source);
  makeFolder(path.dirname(to));
  if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(source, 'buffer'), target);
  else fs.copyFileSync(source, target, fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL);
  const copied = fs.lstatSync(target);
  if (process.getuid?.() === 0 && (copied.uid !== stats.uid || copied.gid !== stats.gid)) {
    fs.lchownSync(target, stats.uid, stats.gid);
    // chown clears the setuid bit.
    if (stats.isFile()) fs.chmodSync(target, stats.mode);
  }
  fs.lutimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
}

/** A file or a symlink is copied to `backup`. With `links`, for one that is about to be replaced, a hard link will do. */
export function captureState(file: string, backup: string, { links = false } = {}): FileState {
  const stats = entryAt(file);
  if (!stats) return { kind: 'absent' };
  if (stats.isDirectory()) return { kind: 'folder', mode: stats.mode & 0o7777 };
  if (!stats.isFile() && !stats.isSymbolicLink()) return { kind: 'unsaved' };
  if (!links || !tryLink(file, backup)) copyEntry(file, backup);
  return { kind: 'saved', backup };
}

function tryLink(file: string, link: string): boolean {
  try {
    makeFolder(path.dirname(link));
    fs.linkSync(systemPath(file), systemPath(link));
    return true;
  } catch {
    return false;
  }
}

export interface RestoreOptions {
  /** Moves each backup into place, and takes one that is missing as already restored. By default they are copied. */
  consumesBackups?: boolean;
  /** Removes a folder that should not exist with all that it holds. By default only an empty one is removed. */
  removesTrees?: boolean;
}

/** Gives each path its state. The paths must be free of symlinks. Returns the errors of those that failed. */
export function restoreStates(
  states: ReadonlyMap<string, FileState>,
  { consumesBackups = false, removesTrees = false }: RestoreOptions = {},
): Map<string, Error> {
  const outerFirst = [...states].sort(([a], [b]) => a.length - b.length);
  const innerFirst = outerFirst.toReversed();
  const failures = new Map<string, Error>();
  function forEach(order: typeof outerFirst, step: (file: string, state: FileState) => void): void {
    for (const [file, state] of order) {
      try {
        if (state.kind !== 'unsaved') step(file, state);
      } catch (cause) {
        failures.set(file, cause as Error);
      }
    }
  }
  const present = (file: string) => (isBelowSymlink(file) ? undefined : entryAt(file));

  forEach(outerFirst, (file, { kind }) => {
    const now = present(file);
    if (now?.isDirectory() && !(now.mode & 0o200)) fs.chmodSync(systemPath(file), now.mode | 0o700);
    if (now && !now.isDirectory() && kind !== 'saved') fs.unlinkSync(systemPath(file));
  });
  forEach(innerFirst, (file, { kind }) => {
    if (kind === 'folder' || !present(file)?.isDirectory()) return;
    if (removesTrees) remove(file);
    else if (readFolder(file).length === 0) fs.rmdirSync(systemPath(file));
  });
  forEach(outerFirst, (file, state) => {
    if (state.kind === 'absent' || (state.kind === 'saved' && consumesBackups && !entryAt(state.backup)))
      return;
    if (isBelowSymlink(file)) throw new Error('a folder above it has become a symlink');
    makeFolder(state.kind === 'saved' ? path.dirname(file) : file);
    if (state.kind === 'saved') (consumesBackups ? moveOver : copyOver)(state.backup, file);
  });
  forEach(innerFirst, (file, state) => {
    if (state.kind === 'folder' && ((present(file)?.mode ?? state.mode) & 0o7777) !== state.mode)
      fs.chmodSync(systemPath(file), state.mode);
  });
  return failures;
}

/** Such a path now names another file than the one that was captured. */
export function isBelowSymlink(file: string): boolean {
  const folder = path.dirname(file);
  if (folder === file) return false;
  return fs.existsSync(systemPath(folder)) ? resolveLinks(folder) !== folder : isBelowSymlink(folder);
}

/** `check` may refuse the copy before it takes the place of `to`. */
function copyOver(from: string, to: string, check?: (copy: string) => void): void {
  const copy = path.join(path.dirname(to), '.pgokit-restoring');
  remove(copy);
  try {
    copyEntry(from, copy);
    check?.(copy);
    move(copy, to);
  } finally {
    remove(copy);
  }
}

/** Renames a file or a symlink. Across file systems, `from` is removed only after its copy was synced and compared. */
export function moveOver(from: string, to: string): void {
  try {
    move(from, to);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'EXDEV') throw cause;
    copyOver(from, to, (copy) => {
      if (!entryAt(copy)?.isFile()) return;
      const descriptor = fs.openSync(systemPath(copy), 'r');
      try {
        fs.fsyncSync(descriptor);
      } finally {
        fs.closeSync(descriptor);
      }
      if (fileSha256(copy) !== fileSha256(from)) throw new Error('its copy differs from the original');
    });
  }
  // rename does nothing if both names are hard links to one file.
  fs.rmSync(systemPath(from), { force: true });
}
