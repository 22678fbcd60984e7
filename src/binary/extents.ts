// Runs of bytes in files, and the numbers and names in them.
import { readRange, statOf } from '../system/files.js';

/** A run of bytes in a file: all of it, a member of an archive, or a section. */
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
  readRange(extent.file, extent.offset + start, Math.min(length, extent.size - start));

export interface Section extends Extent {
  address: number;
  /** In memory. `size` is what the file holds of it. */
  span: number;
  isCode: boolean;
  /** Mapped into memory, within reach of 32-bit offsets. */
  isLoaded: boolean;
  /** ELF only. */
  isWritable?: boolean;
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

export const textAt = (bytes: Buffer, start: number): string => {
  const end = bytes.indexOf(0, start);
  return bytes.toString('utf8', start, end < 0 ? bytes.length : end);
};
