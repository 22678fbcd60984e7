import { inflateSync } from 'node:zlib';
import { objectsIn } from '../../system/binaries.js';
import { elfSections } from '../../system/elf.js';
import { readExtent } from '../../system/extents.js';
import { coffSections } from '../../system/coff.js';

/** The names under which an instrumented object, archive or program counts its functions. Bitcode gives none. */
export function instrumentedNames(file: string): string[] {
  return objectsIn(file)
    .flatMap((object) => [...elfSections(object), ...coffSections(object)])
    .filter(({ name }) => name === '__llvm_prf_names' || name === '.lprfn$M')
    .flatMap((section) => unpackNames(readExtent(section)));
}

/** Blocks of two LEB128 sizes, plain and compressed, and then names joined by \x01. */
function unpackNames(section: Buffer): string[] {
  const blocks: string[][] = [];
  let at = 0;
  const readSize = () => {
    let size = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      const byte = section[at++] ?? 0;
      size += (byte & 0x7f) * scale;
      more = byte >= 0x80;
    }
    return size;
  };
  while (at < section.length) {
    const plainSize = readSize();
    if (plainSize === 0) continue;
    const compressedSize = readSize();
    const stored = section.subarray(at, (at += compressedSize || plainSize));
    blocks.push((compressedSize ? inflateSync(stored) : stored).toString().split('\x01'));
  }
  return blocks.flat();
}
