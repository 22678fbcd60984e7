import fs from 'node:fs';
import path from 'node:path';
import { isFile, makeFolder, realPath, statOf, writeWhole } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { runAndCapture } from '../system/processes.js';

export interface Repository {
  top: string;
  gitFolder: string;
  commonFolder: string;
}

/** Unsets the variables that would point git in a copy at the original repository, as they do inside a hook. */
export const GIT_LOCATIONS = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

const git = (args: string[], cwd: string, env: Environment) =>
  runAndCapture(['git', ...args], { cwd, env: { ...env, ...GIT_LOCATIONS } });

export async function findRepository(folder: string, env: Environment): Promise<Repository | undefined> {
  const { status, stdout } = await git(
    ['rev-parse', '--show-toplevel', '--git-dir', '--git-common-dir'],
    folder,
    env,
  );
  const [top, gitFolder, commonFolder] = stdout
    .split('\n')
    .map((line) => realPath(path.resolve(folder, line)));
  return status === 0 && top && gitFolder && commonFolder ? { top, gitFolder, commonFolder } : undefined;
}

export async function lastCommitTime(folder: string, env: Environment): Promise<number | undefined> {
  return (
    Number((await git(['log', '-1', '--no-show-signature', '--format=%ct'], folder, env)).stdout) || undefined
  );
}

export async function headCommit(folder: string, env: Environment): Promise<string | undefined> {
  const { status, stdout } = await git(['rev-parse', '--verify', 'HEAD'], folder, env);
  return status === 0 ? stdout.trim() : undefined;
}

/** Undefined if the repository lacks that commit, as a shallow clone may. */
export async function commitsSince(
  commit: string,
  folder: string,
  env: Environment,
): Promise<number | undefined> {
  const { status, stdout } = await git(['rev-list', '--count', `${commit}..HEAD`, '--'], folder, env);
  return status === 0 ? Number(stdout) : undefined;
}

/**
 * Gives a copy its own repository, with the original's objects as alternates, so that `git describe` works and nothing
 * is written to the original. `prefix` is the part of the work tree that was copied.
 */
export async function borrowRepository(
  from: Repository,
  top: string,
  prefix: string,
  env: Environment,
): Promise<void> {
  const gitFolder = makeFolder(path.join(top, '.git'));
  const copy = (folder: string, names: string[]) => {
    for (const name of names.filter((name) => statOf(path.join(folder, name)))) {
      fs.cpSync(path.join(folder, name), path.join(gitFolder, name), {
        recursive: true,
        dereference: true,
        preserveTimestamps: true,
      });
    }
  };
  copy(from.commonFolder, ['config', 'refs', 'packed-refs', 'reftable', 'shallow', 'info']);
  const sharedIndexes = fs.readdirSync(from.gitFolder).filter((name) => name.startsWith('sharedindex.'));
  copy(from.gitFolder, ['HEAD', 'index', 'logs/HEAD', ...sharedIndexes]);
  writeWhole(path.join(gitFolder, 'objects/info/alternates'), `${path.join(from.commonFolder, 'objects')}\n`);
  for (const key of ['core.worktree', 'core.bare']) {
    await git(['config', '--file', path.join(gitFolder, 'config'), '--unset', key], '/', env);
  }
  if (prefix === '' || !isFile(path.join(gitFolder, 'index'))) return;
  // Files outside the root were not copied, and `git describe --dirty` would see them as deleted.
  const hideTheRest =
    'git ls-files -z -- . ":(exclude,literal)$1" | git update-index -z --skip-worktree --stdin';
  await runAndCapture(['/bin/sh', '-c', hideTheRest, 'sh', prefix], {
    cwd: top,
    env: { ...env, ...GIT_LOCATIONS },
  });
}
