// Recognizes a program or library by its code, which stripping, installing and packing leave alone.
import { createHash } from 'node:crypto';
import { sum } from '../base/collections.js';
import { objectsIn } from './binaries.js';
import { elfSections } from './elf.js';
import { readExtent, wholeFile, type Extent } from './extents.js';
import { readImage } from './images.js';

const CHUNK_BYTES = 1 << 20;

/** A file with no table of sections, or of another format, counts as a whole. */
function codeOf(file: string): Extent[] {
  const image = readImage(file);
  // In a Windows program the constants lie beside the debug directory, which `strip` rewrites.
  const isConstants = (name: string) => image?.format === 'elf' && /^\.(rodata|data)$/.test(name);
  const sections = image?.sections.filter(
    ({ isCode, name, size }) => size > 0 && (isCode || isConstants(name)),
  );
  // patchelf may put them in another order.
  return sections?.length
    ? sections.toSorted((a, b) => a.size - b.size || a.address - b.address)
    : [wholeFile(file)];
}

/** Far cheaper than the digest, and rules out nearly every other file. */
export const codeSize = (file: string): number => sum(codeOf(file), ({ size }) => size);

export const codeDigest = (file: string): string => digestOf(codeOf(file));

/** The same for an object or a static library. A member that is not ELF counts as a whole. */
export const objectCodeDigest = (file: string): string =>
  digestOf(
    objectsIn(file).flatMap((object) => {
      const sections = elfSections(object);
      return sections.length > 0 ? sections.filter(({ isLoaded }) => isLoaded) : [object];
    }),
  );

function digestOf(parts: readonly Extent[]): string {
  const hash = createHash('sha256');
  for (const part of parts)
    for (let start = 0; start < part.size; start += CHUNK_BYTES) {
      const bytes = readExtent(part, start, CHUNK_BYTES);
      // A damaged file may claim sections of any size.
      if (bytes.length === 0) break;
      hash.update(bytes);
    }
  return hash.digest('hex');
}
