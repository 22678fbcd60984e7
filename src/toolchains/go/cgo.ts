// The C compiles that the go command starts. Go's cache cannot see the flags that pgokit adds to them.
import path from 'node:path';
import { isFile } from '../../system/files.js';
import type { Call } from '../family.js';

const MARK = '-DPGOKIT_GO_BUILD=';

/**
 * Go hashes the whole of CC into the key of each package that has C code. With a mark in it, those are compiled
 * again in each build and are of no use to any other, while all other packages come from the user's own cache.
 */
export const markedCompiler = (compiler: string, buildId: string): string => `${compiler} ${MARK}${buildId}`;

const isFromGo = (args: readonly string[]) =>
  args.some((word) => /prefix-map=.*=\/tmp\/go-build$/.test(word));

/** Go names a package's folder with the first `-I`. */
function isOfStandardLibrary({ args, cwd }: Call): boolean {
  const folder = path.resolve(cwd, args[args.indexOf('-I') + 1] ?? '.');
  const roots = [...folder.matchAll(/[/\\]src(?=[/\\])/g)].map(({ index }) => folder.slice(0, index));
  return roots.some((root) => isFile(path.join(root, 'src/runtime/cgo/libcgo.h')));
}

/**
 * What has no mark goes into the cache under its usual key, and so must stay as it is. So must the C code of Go's
 * runtime, which runs in signal handlers and before a thread is set up.
 */
export const isUntouchable = (call: Call): boolean =>
  isFromGo(call.args) && (!call.args.some(isMark) || isOfStandardLibrary(call));

export const isMark = (word: string): boolean => word.startsWith(MARK);
