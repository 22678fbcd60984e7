import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { systemPath } from '../system/file-names.js';
import {
  fileSha256,
  isSymlink,
  makeFolder,
  readNote,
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

const EARLIER_RUN_NOTICE = 'FROM-AN-EARLIER-RUN.txt';

export const describeArtifact = (root: string, name: string): Artifact => {
  const file = path.join(root, name);
  return { path: name, size: fs.statSync(systemPath(file)).size, sha256: fileSha256(file) };
};

/** `.pgokit/out`, which holds either a whole verified delivery or nothing. */
export class Delivery {
  readonly folder: string;
  /** While this exists, `folder` is unfinished. */
  private readonly previous: string;

  constructor(private readonly state: State) {
    this.folder = state.subfolder('out');
    this.previous = state.subfolder('out.previous');
  }

  /** Undoes a delivery that was cut short, and marks what is there as not of this run. Says whether anything is. */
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
    return statOf(this.folder) ? readNote(this.state.privateFolder('tree-in-use.json')) : undefined;
  }

  /** `finish` runs with the files in their final place, since installers write that path into what they install. */
  async replace(
    root: string,
    artifacts: readonly Artifact[],
    finish: () => Promise<string | undefined>,
  ): Promise<void> {
    if (statOf(this.folder)) fs.renameSync(this.folder, this.previous);
    else makeFolder(this.previous);
    try {
      makeFolder(this.folder);
      const names = new Set(artifacts.map((artifact) => artifact.path));
      for (const artifact of artifacts) this.copy(root, artifact, names);
      writeJson(this.state.privateFolder('tree-in-use.json'), (await finish()) ?? null);
    } catch (cause) {
      this.rollBack();
      throw cause;
    }
    const discarded = this.state.subfolder('out.discarded');
    remove(discarded);
    fs.renameSync(this.previous, discarded);
    remove(discarded);
  }

  private copy(root: string, artifact: Artifact, delivered: ReadonlySet<string>): void {
    const [from, to] = [path.join(root, artifact.path), path.join(this.folder, artifact.path)];
    makeFolder(path.dirname(to));
    const target = isSymlink(from) ? fs.readlinkSync(from) : undefined;
    if (target !== undefined && delivered.has(path.join(path.dirname(artifact.path), target))) {
      fs.symlinkSync(target, to);
      return;
    }
    fs.copyFileSync(systemPath(from), systemPath(to));
    if (fileSha256(to) !== artifact.sha256) {
      throw new Failure(
        'artifact-changed',
        `${artifact.path} changed after it was verified.`,
        'Keep workloads from rewriting artifacts.',
      );
    }
  }

  private rollBack(): void {
    if (!statOf(this.previous)) return;
    remove(this.folder);
    if (fs.readdirSync(this.previous).length > 0) fs.renameSync(this.previous, this.folder);
    else remove(this.previous);
  }
}
