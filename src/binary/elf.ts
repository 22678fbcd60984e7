// The header and the sections of an ELF file, of either word size and byte order.
import { numberReader, readExtent, textAt, wholeFile, type Extent, type Section } from './extents.js';

export interface ElfHeader {
  wordSize: 4 | 8;
  isBigEndian: boolean;
  type: number;
  machine: number;
  entry: number;
  sectionTable: { offset: number; rows: number; namesRow: number };
}

const [SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_X86_64_LARGE] = [1, 2, 4, 0x10000000];
const [SHT_NOBITS, SHN_XINDEX, STT_GNU_IFUNC] = [8, 0xffff, 10];

/** Undefined for any other kind of file. */
export function elfHeader(extent: Extent): ElfHeader | undefined {
  const head = readExtent(extent, 0, 64);
  if (head.length < 64 || head.toString('latin1', 0, 4) !== '\x7fELF') return undefined;
  const [wordSize, isBigEndian] = [head[4] === 2 ? 8 : 4, head[5] === 2] as const;
  const read = (at: number, size: number) => numberReader({ isBigEndian })(head, at, size);
  return {
    wordSize,
    isBigEndian,
    type: read(16, 2),
    machine: read(18, 2),
    entry: read(24, wordSize),
    sectionTable: {
      offset: read(24 + 2 * wordSize, wordSize),
      rows: read(36 + 3 * wordSize, 2),
      namesRow: read(38 + 3 * wordSize, 2),
    },
  };
}

/** Anything but ELF has none. */
export function elfSections(extent: Extent): Section[] {
  const header = elfHeader(extent);
  if (!header?.sectionTable.offset) return [];
  const { wordSize, sectionTable } = header;
  const [read, rowSize] = [numberReader(header), 16 + 6 * wordSize];
  const parseRow = (row: Buffer) => {
    const word = (field: number) => read(row, 8 + field * wordSize, wordSize);
    const [type, flags, span] = [read(row, 4, 4), word(0), word(3)];
    return {
      file: extent.file,
      nameAt: read(row, 0, 4),
      type,
      link: read(row, 8 + 4 * wordSize, 4),
      address: word(1),
      offset: extent.offset + word(2),
      span,
      size: type === SHT_NOBITS ? 0 : span,
      isCode: (flags & SHF_EXECINSTR) !== 0,
      isWritable: (flags & SHF_WRITE) !== 0,
      isLoaded: (flags & (SHF_ALLOC | SHF_X86_64_LARGE)) === SHF_ALLOC,
    };
  };
  const readRows = (count: number) => {
    const table = readExtent(extent, sectionTable.offset, count * rowSize);
    return Array.from({ length: Math.floor(table.length / rowSize) }, (_, index) =>
      parseRow(table.subarray(index * rowSize)),
    );
  };
  // With 65,280 sections or more, the first row holds what the header has no room for.
  const [first] = readRows(1);
  if (!first) return [];
  const rows = readRows(sectionTable.rows || first.span);
  const namesRow = rows[sectionTable.namesRow === SHN_XINDEX ? first.link : sectionTable.namesRow];
  if (!namesRow) return [];
  const names = readExtent({ ...namesRow, name: '' });
  return rows.map(({ nameAt, ...row }) => ({ ...row, name: textAt(names, nameAt) }));
}

export const elfSection = (extent: Extent, name: string): Section | undefined =>
  elfSections(extent).find((section) => section.name === name);

/** Whether an object defines a function that is picked by a resolver at load time. */
export function definesIfunc(file: string): boolean {
  const table = elfSection(wholeFile(file), '.symtab');
  if (!table) return false;
  const [rowSize, infoOffset] = elfHeader(wholeFile(file))?.wordSize === 8 ? [24, 4] : [16, 12];
  const symbols = readExtent(table);
  for (let at = infoOffset; at < symbols.length; at += rowSize) {
    if ((symbols.readUInt8(at) & 0xf) === STT_GNU_IFUNC) return true;
  }
  return false;
}
