// Compares files that are not text, less the bytes that differ between the baseline's own runs.
import { readRange, statOf } from '../../system/files.js';
import type { Pace } from '../../system/pace.js';
import type { Finding } from './finding.js';

const CHUNK_BYTES = 1 << 20;
/** Of a time stamp or a counter, only the low bytes are seen to vary. The others lie this near. */
const MARGIN = 8;
/** Where this share of the bytes varies, the rest agree by chance or are mere structure. */
const MOSTLY_NOISE = 1 / 2;

export const isText = (file: string): boolean => !readRange(file, 0, 8000).includes(0);

/** The candidate's file comes last. */
export async function compareBinaryFiles(files: readonly string[], pace: Pace): Promise<Finding> {
  const sizes = files.map((file) => statOf(file)?.size ?? 0);
  const [size = 0, candidateSize = 0] = [sizes[0], sizes.at(-1)];
  if (sizes.slice(0, -1).some((other) => other !== size)) return compareEnds(files, sizes, pace);
  let [varying, offset] = [0, undefined as number | undefined];
  for (let start = 0; start < size; start += CHUNK_BYTES) {
    if (pace.isDue()) await pace.rest();
    const from = Math.max(0, start - MARGIN);
    const runs = files.map((file) => readRange(file, from, start + CHUNK_BYTES + MARGIN - from));
    const [first, candidate] = [runs[0], runs.at(-1)] as [Buffer, Buffer];
    const masked = new Uint8Array(first.length);
    for (const other of runs.slice(1, -1).filter((run) => !run.equals(first)))
      for (let at = 0; at < first.length; at++)
        if (other[at] !== first[at]) masked.fill(1, Math.max(0, at - MARGIN), at + MARGIN + 1);
    const end = Math.min(first.length, start + CHUNK_BYTES - from);
    for (let at = start - from; at < end; at++) {
      if (masked[at]) varying++;
      else if (candidate[at] !== first[at]) offset ??= from + at;
    }
  }
  const isNoise = varying > size * MOSTLY_NOISE;
  // Compressed data that varies may keep its size for several runs, and then change it.
  if (isNoise && candidateSize !== size) return compareEnds(files, sizes, pace);
  if (offset !== undefined || candidateSize !== size) return { kind: 'content', offset: offset ?? size };
  return { kind: 'agrees', hasResults: size > 0 && !isNoise, ignored: varying > 0 ? ['varying'] : [] };
}

/** Where the size varies, bytes have a fixed place only before the first part that varies, and after the last. */
async function compareEnds(files: readonly string[], sizes: readonly number[], pace: Pace): Promise<Finding> {
  const shortest = Math.min(...sizes.slice(0, -1));
  let compared = 0;
  for (const isFromEnd of [false, true]) {
    const read = (run: number, start: number) => {
      const [file, size] = [files[run] as string, sizes[run] as number];
      const length = Math.max(0, Math.min(CHUNK_BYTES, size - start));
      return isFromEnd
        ? readRange(file, Math.max(0, size - start - length), length).reverse()
        : readRange(file, start, length);
    };
    const common = async (run: number) => {
      for (let start = 0; start < shortest; start += CHUNK_BYTES) {
        if (pace.isDue()) await pace.rest();
        const [first, other] = [read(0, start), read(run, start)];
        const at = first.equals(other) ? -1 : first.findIndex((byte, index) => byte !== other[index]);
        if (at >= 0) return start + at;
      }
      return shortest;
    };
    const lengths = await Promise.all(files.slice(1).map((_, index) => common(index + 1)));
    const [steady, matching] = [Math.min(...lengths.slice(0, -1)) - MARGIN, lengths.at(-1) as number];
    if (matching < steady)
      return {
        kind: 'content',
        offset: isFromEnd ? Math.max(0, (sizes.at(-1) as number) - matching - 1) : matching,
      };
    compared += Math.max(0, steady);
  }
  return { kind: 'agrees', hasResults: compared > shortest * MOSTLY_NOISE, ignored: ['varying'] };
}
