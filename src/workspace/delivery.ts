import fs from 'node:fs';
import path from 'node:path';
import { succeeds } from '../base/attempts.js';
import { Failure } from '../base/diagnostic.js';
import { readLink, systemPath } from '../system/file-names.js';
import {
  fileSha256,
  isSymlink,
  makeFolder,
  move,
  tryReadJson,
  remove,
  statOf,
  writeJson,
  writeWhole,
} from '../system/files.js';
import type { State } from './state.js';

export interface Artifact {
  path: string;
  size: number;
  sha256: string;
}

/** `file` is the source, `name` its path in the delivery, and `sha256` its checksum when it was verified. */
export interface DeliveredFile {
  file: string;
  name: string;
  sha256?: string;
}

const EARLIER_RUN_NOTICE = 'FROM-AN-EARLIER-RUN.txt';

export const describeArtifact = ({ file, name, sha256 = fileSha256(file) }: DeliveredFile): Artifact => ({
  path: name,
  size: fs.statSync(systemPath(file)).size,
  sha256,
});

/** Not every file system has hard links. */
const tryToLink = (from: string, to: string) => succeeds(() => fs.linkSync(systemPath(from), systemPath(to)));

/** Manages `.pgokit/out`, which always ends up with one complete delivery or none, even after a kill. */
export class Delivery {
  readonly folder: string;
  /** While this exists, `folder` is unfinished. */
  private readonly previous: string;

  constructor(private readonly state: State) {
    this.folder = state.subfolder('out');
    this.previous = state.subfolder('out.previous');
  }

  /** Rolls back an interrupted delivery, and marks existing files as from an earlier run. False if there are none. */
  markAsEarlier(): boolean {
    this.rollBack();
    if (!statOf(this.folder)) return false;
    const notice =
      'These files are from an earlier run. The latest run has delivered nothing: see ../result.json.\n';
    writeWhole(path.join(this.folder, EARLIER_RUN_NOTICE), notice);
    return true;
  }

  /** The private copy that delivered files load libraries from, if there is one. */
  treeInUse(): unknown {
    return statOf(this.folder) ? tryReadJson(this.state.privateFolder('tree-in-use.json')) : undefined;
  }

  /** `finish` runs with the files in their final place, since installers write that path into what they install. */
  async replace(files: readonly DeliveredFile[], finish: () => Promise<string | undefined>): Promise<void> {
    if (statOf(this.folder)) move(this.folder, this.previous);
    else makeFolder(this.previous);
    try {
      makeFolder(this.folder);
      const names = new Set(files.map(({ name }) => name));
      const copies = new Map<string, string>();
      for (const file of files) this.copy(file, names, copies);
      writeJson(this.state.privateFolder('tree-in-use.json'), (await finish()) ?? null);
    } catch (cause) {
      this.rollBack();
      throw cause;
    }
    const discarded = this.state.subfolder('out.discarded');
    remove(discarded);
    move(this.previous, discarded);
    remove(discarded);
  }

  /** Preserves hard links, since git gives one program 140 names. `copies` maps an original's inode to its copy. */
  private copy(
    { file: from, name, sha256 }: DeliveredFile,
    delivered: ReadonlySet<string>,
    copies: Map<string, string>,
  ): void {
    const to = path.join(this.folder, name);
    makeFolder(path.dirname(to));
    const target = isSymlink(from) ? readLink(from) : undefined;
    if (target !== undefined && delivered.has(path.join(path.dirname(name), target))) {
      fs.symlinkSync(systemPath(target), systemPath(to));
      return;
    }
    const { dev, ino, nlink } = fs.statSync(systemPath(from), { bigint: true });
    const linkTarget = nlink > 1 ? copies.get(`${dev} ${ino}`) : undefined;
    if (linkTarget === undefined || !tryToLink(linkTarget, to))
      fs.copyFileSync(systemPath(from), systemPath(to));
    copies.set(`${dev} ${ino}`, to);
    if (sha256 !== undefined && fileSha256(to) !== sha256) {
      throw new Failure(
        'artifact-changed',
        `${name} changed after it was verified.`,
        'Keep workloads from rewriting artifacts.',
      );
    }
  }

  private rollBack(): void {
    if (!statOf(this.previous)) return;
    remove(this.folder);
    if (fs.readdirSync(this.previous).length > 0) move(this.previous, this.folder);
    else remove(this.previous);
  }
}
