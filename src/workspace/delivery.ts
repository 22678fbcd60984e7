import fs from 'node:fs';
import path from 'node:path';
import { succeeds } from '../base/attempts.js';
import { Failure } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { readLink, systemPath } from '../system/file-names.js';
import {
  fileHolds,
  fileSha256,
  isFile,
  isInside,
  isSymlink,
  makeFolder,
  move,
  tryReadJson,
  remove,
  statOf,
  walk,
  writeJson,
  writeWhole,
} from '../system/files.js';
import { OutFolder } from './out-folder.js';
import type { State } from './state.js';

export interface Artifact {
  path: string;
  size: number;
  sha256: string;
  /** The target, if it is delivered as a symlink. `size` is then 0, and `sha256` is the target's. */
  link?: string;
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

/**
 * Manages `.pgokit/out`, which always ends up with one complete delivery or none, even after a kill. A delivery for another
 * folder is put together in the state folder too, so that `package` never works among the user's files.
 */
export class Delivery {
  /** Where the delivery is put together. */
  readonly folder: string;
  readonly out: OutFolder | undefined;
  /** While this exists, `folder` is unfinished. */
  private readonly previous: string;

  /** `out` is a real path. */
  constructor(
    private readonly state: State,
    out?: string,
  ) {
    const isUsual = out === undefined || out === state.subfolder('out');
    if (!isUsual && isInside(state.folder, out))
      throw new Failure(
        'bad-destination',
        `Cannot deliver to ${out}: pgokit keeps its own files there.`,
        'Name a folder outside .pgokit.',
      );
    this.out = isUsual ? undefined : new OutFolder(out, '.pgokit-delivery.json', state.id);
    this.folder = state.subfolder(isUsual ? 'out' : 'staged');
    this.previous = state.subfolder(isUsual ? 'out.previous' : 'staged.previous');
  }

  /** Rolls back an interrupted delivery, and marks existing files as from an earlier run. False if there are none. */
  markAsEarlier(): boolean {
    this.rollBack();
    const notice =
      'These files are from an earlier run. The latest run has delivered nothing: see .pgokit/result.json.\n';
    if (this.out) return this.out.addNotice(EARLIER_RUN_NOTICE, notice);
    if (!statOf(this.folder)) return false;
    writeWhole(path.join(this.folder, EARLIER_RUN_NOTICE), notice);
    return true;
  }

  /** The files of the last delivery to `.pgokit/out`, and of that to `out`. */
  earlierFiles(): string[] {
    const usual = this.state.subfolder('out');
    return [...(statOf(usual) ? walk(usual) : []), ...(this.out?.ownFiles() ?? [])];
  }

  /** The private copy that delivered files load libraries from, if there is one. */
  treeInUse(): unknown {
    return this.out || statOf(this.folder)
      ? tryReadJson(this.state.privateFolder('tree-in-use.json'))
      : undefined;
  }

  /** Describes a file as it lies in the delivery, where a symlink may have become a copy of its target. */
  describe({ name, sha256 }: Omit<DeliveredFile, 'file'>): Artifact {
    const file = path.join(this.folder, name);
    const artifact = describeArtifact({ file, name, sha256 });
    return isSymlink(file) ? { ...artifact, size: 0, link: readLink(file) } : artifact;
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
      const treeInUse = await finish();
      if (this.out) this.handOver(this.out);
      writeJson(this.state.privateFolder('tree-in-use.json'), treeInUse ?? null);
    } catch (cause) {
      this.rollBack();
      throw cause;
    }
    const discarded = this.state.subfolder('out.discarded');
    remove(discarded);
    move(this.previous, discarded);
    remove(discarded);
  }

  private handOver(out: OutFolder): void {
    const { folder } = this;
    const isTied = (file: string) =>
      isSymlink(file) ? readLink(file).startsWith(folder) : isFile(file) && fileHolds(file, [folder]);
    const tied = [...walk(folder)].filter(isTied).map((file) => path.relative(folder, file));
    if (tied.length > 0)
      throw new Failure(
        'package-failed',
        `\`package\` wrote the path of PGOKIT_OUT into ${listSome(tied)}, and with --out that folder is only temporary.`,
        'Install with DESTDIR=$PGOKIT_OUT and a prefix of your own, or leave --out out.',
      );
    out.receive(folder);
    remove(folder);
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
