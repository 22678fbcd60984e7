// Searches a build's programs for the checksums of counted functions, to match counts that have no stamp.
import { groupBy, remember, unique } from '../base/collections.js';
import { outputsOf } from '../intercept/ledger.js';
import { chunks, isFile } from '../system/files.js';
import type { CountSource } from './format.js';

/** Two or three adjacent 32-bit words, in either byte order. */
type Words = readonly number[];

const WORD = 4;
/** A multiple of `WORD`, with room for the longest sequence and the word before it. */
const OVERLAP = 16;
const BUCKETS = 1 << 24;

const bucketAt = (bytes: Buffer, at: number) =>
  (bytes.readInt32LE(at) ^ Math.imul(bytes.readInt32LE(at + WORD), 0x9e3779b1)) & (BUCKETS - 1);

/** Returns a lookup that gives, for one of `runs`, the word before each place where it was found. */
export function findInBuild(
  runs: readonly Words[],
  { entries, tree }: Pick<CountSource, 'entries' | 'tree'>,
): (words: Words) => ReadonlySet<number> {
  if (runs.length === 0) return () => new Set();
  // Thousands of small functions have the same checksum.
  const patterns = [...groupBy(runs, String)].flatMap(([key, [words]]) => {
    const little = Buffer.alloc(words.length * WORD);
    words.forEach((word, index) => little.writeUInt32LE(word, index * WORD));
    const big = Buffer.from(little).swap32();
    return [little, big].map((bytes) => ({ key, bytes, isBig: bytes === big }));
  });
  const byBucket = groupBy(patterns, ({ bytes }) => bucketAt(bytes, 0));
  // A lookup here is much faster than in the map, and one is made for each word of a large program.
  const isUsed = new Uint8Array(BUCKETS);
  for (const bucket of byBucket.keys()) isUsed[bucket] = 1;

  const found = new Map<string, Set<number>>();
  for (const file of filesOf(entries, tree))
    for (const chunk of chunks(file, OVERLAP))
      for (let at = WORD; at + 2 * WORD <= chunk.length; at += WORD) {
        if (!isUsed[bucketAt(chunk, at)]) continue;
        for (const { key, bytes, isBig } of byBucket.get(bucketAt(chunk, at)) ?? [])
          if (bytes.equals(chunk.subarray(at, at + bytes.length)))
            remember(found, key, () => new Set()).add(
              chunk[isBig ? 'readUInt32BE' : 'readUInt32LE'](at - WORD),
            );
      }
  return (words) => found.get(String(words)) ?? new Set();
}

/** The linked programs, or all outputs if a program has been moved away. */
function filesOf(entries: CountSource['entries'], tree: CountSource['tree']): string[] {
  const pathsOf = (some: CountSource['entries']) =>
    unique(some.flatMap(outputsOf)).map((name) => tree.path(name));
  const programs = pathsOf(entries.filter(({ link, purpose }) => link && !purpose));
  return programs.length > 0 && programs.every(isFile) ? programs : pathsOf(entries).filter(isFile);
}
