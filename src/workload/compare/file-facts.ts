// What tools such as ls, size and sha256sum say of a build's own files, which rightly differs between builds.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { sum } from '../../base/collections.js';
import { chunks, isFile } from '../../system/files.js';
import { elfSections } from '../../binary/elf.js';
import { wholeFile } from '../../binary/extents.js';

const DIGESTS: Record<number, string> = { 32: 'md5', 40: 'sha1', 64: 'sha256', 128: 'sha512' };
/** A smaller number is too likely to equal some section's size by chance. */
const SMALLEST_SIZE = 256;

/** Tells whether two words are the same fact about one of `names`, in the first build and in the second. */
export function ownFileFacts(
  roots: readonly [string, string],
  names: readonly string[],
): (expected: string, actual: string) => boolean {
  const known = new Map<string | undefined, Set<string>>();
  function pairsOf(algorithm: string | undefined): Set<string> {
    const pairs = names.flatMap((name) => {
      const files = roots.map((root) => path.join(root, name));
      if (!files.every(isFile)) return [];
      const [first, second] = files.map((file) => (algorithm ? digestOf(file, algorithm) : sizesOf(file)));
      return [...(first ?? [])].map(([fact, value]) => `${value} ${second?.get(fact)}`);
    });
    return new Set(pairs);
  }
  return (expected, actual) => {
    const algorithm = DIGESTS[expected.length];
    if (!known.has(algorithm)) known.set(algorithm, pairsOf(algorithm));
    return known.get(algorithm)?.has(`${expected} ${actual}`) ?? false;
  };
}

function digestOf(file: string, algorithm: string): Map<string, string> {
  const hash = createHash(algorithm);
  for (const chunk of chunks(file)) hash.update(chunk);
  return new Map([[algorithm, hash.digest('hex')]]);
}

function sizesOf(file: string): Map<string, string> {
  const sections = elfSections(wholeFile(file));
  const loaded = sections.filter(({ isLoaded }) => isLoaded);
  const total = (some: typeof loaded) => sum(some, ({ span }) => span);
  const sizes = Object.entries({
    bytes: fs.statSync(file).size,
    text: total(loaded.filter(({ isCode, isWritable }) => isCode || !isWritable)),
    data: total(loaded.filter(({ isCode, isWritable, size }) => !isCode && isWritable && size > 0)),
    bss: total(loaded.filter(({ isWritable, size }) => isWritable && size === 0)),
    all: total(loaded),
    ...Object.fromEntries(sections.map(({ name, span }) => [`section ${name}`, span])),
  }).filter(([, size]) => size >= SMALLEST_SIZE);
  return new Map(
    sizes.flatMap(([fact, size]) =>
      [10, 16].map((base) => [`${fact} ${base}`, size.toString(base)] as const),
    ),
  );
}
