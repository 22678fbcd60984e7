// Handles the C compiles that the go command starts. Go's build cache cannot see the flags that pgokit adds to them.
import path from 'node:path';
import { isFile } from '../../system/files.js';
import type { Call } from '../family.js';

const MARK = '-DPGOKIT_GO_BUILD=';

/**
 * Go hashes all of CC into the cache key of each package with C code. A marker in CC makes Go recompile those packages
 * in each build and keeps other builds from reusing them, while all other packages come from the user's cache.
 */
export const markedCompiler = (compiler: string, buildId: string): string => `${compiler} ${MARK}${buildId}`;

const isFromGo = (args: readonly string[]) =>
  args.some((word) => /prefix-map=.*=\/tmp\/go-build$/.test(word));

/** Go passes a package's folder as the first `-I`. */
function isOfStandardLibrary({ args, cwd }: Call): boolean {
  const folder = path.resolve(cwd, args[args.indexOf('-I') + 1] ?? '.');
  const roots = [...folder.matchAll(/[/\\]src(?=[/\\])/g)].map(({ index }) => folder.slice(0, index));
  return roots.some((root) => isFile(path.join(root, 'src/runtime/cgo/libcgo.h')));
}

/**
 * A compile without the marker is cached under its usual key, so it must not change. Nor must the C code of Go's
 * runtime, which runs in signal handlers and before a thread is set up.
 */
export const mustRunUnchanged = (call: Call): boolean =>
  isFromGo(call.args) && (!call.args.some(isMark) || isOfStandardLibrary(call));

export const isMark = (word: string): boolean => word.startsWith(MARK);
