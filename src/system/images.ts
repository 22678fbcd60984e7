// A linked program or library, ELF or PE, as sections with addresses.
import path from 'node:path';
import { readExtent, wholeFile, type Extent } from './binaries.js';
import { isFile, readRange } from './files.js';

export interface Section extends Extent {
  address: number;
  /** In memory. `size` is what the file holds of it. */
  span: number;
  isCode: boolean;
  /** Mapped into memory, within reach of 32-bit offsets. */
  isLoaded: boolean;
  /** ELF's `sh_type` and `sh_link`. */
  type?: number;
  link?: number;
}

export interface Image {
  format: 'elf' | 'pe';
  arch: 'x86_64' | 'x86' | 'aarch64' | 'other';
  wordSize: 4 | 8;
  isBigEndian: boolean;
  sections: Section[];
  /** ELF's `ET_DYN`: the loader fills in every address that its data holds. */
  isPositionIndependent?: boolean;
  /** Where it is entered from outside: its entry point, and for PE its exports. */
  entries: number[];
  /** The debug info beside a PE file, if it is there. */
  pdb?: string;
}

const ELF_MACHINES: Record<number, Image['arch']> = { 3: 'x86', 62: 'x86_64', 183: 'aarch64' };
const PE_MACHINES: Record<number, Image['arch']> = { 0x14c: 'x86', 0x8664: 'x86_64', 0xaa64: 'aarch64' };

export function numberReader({ isBigEndian }: Pick<Image, 'isBigEndian'>) {
  return (bytes: Buffer, at: number, size: number): number => {
    if (size < 8) return isBigEndian ? bytes.readUIntBE(at, size) : bytes.readUIntLE(at, size);
    return isBigEndian
      ? bytes.readUInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4)
      : bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;
  };
}

/** Undefined for any other kind of file, and for one that is cut short. */
export function readImage(file: string): Image | undefined {
  const head = readRange(file, 0, 64);
  try {
    if (head.toString('latin1', 0, 4) === '\x7fELF') return readElf(file, head);
    return head.toString('latin1', 0, 2) === 'MZ' ? readPe(file, head) : undefined;
  } catch (cause) {
    if (cause instanceof RangeError) return undefined;
    throw cause;
  }
}

function readElf(file: string, head: Buffer): Image {
  const [wordSize, isBigEndian] = [head[4] === 2 ? 8 : 4, head[5] === 2] as const;
  const read = numberReader({ isBigEndian });
  const [SHF_ALLOC, SHF_EXECINSTR, SHF_X86_64_LARGE, SHT_NOBITS] = [2, 4, 0x10000000, 8];
  const rowSize = 16 + 6 * wordSize;
  const table = readRange(
    file,
    read(head, 24 + 2 * wordSize, wordSize),
    read(head, 36 + 3 * wordSize, 2) * rowSize,
  );
  const rows = Array.from({ length: Math.floor(table.length / rowSize) }, (_, index) => {
    const row = table.subarray(index * rowSize);
    const [flags = 0, address = 0, offset = 0, span = 0] = [0, 1, 2, 3].map((field) =>
      read(row, 8 + field * wordSize, wordSize),
    );
    const type = read(row, 4, 4);
    return {
      ...{
        file,
        address,
        offset,
        span,
        type,
        name: '',
        nameAt: read(row, 0, 4),
        link: read(row, 8 + 4 * wordSize, 4),
      },
      size: type === SHT_NOBITS ? 0 : span,
      isCode: (flags & SHF_EXECINSTR) !== 0,
      isLoaded: (flags & (SHF_ALLOC | SHF_X86_64_LARGE)) === SHF_ALLOC,
    };
  });
  const namesRow = rows[read(head, 38 + 3 * wordSize, 2)];
  const names = namesRow ? readExtent(namesRow) : Buffer.alloc(0);
  const sections = rows.map(({ nameAt, ...row }) => ({ ...row, name: textAt(names, nameAt) }));
  return {
    format: 'elf',
    arch: ELF_MACHINES[read(head, 18, 2)] ?? 'other',
    wordSize,
    isBigEndian,
    sections,
    entries: [read(head, 24, wordSize)],
    isPositionIndependent: read(head, 16, 2) === 3,
  };
}

export const textAt = (bytes: Buffer, start: number): string => {
  const end = bytes.indexOf(0, start);
  return bytes.toString('utf8', start, end < 0 ? bytes.length : end);
};

function readPe(file: string, head: Buffer): Image | undefined {
  const start = head.readUInt32LE(0x3c);
  const coff = readRange(file, start, 24);
  if (coff.toString('latin1', 0, 4) !== 'PE\0\0') return undefined;
  const optional = readRange(file, start + 24, coff.readUInt16LE(20));
  const wordSize = optional.readUInt16LE(0) === 0x20b ? 8 : 4;
  const base = numberReader({ isBigEndian: false })(optional, 32 - wordSize, wordSize);
  const table = readRange(file, start + 24 + optional.length, coff.readUInt16LE(6) * 40);
  const longNames = coff.readUInt32LE(12) + coff.readUInt32LE(16) * 18;
  const [EXECUTABLE, DISCARDABLE] = [0x20000000, 0x02000000];
  const sections = Array.from({ length: Math.floor(table.length / 40) }, (_, index): Section => {
    const row = table.subarray(index * 40);
    const short = textAt(row.subarray(0, 8), 0);
    const name = /^\/\d+$/.test(short)
      ? textAt(readRange(file, longNames + Number(short.slice(1)), 64), 0)
      : short;
    const [span, flags] = [row.readUInt32LE(8), row.readUInt32LE(36)];
    return {
      ...{ file, name, span, address: base + row.readUInt32LE(12), offset: row.readUInt32LE(20) },
      size: Math.min(span, row.readUInt32LE(16)),
      isCode: (flags & EXECUTABLE) !== 0,
      isLoaded: (flags & DISCARDABLE) === 0,
    };
  });
  const at = (relative: number, size: number) => {
    const address = base + relative;
    const holder = sections.find((each) => address >= each.address && address < each.address + each.size);
    return holder ? readExtent(holder, address - holder.address, size) : Buffer.alloc(0);
  };
  const directory = (index: number) => {
    const row = 80 + 4 * wordSize + index * 8;
    return at(optional.readUInt32LE(row), optional.readUInt32LE(row + 4));
  };
  const [exports, debug] = [directory(0), directory(6)];
  const exported =
    exports.length >= 40 ? at(exports.readUInt32LE(28), exports.readUInt32LE(20) * 4) : Buffer.alloc(0);
  const entries = [base + optional.readUInt32LE(16)];
  for (let row = 0; row + 4 <= exported.length; row += 4) entries.push(base + exported.readUInt32LE(row));
  const arch = PE_MACHINES[coff.readUInt16LE(4)] ?? 'other';
  return { format: 'pe', arch, wordSize, isBigEndian: false, sections, entries, pdb: findPdb(file, debug) };
}

/** The debug directory's CodeView entry names it, perhaps by a path of another machine. */
function findPdb(file: string, entries: Buffer): string | undefined {
  const CODEVIEW = 2;
  for (let at = 0; at + 28 <= entries.length; at += 28) {
    if (entries.readUInt32LE(at + 12) !== CODEVIEW) continue;
    const named = textAt(
      readExtent(wholeFile(file), entries.readUInt32LE(at + 24), entries.readUInt32LE(at + 16)),
      24,
    );
    const folder = path.dirname(file);
    return [
      path.join(folder, path.win32.basename(named)),
      path.resolve(folder, named.replaceAll('\\', '/')),
    ].find(isFile);
  }
  return undefined;
}
