// Finds tools on PATH.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { isProgram, listFolder, realPath, searchFolders } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { programName } from '../system/platform.js';

export const CACHE_NAMES = /^(ccache|sccache|distcc|icecc)$/;

export const isCacheName = (name: string): boolean => CACHE_NAMES.test(programName(name));

/** CMake looks for these beside the compiler before it searches PATH. */
export const FOUND_BESIDE_COMPILER =
  /(^|-)(ar|ranlib|nm|strip|objcopy|objdump|readelf|addr2line|dlltool|lib|mt|rc)(-\d+)?$/;

/** These tools read a compile command, and locate headers from the compiler's path without running the compiler. */
export const readsCompileCommands = (name: string): boolean =>
  /(^|-)clang-(scan-deps|tidy)(-\d+)?$/.test(programName(name));

export const withoutVersion = (name: string): string => name.replace(/-\d+$/, '');

/** Names such as `clang` and `clang-22` that are on PATH, newest first. */
export function installedVersions(tool: string, env: Environment): string[] {
  const versionIn = (name: string) => Number(name.slice(tool.length + 1));
  const names = searchFolders(env.PATH).flatMap(listFolder);
  return unique(names.filter((name) => withoutVersion(name) === tool)).sort(
    (a, b) => versionIn(b) - versionIn(a),
  );
}

/** Finds a program on PATH, skipping the symlinks that ccache and distcc install under the compilers' names. */
export function findReal(name: string, env: Environment): string | undefined {
  const files = searchFolders(env.PATH).map((folder) => path.resolve(folder, name));
  return files.find((file) => isProgram(file) && !isCacheName(realPath(file)));
}
