// GCC's profile flags, and the files that they read and write.
import path from 'node:path';
import { auxiliaryName } from '../../toolchains/gcc/auxiliary-name.js';

/** A raw format is this, and then the version in the counter files. */
export const RAW_PREFIX = 'gcov-';

export const gcovFlags = {
  generate: (folder: string) => [`-fprofile-generate=${folder}`],
  /** Reads the counter file beside the object. A path here would end up in the debug info. */
  use: ['-fprofile-use'],
  useFolder: (folder: string) => [`-fprofile-use=${folder}`],
  /** Keeps the folder of the build out of the counter file's name. */
  relativeTo: (cwd: string) => [`-fprofile-prefix-path=${cwd}`],
  /** Writes a notes file, which has each function's name and checksum. The code is the same with it. */
  notes: ['-ftest-coverage'],
  atomic: ['-fprofile-update=prefer-atomic'],
  noValues: ['-fno-profile-values'],
  tolerate: ['-fprofile-correction', '-Wno-coverage-mismatch', '-Wno-missing-profile'],
};

export const besideObject = (cwd: string, output: string, suffix: 'gcno' | 'gcda'): string =>
  path.resolve(cwd, `${auxiliaryName(output)}.${suffix}`);

/** Where a compile to `output` looks for its counters, below the folder that its flag names. */
export function counterFile(output: string): string {
  const name = auxiliaryName(output);
  if (path.isAbsolute(name)) return `${name}.gcda`;
  const mangled = name.split('/').map((part) => (part === '..' ? '^' : part));
  return `${mangled.join('#')}.gcda`;
}
