// How much of what a link leads to, outside the project, may be copied into the cache.
import os from 'node:os';
import path from 'node:path';
import { escapeRegExp } from '../base/wording.js';
import type { Config } from '../config/schema.js';
import { storedBytes } from '../system/bulk-files.js';
import { linkStatOf, readFolder } from '../system/file-names.js';
import { isInside, realPath } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { Pace } from '../system/pace.js';

/** Links into these stay links. A link to anywhere else is copied, so that no build can write through it. */
const SYSTEM_FOLDERS = /^\/(usr|bin|sbin|lib\w*|etc|dev|proc|sys|nix)(\/|$)/;

export const isSystemPath = (target: string, root: string): boolean =>
  SYSTEM_FOLDERS.test(target) && !target.startsWith('/dev/shm/') && !SYSTEM_FOLDERS.test(root);

export const holdsKeys = (base: string): boolean =>
  /^\.(ssh|gnupg|aws|azure|kube|password-store|netrc|git-credentials)$/.test(base);

export const isAmongKeys = (file: string): boolean => file.split(path.sep).some(holdsKeys);

export const homeFolder = (env: Environment): string => realPath(env.HOME ?? os.homedir());

/** The user's home, a folder above it, or what looks like the home of someone else. Programs keep tokens in `.config`. */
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

/** The project's commands, with the folders and variables of its workloads. */
export function commandsOf({ build, clean, test, package: pack, train, bench }: Config): string[] {
  const textsIn = (value: unknown): unknown[] =>
    typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [value];
  const workloads = [...train, ...bench].map((workload) => ({ ...workload, name: undefined }));
  return textsIn([build, clean, test, pack, workloads]).filter((text) => typeof text === 'string');
}

/** The paths through a link that commands spell out, up to the first wildcard: `data/a` for `./app data/a/*.txt`. */
export function pathsNamedThrough(link: string, commands: readonly string[]): string[] {
  const start = `(?<=^|[^\\w.-]|\\s-[A-Z])${escapeRegExp(path.posix.basename(link))}`;
  const end = String.raw`(?=$|[/\\\s"'\`;:,|&<>()])`;
  const spelling = new RegExp(String.raw`${start}((?:[/\\][^/\\\s"'\`;:,|&<>()*?[{$%]+${end})*)${end}`, 'g');
  return commands
    .flatMap((command) => [...command.matchAll(spelling)])
    .map(([, below = '']) => path.posix.join(link, below.replaceAll('\\', '/')))
    .filter((name) => isInside(link, name));
}
