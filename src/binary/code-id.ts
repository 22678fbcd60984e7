// The identity of compiled code. Two files have the same code id if one was made from the other by stripping it, changing
// its RPATH or packing it, so pgokit recognizes a build's binaries wherever a workload or an installer puts them.
import { createHash } from 'node:crypto';
import { sum } from '../base/collections.js';
import { sha256 } from '../base/digest.js';
import { objectsIn } from './binaries.js';
import { elfHeader, elfSections, ET_REL } from './elf.js';
import { readExtent, readInChunks, wholeFile, type Extent, type Section } from './extents.js';
import { readImage } from './images.js';

/**
 * The sections that are hashed. A file that has none of them, such as a Mach-O program or an LTO object, is hashed whole.
 * - `stable`: those that `strip` and `patchelf` leave alone.
 * - `instructions`: the executable ones. Unlike data, they hold no paths or dates, and so are the same after a rebuild.
 *   The stamps in saved PGOKIT_COUNTS folders are made of this id, so it must not change.
 * - `loaded`: all that an ELF file maps into memory, so that any difference that can affect its speed shows.
 */
type CodeScope = 'stable' | 'instructions' | 'loaded';

const loadedSections = (object: Extent) =>
  elfSections(object).filter(({ isLoaded, name }) => isLoaded && name !== '.note.gnu.build-id');

const orWhole = (sections: Section[], whole: Extent): Extent[] =>
  sections.some(({ size }) => size > 0) ? sections : [whole];

function partsOf(subject: string | Extent, scope: CodeScope): Extent[] {
  const whole = typeof subject === 'string' ? wholeFile(subject) : subject;
  if (scope === 'loaded') return orWhole(loadedSections(whole), whole);
  const image = whole.offset === 0 && elfHeader(whole)?.type !== ET_REL ? readImage(whole.file) : undefined;
  if (!image) {
    const objects = whole.offset === 0 ? objectsIn(whole.file) : [whole];
    return objects.flatMap((object) => orWhole(loadedSections(object), object));
  }
  // A PE file keeps its constants beside the debug directory, which `strip` rewrites.
  const takesData = scope === 'stable' && image.format === 'elf';
  const sections = image.sections.filter(
    ({ isCode, name }) => isCode || (takesData && /^\.(rodata|data)$/.test(name)),
  );
  // patchelf may reorder the sections.
  if (scope === 'stable') sections.sort((a, b) => a.size - b.size || a.address - b.address);
  return orWhole(sections, whole);
}

/** Takes a file or an archive member. `rewrite` sees each section whole before it is hashed, but not a file that has none. */
export function codeId(
  subject: string | Extent,
  { scope = 'stable', rewrite }: { scope?: CodeScope; rewrite?: (bytes: Buffer) => Buffer } = {},
): string {
  const hash = createHash('sha256');
  const parts = partsOf(subject, scope);
  if (rewrite && parts.every((part) => 'address' in part))
    for (const part of parts) hash.update(rewrite(readExtent(part)));
  else for (const chunk of readInChunks(parts)) hash.update(chunk);
  return hash.digest('hex');
}

/** How many bytes `codeId` hashes. This reads only headers, and rules out nearly every other file. */
export const codeSize = (file: string): number => sum(partsOf(file, 'stable'), ({ size }) => size);

const END_BYTES = 1 << 16;

/**
 * Tells whether a file or archive member is still what a compiler wrote. A code id cannot, since it is meant to survive
 * `strip`. Only the size and both ends are hashed, because every output of a build gets one, and they add up to gigabytes.
 */
export function quickDigest(object: Extent): string {
  const tail = readExtent(object, Math.max(0, object.size - END_BYTES));
  return `${object.size}-${sha256(Buffer.concat([readExtent(object, 0, END_BYTES), tail])).slice(0, 16)}`;
}
