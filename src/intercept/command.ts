// Finds the real compiler in a command, past shims, caches and other launchers.
import path from 'node:path';
import { isProgram, realPath } from '../system/files.js';
import { hasFolder, programName, programSpellings } from '../system/platform.js';
import { FAMILIES, isToolName } from '../toolchains/families.js';
import { isCacheName } from '../toolchains/installed.js';
import type { Shims } from './shims.js';

export interface Command {
  /** The words before the compiler's own arguments: launchers, the compiler and its selector. */
  head: string[];
  args: string[];
  /** Undefined if the command runs no compiler, as with `ccache --show-stats`. */
  compiler?: string;
  selector: string[];
  /** The compiler caches and distributed compilers in `head`, such as ccache and distcc. */
  caches: string[];
}

const LONGEST_HEAD = 8;

/** `folders` is the command's PATH without the shim folders. */
export function resolveCommand(
  given: readonly string[],
  cwd: string,
  folders: readonly string[],
  shims: Shims,
): Command {
  const candidates = (word: string) =>
    (hasFolder(word) ? [path.resolve(cwd, word)] : folders.map((folder) => path.resolve(cwd, folder, word)))
      .flatMap(programSpellings)
      .filter(isProgram);
  /** ccache and distcc install symlinks to themselves under the compilers' names. */
  const cacheBehind = (file: string | undefined) => {
    const name = file === undefined ? '' : programName(realPath(file));
    return isCacheName(name) ? name : undefined;
  };

  const head: string[] = [];
  const caches: string[] = [];
  let chosen: { compiler: string; headLength: number; argsStart: number } | undefined;
  let afterOptions = false;
  for (const [index, word] of given.slice(0, LONGEST_HEAD).entries()) {
    const [program] = shims.unwrap(word);
    if (program === undefined) continue;
    head.push(program);
    const name = programName(program);
    afterOptions ||= word.startsWith('-');
    const file = afterOptions && !path.isAbsolute(program) ? undefined : candidates(program)[0];
    const cache = isCacheName(name) ? name : cacheBehind(file);
    if (cache && !afterOptions) caches.push(cache);
    // Stop at a compiler that is not installed: its arguments may look like another compiler, as in `zig cc`.
    if (file === undefined && isToolName(name) && !afterOptions) break;
    if (file === undefined || isCacheName(name)) continue;
    const compiler = cache ? candidates(name).find((other) => !cacheBehind(other)) : file;
    const found =
      compiler === undefined ? undefined : { compiler, headLength: head.length, argsStart: index + 1 };
    // A program with an unknown name is taken for the compiler, unless a known name follows it.
    if (isToolName(name)) {
      chosen = found;
      break;
    }
    if (!afterOptions) chosen ??= found;
  }
  if (!chosen)
    return {
      head: given.slice(0, 1).flatMap((word) => shims.unwrap(word)),
      args: given.slice(1),
      selector: [],
      caches,
    };
  const rest = given.slice(chosen.argsStart);
  const selector = rest.slice(0, 1).filter((word) => FAMILIES.some((family) => family.selector?.test(word)));
  return {
    head: [...head.slice(0, chosen.headLength), ...selector],
    args: rest.slice(selector.length),
    compiler: chosen.compiler,
    selector,
    caches,
  };
}
