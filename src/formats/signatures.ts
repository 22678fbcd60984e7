// Finds the checksums of counted functions in a build's programs, for counts that do not name their build.
import { groupBy, remember, unique } from '../base/collections.js';
import { outputsOf } from '../intercept/ledger.js';
import { chunks, isFile } from '../system/files.js';
import type { CountSource } from './format.js';

/** Two or three 32-bit words that lie side by side, in either byte order. */
type Words = readonly number[];

const WORD = 4;
/** A multiple of `WORD`, with room for the longest run and the word before it. */
const OVERLAP = 16;
const SLOTS = 1 << 24;

const slotAt = (bytes: Buffer, at: number) =>
  (bytes.readInt32LE(at) ^ Math.imul(bytes.readInt32LE(at + WORD), 0x9e3779b1)) & (SLOTS - 1);

/** For each run of words that the build holds, the words that come just before it there. */
export function findInBuild(
  runs: readonly Words[],
  { entries, tree }: Pick<CountSource, 'entries' | 'tree'>,
): Map<Words, Set<number>> {
  if (runs.length === 0) return new Map();
  // Thousands of small functions have the same checksum.
  const patterns = [...groupBy(runs, String)].flatMap(([key, [words]]) => {
    const little = Buffer.alloc(words.length * WORD);
    words.forEach((word, index) => little.writeUInt32LE(word, index * WORD));
    const big = Buffer.from(little).swap32();
    return [little, big].map((bytes) => ({ key, bytes, isBig: bytes === big }));
  });
  const bySlot = groupBy(patterns, ({ bytes }) => slotAt(bytes, 0));
  // Far quicker to ask than the map, for each word of a large program.
  const isUsed = new Uint8Array(SLOTS);
  for (const slot of bySlot.keys()) isUsed[slot] = 1;

  const found = new Map<string, Set<number>>();
  for (const file of filesOf(entries, tree))
    for (const chunk of chunks(file, OVERLAP))
      for (let at = WORD; at + 2 * WORD <= chunk.length; at += WORD) {
        if (!isUsed[slotAt(chunk, at)]) continue;
        for (const { key, bytes, isBig } of bySlot.get(slotAt(chunk, at)) ?? [])
          if (bytes.equals(chunk.subarray(at, at + bytes.length)))
            remember(found, key, () => new Set()).add(
              chunk[isBig ? 'readUInt32BE' : 'readUInt32LE'](at - WORD),
            );
      }
  return new Map(
    runs.flatMap((words) => {
      const before = found.get(String(words));
      return before ? [[words, before] as const] : [];
    }),
  );
}

/** The objects stand in if a program has been moved away. */
function filesOf(entries: CountSource['entries'], tree: CountSource['tree']): string[] {
  const pathsOf = (some: CountSource['entries']) =>
    unique(some.flatMap(outputsOf)).map((name) => tree.path(name));
  const programs = pathsOf(entries.filter(({ link, purpose }) => link && !purpose));
  return programs.length > 0 && programs.every(isFile) ? programs : pathsOf(entries).filter(isFile);
}
