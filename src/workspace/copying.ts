// Makes a folder identical to the snapshot, like rsync: it removes extra files and writes only those that differ. Every
// copy gets the same bytes, even if the user edits the project during the run. If that is impossible, the run fails.
import fs from 'node:fs';
import path from 'node:path';
import { remember } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { copyBytes, copyContent, readFully, removeTree } from '../system/bulk-files.js';
import { linkStatOf, readFolder, readLink, systemPath } from '../system/file-names.js';
import { fileVersionAt } from '../system/file-version.js';
import { statOf } from '../system/files.js';
import type { Pace } from '../system/pace.js';
import { pairVersion, readRecord, recordedCopies, versionIfUnchanged, writeRecord } from './copy-record.js';
import { updateFile, type FileItem, type FolderItem } from './manifest.js';
import type { Relocation } from './relocation.js';

/** Everything that is needed to make a copy. */
export interface Contents {
  top: FolderItem;
  packFile: string;
  relocation: Relocation;
  /** When the survey began. */
  takenMs: number;
}

/** A file modified this recently can change again without a new mtime. FAT has the coarsest timestamps. */
const CLOCK_TICK_MS = 2000;

export const timeInCopy = (file: FileItem): number => file.backdatedMs ?? file.mtimeMs;

export class Copying {
  private readonly record: Set<number>;
  private readonly versions: number[] = [];
  private readonly otherRecords = new Map<string, Set<number>>();
  private pack = -1;

  constructor(
    private readonly contents: Contents,
    private readonly copy: string,
    /** The project's root in that copy. */
    private readonly root: string,
    private readonly pace: Pace,
  ) {
    this.record = readRecord(copy);
  }

  async run(): Promise<void> {
    this.pack = fs.openSync(this.contents.packFile, 'r');
    try {
      await this.folder(this.contents.top, this.copy);
    } finally {
      fs.closeSync(this.pack);
    }
    writeRecord(this.copy, this.versions);
  }

  private async folder({ mode, entries }: FolderItem, folder: string): Promise<void> {
    const stats = linkStatOf(folder);
    if (!stats?.isDirectory()) {
      if (stats) await removeTree(folder, this.pace);
      fs.mkdirSync(systemPath(folder));
    }
    if (stats?.mode !== (mode | fs.constants.S_IFDIR)) fs.chmodSync(systemPath(folder), mode);
    const present = new Set(stats?.isDirectory() ? readFolder(folder).map(({ name }) => name) : []);
    // Remove first: on a case-insensitive file system, an extra file may occupy the name of a wanted one.
    for (const base of present) {
      if (!entries.has(base)) await removeTree(folder + path.sep + base, this.pace);
      if (this.pace.isDue()) await this.pace.rest();
    }
    for (const [base, item] of entries) {
      if (this.pace.isDue()) await this.pace.rest();
      const to = folder + path.sep + base;
      if (item.type === 'folder') await this.folder(item, to);
      else if (present.has(base) && (item.type === 'link' ? linksTo(to, item.target) : this.keeps(item, to)))
        continue;
      else {
        if (present.has(base)) await removeTree(to, this.pace);
        if (item.type === 'link') fs.symlinkSync(systemPath(item.target), systemPath(to));
        else await this.write(item, to);
      }
    }
  }

  private keeps(file: FileItem, to: string): boolean {
    if (this.contents.relocation.applies(file)) return false;
    const version = versionIfUnchanged(this.record, file, to);
    if (version === undefined) return false;
    this.versions.push(version);
    if (file.packOffset === undefined) file.firstCopy = 'copied';
    return true;
  }

  private async write(file: FileItem, to: string): Promise<void> {
    const { relocation, takenMs } = this.contents;
    const offset = file.packOffset;
    if (offset !== undefined) await this.unpack(file, offset, to);
    else if (!(await this.fetch(file, to))) return;
    const target = systemPath(to);
    let stats = fs.lstatSync(target);
    if ((stats.mode & 0o7777) !== file.mode) {
      fs.chmodSync(target, file.mode);
      stats = fs.lstatSync(target);
    }
    const mayHaveChanged = offset !== undefined && file.mtimeMs > takenMs - CLOCK_TICK_MS;
    if (!relocation.applies(file) && !mayHaveChanged) this.versions.push(pairVersion(file, stats));
  }

  private async unpack(file: FileItem, offset: number, to: string): Promise<void> {
    const { relocation } = this.contents;
    const { size, stored, mode } = file;
    const from = { descriptor: this.pack, offset };
    const descriptor = fs.openSync(systemPath(to), 'wx', mode);
    try {
      if (relocation.applies(file)) {
        const content = readFully(from, Buffer.allocUnsafe(size), size);
        fs.writeFileSync(descriptor, relocation.rewrite(file, content, this.root));
      } else await copyBytes(from, { descriptor, offset: 0 }, { size, keepHoles: stored < size }, this.pace);
      fs.futimesSync(descriptor, timeInCopy(file) / 1000, timeInCopy(file) / 1000);
    } finally {
      fs.closeSync(descriptor);
    }
  }

  /** Copies an unpacked file from the project or another copy. False if it was removed before any build saw it. */
  private async fetch(file: FileItem, to: string): Promise<boolean> {
    if (file.firstCopy === 'gone') return false;
    if (!(await this.fetchUnchanged(file, to))) {
      if (file.firstCopy === 'copied') throw changedFailure(file);
      const stats = statOf(file.from);
      if (!stats?.isFile()) {
        file.firstCopy = 'gone';
        return false;
      }
      await copyContent(updateFile(file, stats).from, to, this.pace);
    }
    file.firstCopy = 'copied';
    fs.utimesSync(systemPath(to), timeInCopy(file) / 1000, timeInCopy(file) / 1000);
    return true;
  }

  private async fetchUnchanged(file: FileItem, to: string): Promise<boolean> {
    if (await this.copyWhile(() => fileVersionAt(file.from) === file.version, file.from, to)) return true;
    for (const other of recordedCopies(path.dirname(this.copy))) {
      const record = remember(this.otherRecords, other, () => readRecord(other));
      const inOtherCopy = other + to.slice(this.copy.length);
      const isIntact = () => versionIfUnchanged(record, file, inOtherCopy) !== undefined;
      if (await this.copyWhile(isIntact, inOtherCopy, to)) return true;
    }
    return false;
  }

  private async copyWhile(isIntact: () => boolean, from: string, to: string): Promise<boolean> {
    if (!isIntact()) return false;
    await copyContent(from, to, this.pace);
    if (isIntact()) return true;
    await removeTree(to, this.pace);
    return false;
  }
}

const linksTo = (link: string, target: string) =>
  linkStatOf(link)?.isSymbolicLink() === true && readLink(link) === target;

const changedFailure = ({ from }: FileItem) =>
  new Failure(
    'changed-during-run',
    `${from} changed during the run, and a build also changed its copy. The project is too large for pgokit to keep the original content of every file.`,
    'Run again without changing that file, or keep it out of the copy with `exclude`.',
  );
