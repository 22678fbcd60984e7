// Handles Windows paths and program names. On other systems, these functions leave a path unchanged.
import path from 'node:path';

export const isWindows = process.platform === 'win32';
export const isLinux = process.platform === 'linux';

export const PROGRAM_SUFFIXES = isWindows ? ['.exe', '.com', '.cmd', '.bat'] : [];

export const withSlashes = (file: string): string => (isWindows ? file.replaceAll('\\', '/') : file);

/** Normalizes slashes and case, so that paths can be compared. */
export const comparable = (file: string): string => (isWindows ? withSlashes(file).toLowerCase() : file);

export const hasFolder = (word: string): boolean => withSlashes(word).includes('/');

/** `C:\LLVM\bin\Clang-CL.exe` is `clang-cl`. */
export function programName(file: string): string {
  const name = comparable(path.basename(file));
  return isWindows && PROGRAM_SUFFIXES.includes(path.extname(name)) ? path.parse(name).name : name;
}

/** The files that a command's first word may mean. */
export const programSpellings = (word: string): string[] => [
  word,
  ...PROGRAM_SUFFIXES.map((suffix) => word + suffix),
];
