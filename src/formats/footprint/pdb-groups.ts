// On Windows, LLVM's runtime has the linker merge its records into .data. The PDB still says where they lie.
import { chunks } from '../../system/files.js';
import type { Image } from '../../binary/images.js';
import type { Section } from '../../binary/extents.js';

const PREFIX = '.lprf';
/** CodeView's S_COFFGROUP is its length and this kind, then a size, flags, an offset, a section's number and a name. */
const S_COFFGROUP = 0x1137;
const BEFORE_NAME = 16;
const LONGEST_NAME = 16;

/** The parts of the image that came from LLVM's own sections, which are those that end in `$M`. */
export function mergedSections({ pdb, sections }: Image): Section[] {
  const found = new Map<string, Section>();
  for (const bytes of pdb === undefined ? [] : chunks(pdb, BEFORE_NAME + LONGEST_NAME)) {
    for (let at = bytes.indexOf(PREFIX, BEFORE_NAME); at >= 0; at = bytes.indexOf(PREFIX, at + 1)) {
      const name = /^(\.lprf\w+)\$M/.exec(bytes.toString('latin1', at, at + LONGEST_NAME))?.[1];
      const holder = sections[bytes.readUInt16LE(at - 2) - 1];
      if (!name || !holder || holder.name === name || bytes.readUInt16LE(at - BEFORE_NAME) !== S_COFFGROUP)
        continue;
      const [span, start] = [bytes.readUInt32LE(at - 14), bytes.readUInt32LE(at - 6)];
      const size = Math.max(0, Math.min(span, holder.size - start));
      found.set(name, {
        ...holder,
        name,
        span,
        size,
        address: holder.address + start,
        offset: holder.offset + start,
      });
    }
  }
  return [...found.values()];
}
