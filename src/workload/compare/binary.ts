// Compares files that are not text, less the bytes that differ between the baseline's own runs.
import fs from 'node:fs';
import { readRange } from '../../system/files.js';
import type { Pace } from '../../system/pace.js';
import type { Finding } from './finding.js';

const CHUNK_BYTES = 1 << 20;
/** The most that is taken for one field of varying length, such as a time in decimal. */
const FIELD_BYTES = 64;

export const isText = (file: string): boolean => !readRange(file, 0, 8000).includes(0);

/** The candidate's file comes last. */
export async function compareBinary(files: readonly string[], pace: Pace): Promise<Finding> {
  const sizes = files.map((file) => fs.statSync(file).size);
  const [size, ownSize] = [Math.min(...sizes.slice(0, -1)), sizes.at(-1) as number];
  const isFixed = sizes.slice(0, -1).every((each) => each === size);
  let [compared, offset] = [0, undefined as number | undefined];
  // Where the size varies, bytes have a fixed place only before the first one that varies, and after the last.
  for (const isFromEnd of isFixed ? [false] : [false, true])
    for (let start = 0, goesOn = true; start < size && goesOn; start += CHUNK_BYTES) {
      if (pace.isDue()) await pace.rest();
      const [own, first, ...others] = [files.length - 1, ...files.slice(0, -1).keys()].map((run) => {
        const left = (sizes[run] as number) - start;
        const length = Math.max(0, Math.min(CHUNK_BYTES, size - start, left));
        const bytes = readRange(files[run] as string, isFromEnd ? Math.max(0, left - length) : start, length);
        return isFromEnd ? bytes.reverse() : bytes;
      }) as [Buffer, Buffer, ...Buffer[]];
      const differing = others.filter((other) => !other.equals(first));
      if (differing.length === 0 && own.equals(first)) compared += first.length;
      else
        for (let at = 0; at < first.length && goesOn; at++)
          if (differing.some((other) => other[at] !== first[at])) goesOn = isFixed;
          else if (own[at] === first[at]) compared++;
          else offset ??= isFromEnd ? Math.max(0, ownSize - start - at - 1) : start + at;
    }
  // Compressed data that holds a time is noise from there on, whatever else it holds.
  const isNoise = compared < (isFixed ? size / 2 : size - FIELD_BYTES);
  if (isNoise && offset === undefined && files.length > 2) return { isIncomplete: true };
  if (isFixed && ownSize !== size) offset ??= Math.min(size, ownSize);
  if (offset !== undefined) return { difference: { kind: 'content', offset } };
  return { hasResults: compared > 0, varies: true };
}
