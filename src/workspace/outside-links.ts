// Limits what is copied when a symlink leads out of the project: no credentials, home folders or huge folders.
import os from 'node:os';
import path from 'node:path';
import { escapeRegExp } from '../base/wording.js';
import type { Config } from '../config/schema.js';
import { storedBytes } from '../system/bulk-files.js';
import { linkStatOf, readFolder } from '../system/file-names.js';
import { isInside, realPath } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { Pace } from '../system/pace.js';
import { allWords, unsafeText } from '../system/shell-line.js';

/** Symlinks into these stay symlinks. Any other target is copied, so that no build can write through the link. */
const SYSTEM_FOLDERS = /^\/(usr|bin|sbin|lib\w*|etc|dev|proc|sys|nix)(\/|$)/;

export const isSystemPath = (target: string, root: string): boolean =>
  SYSTEM_FOLDERS.test(target) && !target.startsWith('/dev/shm/') && !SYSTEM_FOLDERS.test(root);

export const holdsKeys = (base: string): boolean =>
  /^\.(ssh|gnupg|aws|azure|kube|password-store|netrc|git-credentials)$/.test(base);

export const isAmongKeys = (file: string): boolean => file.split(path.sep).some(holdsKeys);

export const homeFolder = (env: Environment): string => realPath(env.HOME ?? os.homedir());

/** The user's home, a parent of it, `~/.config` (which holds tokens), or what looks like another user's home. */
export const isHomeFolder = (folder: string, env: Environment): boolean =>
  isInside(folder, homeFolder(env)) ||
  folder === path.join(homeFolder(env), '.config') ||
  linkStatOf(path.join(folder, '.ssh')) !== undefined;

export const LARGE_FOLDER = { bytes: 1e9, files: 200_000 };

/** Stops counting at the limit. `name` is the folder's name in the project. */
export async function isLargeFolder(
  folder: string,
  name: string,
  isExcluded: (name: string) => boolean,
  pace: Pace,
): Promise<boolean> {
  let [bytes, files] = [0, 0];
  const waiting = [''];
  for (const below of waiting) {
    for (const { name: base } of readFolder(folder + below)) {
      const file = `${below}/${base}`;
      const stats = base === '.git' || isExcluded(name + file) ? undefined : linkStatOf(folder + file);
      if (!stats) continue;
      if (stats.isDirectory()) waiting.push(file);
      else bytes += storedBytes(stats);
      if (bytes > LARGE_FOLDER.bytes || ++files > LARGE_FOLDER.files) return true;
      if (pace.isDue()) await pace.rest();
    }
  }
  return false;
}

/** The project's shell lines, and the other settings of its workloads that can name a file. */
function textsOf({ build, clean, test, package: pack, train, bench }: Config) {
  const workloads = [...train, ...bench];
  const lines = workloads.flatMap(({ setup, run, serve, ready }) => [setup, run, serve, ready]);
  return {
    lines: [build, clean, test, pack, ...lines].flatMap((line) => (line ? unsafeText(line) : [])),
    settings: workloads.flatMap(({ cwd = '', env = {}, outputs = [] }) => [
      cwd,
      ...Object.values(env),
      ...outputs,
    ]),
  };
}

export const commandsOf = (config: Config): string[] => Object.values(textsOf(config)).flat();

export function wordsOf(config: Config): string[] {
  const { lines, settings } = textsOf(config);
  return [...[...lines, ...settings].flatMap(allWords), ...settings];
}

/** The paths through a symlink that words spell out, up to the first wildcard: `data/a` for `-Idata/a/*.txt`. */
export function pathsNamedThrough(link: string, words: readonly string[]): string[] {
  const start = `(?<=^|[^\\w.-]|^-[A-Z])${escapeRegExp(path.posix.basename(link))}`;
  const spelling = new RegExp(`${start}((?:/[^/:,*?[{$%]+)*)(?=$|[/:,])`, 'g');
  return words
    .flatMap((word) => [...word.replaceAll('\\', '/').matchAll(spelling)])
    .map(([, below = '']) => path.posix.join(link, below))
    .filter((name) => isInside(link, name));
}
