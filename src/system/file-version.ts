// Tells from `stat` alone whether a file has changed.
import type fs from 'node:fs';
import { statOf } from './files.js';

type VersionFields = Pick<fs.Stats, 'ino' | 'ctimeMs' | 'mtimeMs' | 'size' | 'mode'>;

const numbers = new Float64Array(6);
const words = new Uint32Array(numbers.buffer);

/**
 * A 53-bit hash that changes when a file is written, replaced, renamed, linked or given another mode. It includes the
 * ctime, which no program can set back. A cryptographic hash would cost more than the `stat` does.
 * Passing one version as the `seed` of the next combines the two.
 */
export function fileVersion({ ino, ctimeMs, mtimeMs, size, mode }: VersionFields, seed = 0): number {
  numbers.set([ino, ctimeMs, mtimeMs, size, mode, seed]);
  let [low, high] = [0x811c9dc5, 0x9e3779b9];
  for (const word of words) {
    low = Math.imul(low ^ word, 0x85ebca6b);
    low ^= low >>> 15;
    high = Math.imul(high ^ word, 0xc2b2ae35);
    high = (high ^ (high >>> 13)) + low;
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}

/** Follows symlinks. Undefined if nothing is at the path. */
export function fileVersionAt(file: string): number | undefined {
  const stats = statOf(file);
  return stats && fileVersion(stats);
}

/** For a file that pgokit itself renames or hard-links, which changes only the ctime. A program can forge this version. */
export const fileVersionWithoutCtime = ({ ino, mtimeMs, size, mode }: VersionFields): number =>
  fileVersion({ ino, ctimeMs: 0, mtimeMs, size, mode });
