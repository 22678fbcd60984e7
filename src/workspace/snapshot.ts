import fs from 'node:fs';
import path from 'node:path';
import { shortDigest } from '../base/digest.js';
import type { Project } from '../config/project.js';
import { emptyFolder, fileHolds, isFile, makeFolder, realPath, walk } from '../system/files.js';
import { cacheFolder, type Environment } from '../system/host.js';
import { mayNameItsFolder } from './build-output.js';
import { borrowRepository, findRepository, lastCommitTime } from './git.js';
import type { State } from './state.js';
import { surveyProject, type Item } from './survey.js';
import { folderPattern } from './tree.js';

/** The project as it was when the run began, so that edits during the run cannot spoil the profile. */
export interface Snapshot {
  folder: string;
  /** The root's place below `folder`. The folders above it keep their names, which some builds read. */
  rootName: string;
  original: string;
  /** Changes whenever a file does. */
  digest: string;
  /** When the sources last changed, in seconds. */
  epoch: number;
  /** Build folders of the user's, which the copy lacks. */
  leftOut: string[];
}

/** Older than any source. Not zero, which make and ninja read as "missing". */
export const LONG_AGO = 86_400 * 2;

/** cargo and rustup also read these from the folders above a project. */
const INHERITED_SETTINGS = ['.cargo/config.toml', '.cargo/config', 'rust-toolchain.toml', 'rust-toolchain'];

export async function takeSnapshot(project: Project, state: State, env: Environment): Promise<Snapshot> {
  const { root, config, configFile } = project;
  const survey = surveyProject(root, config, cacheFolder());
  const repository = await findRepository(root, env);
  const top = repository?.top ?? root;
  const rootName = path.join(path.basename(top) || 'root', path.relative(top, root));
  const folder = emptyFolder(state.privateFolder('snapshot'));
  const copy = makeFolder(path.join(folder, rootName));
  for (const item of survey.items) copyItem(item, path.join(copy, item.name));

  if (repository) {
    const prefix = path.relative(top, root);
    await borrowRepository(repository, path.resolve(copy, path.relative(root, top)), prefix, env);
  }
  for (const name of survey.repositories.filter((name) => name !== '')) {
    const nested = await findRepository(path.join(root, name), env);
    if (nested?.top === realPath(path.join(root, name)))
      await borrowRepository(nested, path.join(copy, name), '', env);
  }
  inheritSettings(root, path.dirname(copy), env);

  const files = survey.items.flatMap((item) =>
    item.type === 'file' && item.from !== configFile ? item : [],
  );
  const newest = files.reduce(
    (time, { stats, outdated }) => (outdated ? time : Math.max(time, stats.mtimeMs)),
    0,
  );
  const commitTime = repository && (await lastCommitTime(root, env));
  const links = survey.items.filter(({ type }) => type === 'link');
  return {
    folder,
    rootName,
    original: root,
    digest: shortDigest(
      files.map(({ name, stats }) => [name, stats.size, stats.mtimeMs, stats.mode]),
      links,
      commitTime,
    ),
    epoch: commitTime ?? Math.floor(newest / 1000),
    leftOut: survey.leftOut,
  };
}

function copyItem(item: Item, to: string): void {
  if (item.type === 'link') fs.symlinkSync(item.target, to);
  else if (item.type === 'folder') fs.mkdirSync(to, { mode: item.stats.mode | 0o700 });
  else copyFile(item.from, to, item.outdated ? LONG_AGO : item.stats.mtimeMs / 1000);
}

function copyFile(from: string, to: string, modified: number): void {
  fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
  fs.utimesSync(to, modified, modified);
}

function inheritSettings(root: string, to: string, env: Environment): void {
  for (
    let above = path.dirname(root);
    above !== path.dirname(above) && above !== env.HOME;
    above = path.dirname(above)
  ) {
    for (const name of INHERITED_SETTINGS) {
      const [from, copy] = [path.join(above, name), path.join(to, name)];
      if (!isFile(from) || isFile(copy)) continue;
      makeFolder(path.dirname(copy));
      fs.copyFileSync(from, copy);
    }
  }
}

/** Makes `folder` a fresh copy of the snapshot, and returns the root in it. */
export function copySnapshot(snapshot: Snapshot, folder: string): string {
  const root = path.join(folder, snapshot.rootName);
  const copyOf = (file: string) => path.join(folder, path.relative(snapshot.folder, file));
  emptyFolder(folder);
  const enter = (subfolder: string) => {
    fs.mkdirSync(copyOf(subfolder), { mode: fs.statSync(subfolder).mode });
    return true;
  };
  for (const file of walk(snapshot.folder, enter)) {
    const stats = fs.lstatSync(file);
    if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(file), copyOf(file));
    else if (mayNameItsFolder(path.basename(file)) && fileHolds(file, [snapshot.original])) {
      // Left as it is, a configured makefile would build into the user's own tree.
      const bytes = (text: string) => Buffer.from(text).toString('latin1');
      const text = fs
        .readFileSync(file, 'latin1')
        .replace(folderPattern(bytes(snapshot.original)), () => bytes(root));
      fs.writeFileSync(copyOf(file), text, { encoding: 'latin1', mode: stats.mode });
      fs.utimesSync(copyOf(file), stats.mtimeMs / 1000, stats.mtimeMs / 1000);
    } else copyFile(file, copyOf(file), stats.mtimeMs / 1000);
  }
  return root;
}

/** Whether a file in a copy is still the one that came with the snapshot. */
export function cameWithSnapshot(snapshot: Snapshot, root: string, name: string): boolean {
  const stamp = (file: string) => {
    const stats = fs.lstatSync(file, { throwIfNoEntry: false });
    return stats && `${stats.size} ${Math.round(stats.mtimeMs)}`;
  };
  const original = stamp(path.join(snapshot.folder, snapshot.rootName, name));
  return original !== undefined && original === stamp(path.join(root, name));
}
