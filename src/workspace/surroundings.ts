// Adds what a copy needs besides the project's own files: git repositories, and settings from the root's parent
// folders.
import fs from 'node:fs';
import path from 'node:path';
import { isFile, makeFolder, realPath, walk } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { Pace } from '../system/pace.js';
import { withSlashes } from '../system/platform.js';
import { borrowRepository, findRepository, type Repository } from './git.js';
import { folderAt, newFile, newFolder, type FolderItem } from './manifest.js';
import type { Survey } from './survey.js';

/** cargo and rustup also read these from the folders above a project. */
const INHERITED_SETTINGS = ['.cargo/config.toml', '.cargo/config', 'rust-toolchain.toml', 'rust-toolchain'];

interface SurroundInput {
  root: string;
  survey: Survey;
  /** The repository that contains the root. */
  repository: Repository | undefined;
  env: Environment;
}

/** Stages those files in `folder`. Returns the whole manifest, the root's path in it, and the repositories used. */
export async function surround(
  { root, survey, repository, env }: SurroundInput,
  folder: string,
  pace: Pace,
): Promise<{ top: FolderItem; rootName: string; repositories: Repository[] }> {
  const workTree = repository?.top ?? root;
  const [topName, prefix] = [path.basename(workTree) || 'root', path.relative(workTree, root)];
  const copy = makeFolder(path.join(folder, topName, prefix));
  if (repository) await borrowRepository(repository, path.join(folder, topName), prefix, env);
  const repositories = repository ? [repository] : [];
  for (const name of survey.repositories.filter((name) => name !== '')) {
    const nested = await findRepository(path.join(root, name), env);
    if (nested?.top === realPath(path.join(root, name))) {
      await borrowRepository(nested, path.join(copy, name), '', env);
      repositories.push(nested);
    }
    await pace.rest();
  }
  inheritSettings(root, path.dirname(copy), env);

  const top = newFolder();
  const inManifest = (subfolder: string) => folderAt(top, withSlashes(path.relative(folder, subfolder)));
  inManifest(path.dirname(copy)).entries.set(path.basename(copy), survey.root);
  // Keep empty folders too: git recognizes a repository by its `refs` folder.
  for (const file of walk(folder, (subfolder) => Boolean(inManifest(subfolder))))
    inManifest(path.dirname(file)).entries.set(path.basename(file), newFile(file, fs.statSync(file)));
  return { top, rootName: path.relative(folder, copy), repositories };
}

function inheritSettings(root: string, to: string, env: Environment): void {
  const isTop = (folder: string) => folder === path.dirname(folder) || folder === env.HOME;
  for (let above = path.dirname(root); !isTop(above); above = path.dirname(above)) {
    for (const name of INHERITED_SETTINGS) {
      const [from, copy] = [path.join(above, name), path.join(to, name)];
      if (!isFile(from) || isFile(copy)) continue;
      makeFolder(path.dirname(copy));
      fs.copyFileSync(from, copy);
    }
  }
}
