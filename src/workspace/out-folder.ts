// The folder that `--out` names, for a delivery or an exported profile. It is the user's, and may hold other files. A list in
// it has the checksum of each file that pgokit wrote, and only a file that still has that checksum is ever replaced or removed.
import fs from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { succeeds } from '../base/attempts.js';
import { groupBy } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { readLink } from '../system/file-names.js';
import { entryAt } from '../system/file-state.js';
import {
  fileSha256,
  isFile,
  isInside,
  isSymlink,
  makeFolder,
  move,
  realPath,
  remove,
  statOf,
  tryReadJson,
  walk,
  writeJson,
  writeWhole,
} from '../system/files.js';
import { withSlashes } from '../system/platform.js';
import { claimDestination } from './destination.js';

/** Files arrive here first, so that a full disk cannot leave half of them. */
const INCOMING = '.pgokit-incoming';

/** The checksums that a file may have, by its owner and its name. */
const listSchema = z.record(z.string(), z.record(z.string(), z.array(z.string())));

interface ListedFile {
  owner: string;
  name: string;
  checksum: string;
}

const checksumOf = (file: string) =>
  isSymlink(file) ? `link to ${readLink(file)}` : isFile(file) ? fileSha256(file) : undefined;

export class OutFolder {
  private readonly listFile: string;

  /** Fails if the folder cannot be written. Several owners, such as projects, may share it, and each removes only its own files. */
  constructor(
    readonly folder: string,
    listName: string,
    private readonly owner: string,
  ) {
    const isOwn = (_text: string, file: string) => listSchema.safeParse(tryReadJson(file)).success;
    this.listFile = claimDestination(path.join(folder, listName), { what: 'a list of files', isOwn });
  }

  /** This owner's files that nobody has changed. */
  ownFiles(): string[] {
    return this.intactFiles().flatMap(({ owner, name }) =>
      owner === this.owner ? path.join(this.folder, name) : [],
    );
  }

  /** Adds a file to this owner's earlier ones, unless its name is taken. False if there are none. */
  addNotice(name: string, text: string): boolean {
    const [listed, file] = [this.intactFiles(), path.join(this.folder, name)];
    if (!listed.some(({ owner }) => owner === this.owner)) return false;
    if (entryAt(file)) return true;
    writeWhole(file, text);
    this.writeList([...listed, { owner: this.owner, name, checksum: fileSha256(file) }]);
    return true;
  }

  /** Fails if a file of one of these names would replace something that pgokit did not write. */
  requireRoom(names: readonly string[], listed = this.intactFiles()): void {
    const own = new Set(listed.map(({ name }) => name));
    const obstacleTo = (name: string): string[] => {
      const file = path.join(this.folder, name);
      if (entryAt(file)) return own.has(name) ? [] : [name];
      const parent = path.dirname(name);
      return parent === '.' || statOf(path.dirname(file))?.isDirectory() ? [] : obstacleTo(parent);
    };
    const obstacles = names.flatMap(obstacleTo);
    if (obstacles.length === 0) return;
    throw new Failure(
      'bad-destination',
      `Cannot write to ${this.folder}: it holds ${listSome(obstacles)}, which pgokit did not write, or which has changed since.`,
      'Name another folder with --out, or move those files away.',
    );
  }

  /** Moves the files of `staged` here, in the place of this owner's earlier ones. */
  receive(staged: string): void {
    const { folder, owner } = this;
    const arriving = [...walk(staged)].map((file) => ({
      owner,
      name: withSlashes(path.relative(staged, file)),
      checksum: checksumOf(file) ?? '',
    }));
    const names = new Set(arriving.map(({ name }) => name));
    const earlier = this.intactFiles();
    this.requireRoom([...names], earlier);
    const incoming = path.join(makeFolder(folder), INCOMING);
    try {
      remove(incoming);
      // A rename fails between file systems.
      if (!succeeds(() => fs.renameSync(staged, incoming)))
        fs.cpSync(staged, incoming, { recursive: true, verbatimSymlinks: true });
      // A kill from here on leaves a mix of old and new files, so the list must have both.
      this.writeList([...earlier, ...arriving]);
      const isKept = (file: ListedFile) => file.owner !== owner && !names.has(file.name);
      for (const { name } of earlier.filter((file) => !isKept(file))) remove(path.join(folder, name));
      for (const name of names) {
        makeFolder(path.dirname(path.join(folder, name)));
        move(path.join(incoming, name), path.join(folder, name));
      }
      this.writeList([...earlier.filter(isKept), ...arriving]);
    } finally {
      remove(incoming);
    }
  }

  /** The list may have come with a checkout, so a name that leads out of the folder proves nothing. */
  private intactFiles(): ListedFile[] {
    const list = listSchema.safeParse(tryReadJson(this.listFile)).data ?? {};
    return Object.entries(list).flatMap(([owner, files]) =>
      Object.entries(files).flatMap(([name, checksums]) => {
        const file = path.join(this.folder, name);
        if (!entryAt(file) || !isInside(this.folder, realPath(path.dirname(file)))) return [];
        const checksum = checksumOf(file);
        return checksum !== undefined && checksums.includes(checksum) ? { owner, name, checksum } : [];
      }),
    );
  }

  private writeList(files: readonly ListedFile[]): void {
    const list: z.infer<typeof listSchema> = {};
    for (const [owner, own] of groupBy(files, (file) => file.owner))
      list[owner] = Object.fromEntries(
        [...groupBy(own, ({ name }) => name)].map(([name, versions]) => [
          name,
          versions.map(({ checksum }) => checksum),
        ]),
      );
    writeJson(this.listFile, list);
  }
}
