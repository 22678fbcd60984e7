// What a linked program would load, for the amendments that have to know of every file in the process.
import path from 'node:path';
import { linkageOf, type Linkage } from '../../binary/linkage.js';
import { librariesOf } from '../../binary/loader.js';
import { STATIC_LIBC } from '../../formats/runtime/linking.js';
import type { Environment } from '../../system/host.js';
import type { Job } from '../../toolchains/family.js';

export const NO_GLIBC = 'its C library is not glibc';

/** An added object needs its libraries named again, because rustc puts these words after its own. */
export const glibcFor = ({ step }: Job): string[] =>
  step.staticLibc
    ? ['-Bstatic', '-lm', ...STATIC_LIBC]
    : ['--push-state', '--as-needed', '-lm', '-ldl', '-lpthread', '-lc', '--pop-state'];

/** Each library's path by its name. The path is undefined if it would not be found. */
export const loadedBy = (program: string, env: Environment): Map<string, string | undefined> =>
  librariesOf(program, { cwd: path.dirname(program), libraryPath: env.LD_LIBRARY_PATH });

/** A program, and then each library that it loads and that can be found. */
const withLibraries = (program: string, env: Environment): Linkage[] =>
  [program, ...loadedBy(program, env).values()].flatMap((file) =>
    file === undefined ? [] : linkageOf(file),
  );

export const callsAny = (program: string, env: Environment, names: readonly string[]): boolean =>
  withLibraries(program, env).some(({ imports }) => names.some((name) => imports.has(name)));
