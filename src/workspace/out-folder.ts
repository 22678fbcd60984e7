// The folder that `--out` names. It is the user's, and may hold other files. A hidden list has the checksum of each file
// that pgokit delivered, and only a file that still has that checksum is ever replaced or removed.
import fs from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { orUndefined, succeeds } from '../base/attempts.js';
import { Failure } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { readLink, systemPath } from '../system/file-names.js';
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
import { claimDestination } from './destination.js';

const LIST = '.pgokit-delivery.json';
/** Files arrive here first, so that a full disk cannot leave half of a delivery. */
const INCOMING = '.pgokit-incoming';

/** Several projects may deliver to one folder, and each removes only its own files. */
const listSchema = z.object({
  delivered: z.array(z.object({ project: z.string(), name: z.string(), content: z.string() })),
});

type DeliveryRecord = z.infer<typeof listSchema>['delivered'][number];

const contentOf = (file: string) =>
  isSymlink(file) ? `link to ${readLink(file)}` : isFile(file) ? fileSha256(file) : undefined;
const exists = (file: string) => succeeds(() => fs.lstatSync(systemPath(file)));

export class OutFolder {
  private readonly listFile: string;

  /** Fails if the folder cannot be written. */
  constructor(
    readonly folder: string,
    private readonly project: string,
  ) {
    const isOwn = (_text: string, file: string) => listSchema.safeParse(tryReadJson(file)).success;
    this.listFile = claimDestination(path.join(folder, LIST), { what: 'a list of delivered files', isOwn });
  }

  /** Adds a file to this project's earlier delivery, unless its name is taken. False if there is no such delivery. */
  addNotice(name: string, text: string): boolean {
    const [records, file] = [this.intactRecords(), path.join(this.folder, name)];
    if (!records.some(({ project }) => project === this.project)) return false;
    if (exists(file)) return true;
    writeWhole(file, text);
    this.record([...records, { project: this.project, name, content: fileSha256(file) }]);
    return true;
  }

  /** Fails if a file of one of these names would replace something that pgokit did not deliver. */
  requireRoom(names: readonly string[], records = this.intactRecords()): void {
    const own = new Set(records.map(({ name }) => name));
    const obstacleTo = (name: string): string[] => {
      const file = path.join(this.folder, name);
      if (exists(file)) return own.has(name) ? [] : [name];
      const parent = path.dirname(name);
      return parent === '.' || orUndefined(() => statOf(path.dirname(file)))?.isDirectory()
        ? []
        : obstacleTo(parent);
    };
    const obstacles = names.flatMap(obstacleTo);
    if (obstacles.length === 0) return;
    throw new Failure(
      'bad-destination',
      `Cannot deliver to ${this.folder}: it holds ${listSome(obstacles)}, which pgokit did not deliver, or which has changed since.`,
      'Name another folder with --out, or move those files away.',
    );
  }

  /** Moves the files of `staged` here, in the place of this project's earlier delivery. */
  receive(staged: string): void {
    const { folder, project } = this;
    const arriving = [...walk(staged)].map((file) => ({
      project,
      name: path.relative(staged, file),
      content: contentOf(file) ?? '',
    }));
    const names = new Set(arriving.map(({ name }) => name));
    const earlier = this.intactRecords();
    this.requireRoom([...names], earlier);
    const incoming = path.join(makeFolder(folder), INCOMING);
    try {
      remove(incoming);
      // A rename fails between file systems.
      if (!succeeds(() => fs.renameSync(staged, incoming)))
        fs.cpSync(staged, incoming, { recursive: true, verbatimSymlinks: true });
      // A kill from here on leaves a mix of old and new files, so the list must have both.
      this.record([...earlier, ...arriving]);
      const isKept = (record: DeliveryRecord) => record.project !== project && !names.has(record.name);
      for (const { name } of earlier.filter((record) => !isKept(record))) remove(path.join(folder, name));
      for (const name of names) {
        makeFolder(path.dirname(path.join(folder, name)));
        move(path.join(incoming, name), path.join(folder, name));
      }
      this.record([...earlier.filter(isKept), ...arriving]);
    } finally {
      remove(incoming);
    }
  }

  /** The list may have come with a checkout, so a name that leads out of the folder proves nothing. */
  private intactRecords(): DeliveryRecord[] {
    const listed = listSchema.safeParse(tryReadJson(this.listFile)).data?.delivered ?? [];
    return listed.filter(({ name, content }) => {
      const file = path.join(this.folder, name);
      return (
        exists(file) && isInside(this.folder, realPath(path.dirname(file))) && contentOf(file) === content
      );
    });
  }

  private record(delivered: readonly DeliveryRecord[]): void {
    writeJson(this.listFile, { delivered });
  }
}
