import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { orUndefined } from '../base/attempts.js';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { removeTree } from '../system/bulk-files.js';
import {
  isSymlink,
  listFolder,
  makeFolder,
  tryReadJson,
  remove,
  statOf,
  writeJson,
  writeWhole,
} from '../system/files.js';
import { cacheFolder, exclusiveAddress, scratchFolder, viewOfFiles } from '../system/host.js';
import { tryLockAddress } from '../system/lock.js';
import { Pace } from '../system/pace.js';

export const STATE_FOLDER = '.pgokit';

/** What pgokit keeps for one project: `.pgokit` beside its config, and private copies in the user's cache. */
export class State {
  readonly folder: string;
  readonly id: string;

  constructor(projectFolder: string) {
    this.folder = path.join(projectFolder, STATE_FOLDER);
    this.id = shortDigest(this.folder);
  }

  /** A path in the state folder. Refuses to go through a symlink, which a hostile checkout could have put there. */
  path(...parts: string[]): string {
    for (let depth = 0; depth < parts.length; depth++)
      this.refuseLink(path.join(this.folder, ...parts.slice(0, depth)));
    return path.join(this.folder, ...parts);
  }

  /** Like `path`, for a folder that is about to be written into. */
  subfolder(...parts: string[]): string {
    return this.refuseLink(this.path(...parts));
  }

  create(): void {
    writeWhole(this.path('.gitignore'), '*\n');
  }

  /**
   * A path in the project's folder in the user's cache. Private copies are kept outside the project because tools
   * search parent folders: cargo for a workspace, git for a repository, and some builds for more sources.
   */
  privateFolder(...parts: string[]): string {
    const folder = cacheFolder('projects', this.id);
    const origin = path.join(folder, 'origin.json');
    if (!statOf(origin)) {
      fs.chmodSync(folder, 0o700);
      writeJson(path.join(folder, 'view.json'), viewOfFiles());
      writeJson(origin, this.folder);
    }
    return path.join(folder, ...parts);
  }

  /** A random string in the path of every raw folder, and therefore in every binary instrumented for this project. */
  countsMark(): string {
    const file = this.path('raw-folder.json');
    const stored = tryReadJson(file);
    const token =
      typeof stored === 'string' && /^[0-9a-f]{24}$/.test(stored) ? stored : randomBytes(12).toString('hex');
    if (token !== stored) writeJson(file, token);
    return `counts-${token}`;
  }

  /**
   * The folder where one build's instrumented programs write their counts. Its path is compiled into them, so it is
   * stable between runs and has no `%`. It is world-writable, for servers that drop their privileges.
   */
  rawFolder(slot: string): string {
    const parent = path.join(scratchFolder(), this.countsMark());
    const folder = makeFolder(path.join(parent, slot));
    fs.chmodSync(parent, 0o755);
    fs.chmodSync(folder, 0o777);
    // A fresh mtime keeps `removeAbandonedFiles` from removing it.
    fs.utimesSync(parent, new Date(), new Date());
    return folder;
  }

  async remove(signal?: AbortSignal): Promise<void> {
    if (statOf(this.folder) && !isSymlink(this.folder)) remove(path.join(scratchFolder(), this.countsMark()));
    await removePrivateFolder(this.privateFolder(), new Pace(signal));
    remove(this.folder);
  }

  private refuseLink(file: string): string {
    if (isSymlink(file)) {
      throw new Failure(
        'unsafe-folder',
        `${file} is a symbolic link, and pgokit does not write through those.`,
        'Remove it.',
      );
    }
    return file;
  }
}

/** The JSON files go last, because after an interruption a later run needs them to recognize the rest as abandoned. */
async function removePrivateFolder(folder: string, pace: Pace): Promise<void> {
  const names = isSymlink(folder) ? [] : listFolder(folder).filter((name) => !name.endsWith('.json'));
  for (const name of names) await removeTree(path.join(folder, name), pace);
  remove(folder);
}

const ABANDONED_AFTER_MS = 7 * 86_400_000;
const isIdle = (folder: string) => Date.now() - (statOf(folder)?.mtimeMs ?? 0) > ABANDONED_AFTER_MS;

const SET_ASIDE = '.abandoned';

function isAbandoned(folder: string): boolean {
  const origin = tryReadJson(path.join(folder, 'origin.json'));
  if (typeof origin !== 'string' || statOf(origin)) return false;
  // A container that shares the cache may be using a project that is not visible here.
  return tryReadJson(path.join(folder, 'view.json')) === viewOfFiles() || isIdle(folder);
}

/**
 * A project's first run has a private folder before it has a state folder, so only the project's lock tells the two
 * cases apart. A rename holds that lock for less time than a removal would.
 */
async function setAsideIfAbandoned(folder: string): Promise<void> {
  const unlock = isAbandoned(folder) && (await tryLockAddress(exclusiveAddress(path.basename(folder))));
  if (!unlock) return;
  if (isAbandoned(folder)) orUndefined(() => fs.renameSync(folder, `${folder}-${process.pid}${SET_ASIDE}`));
  unlock();
}

/** Removes the private copies of projects whose state folder is gone, and the scratch files of killed runs. */
export async function removeAbandonedFiles(signal?: AbortSignal): Promise<void> {
  const within = (folder: string) => listFolder(folder).map((name) => path.join(folder, name));
  const isSetAside = (folder: string) => folder.endsWith(SET_ASIDE);
  for (const folder of within(cacheFolder('projects')))
    if (!isSetAside(folder)) await setAsideIfAbandoned(folder);
  const scratch = within(scratchFolder()).filter(
    (folder) => /-\w+$/.test(path.basename(folder)) && isIdle(folder),
  );
  for (const folder of [...within(cacheFolder('projects')).filter(isSetAside), ...scratch]) {
    try {
      await removeTree(folder, new Pace(signal));
    } catch {
      // Unless this run was interrupted, another is removing the same folder.
      signal?.throwIfAborted();
    }
  }
}
