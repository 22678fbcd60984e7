// GCC's profile flags, and the files that they read and write.
import path from 'node:path';

/** A raw format is this, and then the version in the counter files. */
export const RAW_PREFIX = 'gcov-';

export const gcovFlags = {
  generate: (folder: string) => [`-fprofile-generate=${folder}`],
  /** Reads the counter file of the compile's auxiliary name. A path here would end up in the debug info. */
  use: ['-fprofile-use'],
  useFolder: (folder: string) => [`-fprofile-use=${folder}`],
  /** Keeps the folder of the build out of the counter file's name. */
  relativeTo: (cwd: string) => [`-fprofile-prefix-path=${cwd}`],
  /** Writes the notes file that gcov needs. It changes the code, so only a build that counts lines gets it. */
  notes: ['-ftest-coverage'],
  dump: (file: string) => [`-fdump-ipa-profile=${file}`],
  dumpWithFiles: (file: string) => [`-fdump-ipa-profile-lineno=${file}`],
  numberByName: ['--param=profile-func-internal-id=0'],
  atomic: ['-fprofile-update=prefer-atomic'],
  noValues: ['-fno-profile-values'],
  tolerate: ['-fprofile-correction', '-Wno-coverage-mismatch', '-Wno-missing-profile'],
};

export const isDumpFlag = (flag: string): boolean => flag.startsWith('-fdump-ipa-profile');

/** Where a compile with that auxiliary name looks for its counters, below the folder that its flag names. */
export function counterFile(auxiliary: string): string {
  if (path.isAbsolute(auxiliary)) return `${auxiliary}.gcda`;
  const mangled = auxiliary.split('/').map((part) => (part === '..' ? '^' : part));
  return `${mangled.join('#')}.gcda`;
}
