// On Windows, LLVM's runtime has the linker merge the profile sections into .data. The PDB still records their
// location.
import { chunks } from '../../system/files.js';
import type { Image } from '../../binary/images.js';
import type { Section } from '../../binary/extents.js';

const PREFIX = '.lprf';
/** The layout of CodeView's S_COFFGROUP record: length, this kind, size, flags, offset, section number, name. */
const S_COFFGROUP = 0x1137;
const BEFORE_NAME = 16;
const LONGEST_NAME = 16;

/** The ranges of the image that came from LLVM's `.lprf*$M` sections. */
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
