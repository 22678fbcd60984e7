// Reads a linked program or library, ELF or PE, as a list of sections with their addresses.
import path from 'node:path';
import { COFF_MACHINES, SECTION_ROW_BYTES } from './coff.js';
import { elfHeader, elfSections, ET_DYN, type ElfHeader } from './elf.js';
import { numberReader, readExtent, rowsOf, textAt, wholeFile, type Section } from './extents.js';
import { fileHolds, isFile, readRange } from '../system/files.js';

export interface Image {
  format: 'elf' | 'pe';
  arch: 'x86_64' | 'x86' | 'aarch64' | 'other';
  wordSize: 4 | 8;
  isBigEndian: boolean;
  sections: Section[];
  /** ELF's `ET_DYN`: every address in its data is a relocation. */
  isPositionIndependent?: boolean;
  /** The addresses of its entry point and, for PE, of its exports. */
  entries: number[];
  /** The path of a PE file's PDB, if that exists. */
  pdb?: string;
}

const ELF_MACHINES: Record<number, Image['arch']> = { 3: 'x86', 62: 'x86_64', 183: 'aarch64' };

/** Undefined for any other kind of file, and for one that is cut short. */
export function readImage(file: string): Image | undefined {
  const head = readRange(file, 0, 64);
  try {
    const elf = elfHeader(wholeFile(file));
    if (elf) return readElf(file, elf);
    return head.toString('latin1', 0, 2) === 'MZ' ? readPe(file, head) : undefined;
  } catch (cause) {
    if (cause instanceof RangeError) return undefined;
    throw cause;
  }
}

function readElf(file: string, { wordSize, isBigEndian, type, machine, entry }: ElfHeader): Image {
  return {
    format: 'elf',
    arch: ELF_MACHINES[machine] ?? 'other',
    wordSize,
    isBigEndian,
    sections: elfSections(wholeFile(file)),
    entries: [entry],
    isPositionIndependent: type === ET_DYN,
  };
}

function readPe(file: string, head: Buffer): Image | undefined {
  const start = head.readUInt32LE(0x3c);
  const coff = readRange(file, start, 24);
  if (coff.toString('latin1', 0, 4) !== 'PE\0\0') return undefined;
  const optional = readRange(file, start + 24, coff.readUInt16LE(20));
  const wordSize = optional.readUInt16LE(0) === 0x20b ? 8 : 4;
  const base = numberReader({ isBigEndian: false })(optional, 32 - wordSize, wordSize);
  const table = readRange(file, start + 24 + optional.length, coff.readUInt16LE(6) * SECTION_ROW_BYTES);
  const longNames = coff.readUInt32LE(12) + coff.readUInt32LE(16) * 18;
  const [EXECUTABLE, DISCARDABLE] = [0x20000000, 0x02000000];
  const sections = rowsOf(table, SECTION_ROW_BYTES).map((row): Section => {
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
  const entries = [optional.subarray(16), ...rowsOf(exported, 4)].map((row) => base + row.readUInt32LE(0));
  const arch = COFF_MACHINES[coff.readUInt16LE(4)] ?? 'other';
  return { format: 'pe', arch, wordSize, isBigEndian: false, sections, entries, pdb: findPdb(file, debug) };
}

/** The CodeView entry of the debug directory names the PDB, perhaps by a path on another machine. */
function findPdb(file: string, entries: Buffer): string | undefined {
  const CODEVIEW = 2;
  const row = rowsOf(entries, 28).find((each) => each.readUInt32LE(12) === CODEVIEW);
  if (!row) return undefined;
  const entry = readExtent(wholeFile(file), row.readUInt32LE(24), row.readUInt32LE(16));
  const [guid, named] = [entry.subarray(4, 20), textAt(entry, 24)];
  const folder = path.dirname(file);
  const [first, second] = [
    path.join(folder, path.win32.basename(named)),
    path.resolve(folder, named.replaceAll('\\', '/')),
  ].filter(isFile);
  // A PDB of the same name beside the program may be left from another build.
  return first && second && first !== second && !fileHolds(first, [guid]) ? second : first;
}
