// The list of files in a private copy. It is kept in memory, so that making a copy needs no walk of the project.
import type fs from 'node:fs';
import { storedBytes } from '../system/bulk-files.js';
import { fileVersion } from '../system/file-version.js';

export interface FileItem {
  type: 'file';
  /** The path of the original. */
  from: string;
  size: number;
  /** Bytes on disk: less than `size` for a sparse file. */
  stored: number;
  mode: number;
  mtimeMs: number;
  /** The `fileVersion` of the original. */
  version: number;
  /** It may be build output, so its mtime in the copy is set back, which makes the build regenerate it. */
  outdated: boolean;
  /** The mtime in the copy, if `outdated`. */
  backdatedMs?: number;
  /** It is part of a Python environment, whose files contain their own absolute path. */
  installed: boolean;
  /** Where its content starts in the pack. Undefined for a file that is copied from its original. */
  packOffset?: number;
  /** For an unpacked file: all later copies must agree with the first, which either got its bytes or found it gone. */
  firstCopy?: 'copied' | 'gone';
}

export interface FolderItem {
  type: 'folder';
  mode: number;
  entries: Map<string, Item>;
}

export type Item = FileItem | FolderItem | { type: 'link'; target: string };

/** The owner always gets full access, because pgokit must fill and empty the folder. */
export const newFolder = (mode = 0o755): FolderItem => ({
  type: 'folder',
  mode: (mode & 0o7777) | 0o700,
  entries: new Map(),
});

export const newFile = (from: string, stats: fs.Stats, outdated = false, installed = false): FileItem => ({
  type: 'file',
  from,
  size: stats.size,
  stored: storedBytes(stats),
  mode: stats.mode & 0o7777,
  mtimeMs: stats.mtimeMs,
  version: fileVersion(stats),
  outdated,
  installed,
});

/** For a file that changed before any build had seen it. */
export const updateFile = (file: FileItem, stats: fs.Stats): FileItem =>
  Object.assign(file, newFile(file.from, stats, file.outdated, file.installed));

/** Looks up a slash-separated path, without following symlinks. */
export function itemAt(top: FolderItem, name: string): Item | undefined {
  let item: Item | undefined = top;
  for (const part of name.split('/'))
    if (part !== '') item = item?.type === 'folder' ? item.entries.get(part) : undefined;
  return item;
}

/** Looks up a folder, and creates any that are missing, like `mkdir -p`. */
export function folderAt(top: FolderItem, name: string): FolderItem {
  let folder = top;
  for (const part of name.split('/').filter(Boolean)) {
    const known = folder.entries.get(part);
    const next = known?.type === 'folder' ? known : newFolder();
    folder.entries.set(part, next);
    folder = next;
  }
  return folder;
}

export function forEachItem(
  folder: FolderItem,
  visit: (item: Item, base: string, parent: FolderItem) => void,
): void {
  for (const [base, item] of folder.entries) {
    visit(item, base, folder);
    if (item.type === 'folder') forEachItem(item, visit);
  }
}
