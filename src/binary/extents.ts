// Byte ranges of files, and the numbers and strings in them.
import fs from 'node:fs';
import { systemPath } from '../system/file-names.js';
import { readRange, statOf } from '../system/files.js';

/** A byte range of a file: all of it, an archive member, or a section. */
export interface Extent {
  file: string;
  name: string;
  offset: number;
  size: number;
}

export const wholeFile = (file: string): Extent => ({
  file,
  name: file,
  offset: 0,
  size: statOf(file)?.size ?? 0,
});

export const readExtent = (extent: Extent, start = 0, length = extent.size): Buffer =>
  // A damaged file may give offsets that are too large to read at.
  Number.isSafeInteger(extent.offset + start)
    ? readRange(extent.file, extent.offset + start, Math.min(length, extent.size - start))
    : Buffer.alloc(0);

const CHUNK_BYTES = 1 << 20;

/** Reads extents of one file, which is opened once because an archive may have a million sections. */
export function* readInChunks(extents: readonly Extent[]): Generator<Buffer> {
  if (!extents[0]) return;
  const descriptor = fs.openSync(systemPath(extents[0].file), 'r');
  try {
    const fileSize = fs.fstatSync(descriptor).size;
    for (const { offset, size } of extents) {
      // A damaged file may claim sections of any size.
      const end = Math.min(offset + size, fileSize);
      for (let at = offset; at < end; at += CHUNK_BYTES) {
        const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at));
        yield chunk.subarray(0, fs.readSync(descriptor, chunk, 0, chunk.length, at));
      }
    }
  } finally {
    fs.closeSync(descriptor);
  }
}

export interface Section extends Extent {
  address: number;
  /** Its size in memory. `size` is its size in the file. */
  span: number;
  isCode: boolean;
  /** Mapped into memory, within reach of 32-bit offsets. */
  isLoaded: boolean;
  /** ELF only. */
  isWritable?: boolean;
  isCompressed?: boolean;
  /** ELF's `sh_type` and `sh_link`. */
  type?: number;
  link?: number;
}

export function numberReader({ isBigEndian }: { isBigEndian: boolean }) {
  return (bytes: Buffer, at: number, size: number): number => {
    if (size < 8) return isBigEndian ? bytes.readUIntBE(at, size) : bytes.readUIntLE(at, size);
    return isBigEndian
      ? bytes.readUInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4)
      : bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;
  };
}

/** The whole rows of a table. */
export const rowsOf = (table: Buffer, rowSize: number): Buffer[] =>
  Array.from({ length: Math.floor(table.length / rowSize) }, (_, index) => table.subarray(index * rowSize));

export const textAt = (bytes: Buffer, start: number): string => {
  const end = bytes.indexOf(0, start);
  return bytes.toString('utf8', start, end < 0 ? bytes.length : end);
};
