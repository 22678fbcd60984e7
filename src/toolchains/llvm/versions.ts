// Apple's Clang and llvm-profdata print a version of Apple's own, which is not that of the LLVM that they are built on.
import gte from 'semver/functions/gte.js';

/** Apple's first version on each LLVM release, newest first. From Apple's 21 on, the two are the same. */
const APPLE_RELEASES: [string, number][] = [
  ['17.0.0', 19],
  ['16.0.0', 17],
  ['15.0.0', 16],
  ['14.0.3', 15],
  ['14.0.0', 14],
  ['13.1.6', 13],
  ['13.0.0', 12],
  ['12.0.5', 11],
  ['12.0.0', 10],
  ['0.0.0', 9],
];

/** `version` is the one in `banner`, which is what the tool prints for `--version`. */
export function llvmVersionOf(version: string, banner: string): string {
  const apples = /^Apple (?:clang|LLVM) version (\d+\.\d+\.\d+)/m.exec(banner)?.[1];
  if (apples === undefined || gte(apples, '21.0.0')) return version;
  return String(APPLE_RELEASES.find(([first]) => gte(apples, first))?.[1]);
}
