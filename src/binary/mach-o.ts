// The header of a 64-bit Mach-O file, or of the first slice of a universal one.
import { readExtent, type Extent } from './extents.js';

export interface MachOHeader {
  type: number;
  /** MH_SUBSECTIONS_VIA_SYMBOLS, which compilers always set, and an assembler only when it is told to. */
  isDivisible: boolean;
  /** The load commands hold its RPATHs and the paths of its libraries. */
  loadCommands: Extent;
}

const HEADER_BYTES = 32;

/** Undefined for any other kind of file. */
export function machOHeader(extent: Extent): MachOHeader | undefined {
  const outer = readExtent(extent, 0, HEADER_BYTES);
  if (outer.length < HEADER_BYTES) return undefined;
  // A universal binary lists a few slices. A Java class has the same magic number, and then a version of 45 or more.
  const isUniversal = outer.readUInt32BE(0) === 0xcafebabe && outer.readUInt32BE(4) < 45;
  const start = isUniversal ? Math.min(outer.readUInt32BE(16), extent.size) : 0;
  const head = readExtent(extent, start, HEADER_BYTES);
  if (head.length < HEADER_BYTES || head.readUInt32LE(0) !== 0xfeedfacf) return undefined;
  const size = Math.min(head.readUInt32LE(20), extent.size - start - HEADER_BYTES);
  return {
    type: head.readUInt32LE(12),
    isDivisible: (head.readUInt32LE(24) & 0x2000) !== 0,
    loadCommands: { ...extent, offset: extent.offset + start + HEADER_BYTES, size },
  };
}
