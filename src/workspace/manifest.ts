// What a private copy holds. It is kept in memory, so that no copy has to be walked to make another.
import type fs from 'node:fs';
import { storedBytes } from '../system/bulk-files.js';
import { fileVersion } from '../system/file-version.js';

export interface FileItem {
  type: 'file';
  /** Where it was found. */
  from: string;
  size: number;
  /** Less than `size` if it has holes. */
  stored: number;
  mode: number;
  mtimeMs: number;
  /** The `fileVersion` of the original. */
  version: number;
  /** It may be a build's product, so the copy dates it back and the build makes it again. */
  outdated: boolean;
  /** The date that it gets in that case. */
  backdatedMs?: number;
  /** It is part of a Python environment, whose files name their own folder. */
  installed: boolean;
}

export interface FolderItem {
  type: 'folder';
  mode: number;
  entries: Map<string, Item>;
}

export type Item = FileItem | FolderItem | { type: 'link'; target: string };

/** pgokit has to be able to fill a folder, and to empty it. */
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

/** `name` has slashes. Links on the way are not followed. */
export function itemAt(top: FolderItem, name: string): Item | undefined {
  let item: Item | undefined = top;
  for (const part of name.split('/'))
    if (part !== '') item = item?.type === 'folder' ? item.entries.get(part) : undefined;
  return item;
}

/** Makes the folders that are missing on the way. */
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
