// Adds what a copy needs besides the project's own files: git repositories, the workspace that it is a member of, and
// settings from the root's parent folders.
import fs from 'node:fs';
import path from 'node:path';
import { isFile, isInside, makeFolder, realPath, walk } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { Pace } from '../system/pace.js';
import { isWindows, withSlashes } from '../system/platform.js';
import type { EnclosingWorkspace } from './enclosing.js';
import { borrowRepository, findRepository, type Repository } from './git.js';
import { folderAt, newFile, newFolder, type FolderItem } from './manifest.js';
import type { Survey } from './survey.js';

/** cargo and rustup also read these from the folders above a project. */
const INHERITED_SETTINGS = ['.cargo/config.toml', '.cargo/config', 'rust-toolchain.toml', 'rust-toolchain'];

interface SurroundInput {
  root: string;
  survey: Survey;
  /** Its survey lacks the root. */
  around?: EnclosingWorkspace & { survey: Survey };
  /** The repository that contains the root. */
  repository: Repository | undefined;
  env: Environment;
}

/** Stages those files in `folder`. Returns the whole manifest, the root's path in it, and the repositories used. */
export async function surround(
  { root, survey, around, repository, env }: SurroundInput,
  folder: string,
  pace: Pace,
): Promise<{ top: FolderItem; rootName: string; repositories: Repository[] }> {
  const outer = around?.folder ?? root;
  const highest = repository && isInside(repository.top, outer) ? repository.top : outer;
  const inCopy = (original: string) =>
    path.join(folder, path.basename(highest) || 'root', path.relative(highest, original));
  const copy = makeFolder(inCopy(root));
  if (repository) {
    const prefix = highest === repository.top ? path.relative(highest, outer) : '';
    await borrowRepository(repository, inCopy(repository.top), prefix, env);
    // The usual `target/` in .gitignore does not match a symlink, and `/target` not the member's folder.
    if (around?.isCargo)
      fs.appendFileSync(
        path.join(makeFolder(path.join(inCopy(repository.top), '.git/info')), 'exclude'),
        '\ntarget\n',
      );
  }
  const repositories = repository ? [repository] : [];
  for (const name of survey.repositories.filter((name) => name !== '')) {
    const nested = await findRepository(path.join(root, name), env);
    if (nested?.top === realPath(path.join(root, name))) {
      await borrowRepository(nested, path.join(copy, name), '', env);
      repositories.push(nested);
    }
    await pace.rest();
  }
  inheritSettings(outer, path.dirname(inCopy(outer)), env);

  const top = newFolder();
  const inManifest = (subfolder: string) => folderAt(top, withSlashes(path.relative(folder, subfolder)));
  if (around) {
    const { entries } = around.survey.root;
    inManifest(path.dirname(inCopy(outer))).entries.set(path.basename(inCopy(outer)), around.survey.root);
    // The member's `target` stands in for the workspace's, so that commands find a program by either path.
    if (around.isCargo && !isWindows)
      entries.set('target', { type: 'link', target: path.relative(outer, path.join(root, 'target')) });
  }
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
