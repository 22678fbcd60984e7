// GCC's profile flags, and the files that they read and write.
import path from 'node:path';

/** A raw format is this prefix followed by the version word of the .gcda files. */
export const RAW_PREFIX = 'gcov-';

export const gcovFlags = {
  generate: (folder: string) => [`-fprofile-generate=${folder}`],
  /** Reads the .gcda file with the compile's auxiliary name. A path in this flag would end up in the debug info. */
  use: ['-fprofile-use'],
  useFolder: (folder: string) => [`-fprofile-use=${folder}`],
  /** Keeps the build folder out of the .gcda file's name. */
  relativeTo: (cwd: string) => [`-fprofile-prefix-path=${cwd}`],
  /** Writes the .gcno file that gcov needs. It changes the generated code, so it is used only for line coverage. */
  notes: ['-ftest-coverage'],
  dump: (file: string) => [`-fdump-ipa-profile=${file}`],
  dumpWithFiles: (file: string) => [`-fdump-ipa-profile-lineno=${file}`],
  numberByName: ['--param=profile-func-internal-id=0'],
  atomic: ['-fprofile-update=prefer-atomic'],
  noValues: ['-fno-profile-values'],
  tolerate: ['-fprofile-correction', '-Wno-coverage-mismatch', '-Wno-missing-profile'],
};

export const isDumpFlag = (flag: string): boolean => flag.startsWith('-fdump-ipa-profile');

/** Where a compile with this auxiliary name looks for its counters, relative to the folder in its profile flag. */
export function counterFile(auxiliary: string): string {
  if (path.isAbsolute(auxiliary)) return `${auxiliary}.gcda`;
  const mangled = auxiliary.split('/').map((part) => (part === '..' ? '^' : part));
  return `${mangled.join('#')}.gcda`;
}
