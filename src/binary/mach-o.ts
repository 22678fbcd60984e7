// The headers, sections and code signatures of 64-bit Mach-O files. A universal file has a slice for each processor.
import { createHash } from 'node:crypto';
import { readExtent, rowsOf, textAt, type Extent } from './extents.js';

export interface MachOHeader {
  type: number;
  /** MH_SUBSECTIONS_VIA_SYMBOLS, which compilers always set, and an assembler only when it is told to. */
  isDivisible: boolean;
  /** The load commands hold its RPATHs and the paths of its libraries. */
  loadCommands: Extent;
  /** What the offsets in the load commands are relative to. */
  slice: Extent;
}

const HEADER_BYTES = 32;
const [LC_SEGMENT_64, LC_CODE_SIGNATURE] = [0x19, 0x1d];

function slicesOf(extent: Extent): Extent[] {
  const head = readExtent(extent, 0, 8);
  // A Java class has the same magic number, and then a version of 45 or more.
  if (head.length < 8 || head.readUInt32BE(0) !== 0xcafebabe || head.readUInt32BE(4) >= 45) return [extent];
  return rowsOf(readExtent(extent, 8, head.readUInt32BE(4) * 20), 20).map((row) =>
    partOf(extent, row.readUInt32BE(8), row.readUInt32BE(12)),
  );
}

const partOf = (extent: Extent, start: number, size: number): Extent => ({
  ...extent,
  offset: extent.offset + start,
  size: Math.max(0, Math.min(size, extent.size - start)),
});

function headersOf(extent: Extent): MachOHeader[] {
  return slicesOf(extent).flatMap((slice) => {
    const head = readExtent(slice, 0, HEADER_BYTES);
    if (head.length < HEADER_BYTES || head.readUInt32LE(0) !== 0xfeedfacf) return [];
    return {
      type: head.readUInt32LE(12),
      isDivisible: (head.readUInt32LE(24) & 0x2000) !== 0,
      loadCommands: partOf(slice, HEADER_BYTES, head.readUInt32LE(20)),
      slice,
    };
  });
}

/** That of the first slice. Undefined for any other kind of file. */
export const machOHeader = (extent: Extent): MachOHeader | undefined => headersOf(extent)[0];

/** The load commands of one kind, in all slices. */
function* commandsOf(extent: Extent, kind: number): Generator<{ command: Buffer; slice: Extent }> {
  for (const { loadCommands, slice } of headersOf(extent))
    for (let rest = readExtent(loadCommands); rest.length >= 16 && rest.readUInt32LE(4) >= 8;) {
      if (rest.readUInt32LE(0) === kind) yield { command: rest.subarray(0, rest.readUInt32LE(4)), slice };
      rest = rest.subarray(rest.readUInt32LE(4));
    }
}

/** The sections of all slices, named without their segments. */
export const machOSections = (extent: Extent): Extent[] =>
  [...commandsOf(extent, LC_SEGMENT_64)].flatMap(({ command, slice }) =>
    rowsOf(command.subarray(72), 80).map((row) => ({
      ...partOf(slice, row.readUInt32LE(48), row.readUInt32LE(40)),
      name: textAt(row.subarray(0, 16), 0),
    })),
  );

const CODE_DIRECTORY = 0xfade0c02;
/** By a code directory's `hashType`. */
const HASHES = [undefined, 'sha1', 'sha256', 'sha256', 'sha384'];

/**
 * Hashes each page again in `bytes`, an edited copy of `original` with the same layout. On arm64 the linker signs every
 * program, and macOS kills one whose page differs from its hash. Any other kind of file is left as it is.
 */
export function renewSignature(bytes: Buffer, original: Extent): void {
  for (const { command, slice } of commandsOf(original, LC_CODE_SIGNATURE)) {
    const code = bytes.subarray(slice.offset, slice.offset + slice.size);
    const signature = code.subarray(command.readUInt32LE(8));
    if (signature.length < 12) continue;
    for (const entry of rowsOf(signature.subarray(12, 12 + 8 * signature.readUInt32BE(8)), 8)) {
      const blob = signature.subarray(entry.readUInt32BE(4));
      if (blob.length >= 40 && blob.readUInt32BE(0) === CODE_DIRECTORY) hashPages(code, blob);
    }
  }
}

function hashPages(code: Buffer, directory: Buffer): void {
  const signed = code.subarray(0, directory.readUInt32BE(32));
  const [hashSize, algorithm] = [directory.readUInt8(36), HASHES[directory.readUInt8(37)]];
  const pageSize = directory.readUInt8(39) === 0 ? signed.length : 2 ** directory.readUInt8(39);
  const hashes = directory.subarray(directory.readUInt32BE(16));
  for (let page = 0; algorithm && page * pageSize < signed.length; page++)
    createHash(algorithm)
      .update(signed.subarray(page * pageSize, (page + 1) * pageSize))
      .digest()
      .copy(hashes, page * hashSize, 0, hashSize);
}
