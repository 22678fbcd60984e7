// The tables of an ELF file, in either word size and byte order. A table that is cut short yields the rows that are there.
import { remember } from '../base/collections.js';
import { numberReader, readExtent, rowsOf, textAt, wholeFile, type Extent, type Section } from './extents.js';

export interface ElfHeader {
  wordSize: 4 | 8;
  isBigEndian: boolean;
  type: number;
  machine: number;
  entry: number;
  segmentTable: { offset: number; rows: number };
  sectionTable: { offset: number; rows: number; namesRow: number };
}

export const [ET_REL, ET_EXEC, ET_DYN] = [1, 2, 3];
export const [PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE] = [1, 2, 3, 4];

/** The tags of the dynamic section. */
export const DT = {
  ...{ NEEDED: 1, HASH: 4, STRTAB: 5, SYMTAB: 6, STRSZ: 10, SONAME: 14, RPATH: 15, DEBUG: 21, BIND_NOW: 24 },
  ...{ INIT_ARRAYSZ: 27, FINI_ARRAYSZ: 28 },
  ...{ RUNPATH: 29, FLAGS: 30, GNU_HASH: 0x6ffffef5, VERSYM: 0x6ffffff0, FLAGS_1: 0x6ffffffb },
  ...{ VERDEF: 0x6ffffffc, VERNEED: 0x6ffffffe, VERNEEDNUM: 0x6fffffff },
};

const [SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_COMPRESSED, SHF_X86_64_LARGE] = [1, 2, 4, 0x800, 0x10000000];
const [SHT_NOBITS, SHN_XINDEX, DF_1_PIE] = [8, 0xffff, 0x8000000];
const [SHT_GROUP, STB_WEAK] = [17, 2];
export const [SHT_SYMTAB, SHT_DYNSYM, STT_FUNC, STT_GNU_IFUNC] = [2, 11, 2, 10];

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
    segmentTable: { offset: read(24 + wordSize, wordSize), rows: read(32 + 3 * wordSize, 2) },
    sectionTable: {
      offset: read(24 + 2 * wordSize, wordSize),
      rows: read(36 + 3 * wordSize, 2),
      namesRow: read(38 + 3 * wordSize, 2),
    },
  };
}

/** Empty for a file that is not ELF. */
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
      isCompressed: (flags & SHF_COMPRESSED) !== 0,
      isLoaded: (flags & (SHF_ALLOC | SHF_X86_64_LARGE)) === SHF_ALLOC,
    };
  };
  const readRows = (count: number) =>
    rowsOf(readExtent(extent, sectionTable.offset, count * rowSize), rowSize).map(parseRow);
  // With 65,280 sections or more, the first row holds the counts that do not fit in the header.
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

/** In hexadecimal. It follows the note's header and the name "GNU". */
export function buildIdOf(file: string): string | undefined {
  const note = elfSection(wholeFile(file), '.note.gnu.build-id');
  return note && readExtent(note, 16).toString('hex');
}

export interface ElfSegment extends Extent {
  type: number;
  address: number;
  isExecutable: boolean;
}

export function elfSegments(whole: Extent, header: ElfHeader): ElfSegment[] {
  const { wordSize, segmentTable } = header;
  const [read, rowSize] = [numberReader(header), 8 + 6 * wordSize];
  return rowsOf(readExtent(whole, segmentTable.offset, segmentTable.rows * rowSize), rowSize).map((row) => {
    const word = (index: number) => read(row, index * wordSize, wordSize);
    return {
      ...{ ...whole, offset: word(1), size: word(4) },
      ...{ type: read(row, 0, 4), address: word(2) },
      isExecutable: (read(row, wordSize === 8 ? 4 : 24, 4) & 1) !== 0,
    };
  });
}

/** The values of each tag in the dynamic section. */
export function dynamicTags(segments: readonly ElfSegment[], header: ElfHeader): Map<number, number[]> {
  const [read, { wordSize }] = [numberReader(header), header];
  const dynamic = segments.find(({ type }) => type === PT_DYNAMIC);
  const tags = new Map<number, number[]>();
  for (const row of dynamic ? rowsOf(readExtent(dynamic), 2 * wordSize) : []) {
    const tag = read(row, 0, wordSize);
    if (tag === 0) break;
    remember(tags, tag, () => []).push(read(row, wordSize, wordSize));
  }
  return tags;
}

/** Tells a position-independent executable from a shared library. Both have the type ET_DYN. */
export function isPie(whole: Extent, header: ElfHeader): boolean {
  const segments = elfSegments(whole, header);
  const tags = dynamicTags(segments, header);
  // Old linkers do not set DF_1_PIE, but they give DT_DEBUG only to executables, including static ones.
  if ((tags.get(DT.FLAGS_1)?.[0] ?? 0) & DF_1_PIE || tags.has(DT.DEBUG)) return true;
  // A library that can also be run, such as libc.so.6, has both an interpreter and a soname.
  return segments.some(({ type }) => type === PT_INTERP) && !tags.has(DT.SONAME);
}

/** The rows of a symbol table. `nameAt` is an offset into its string table. */
export function elfSymbols(table: Buffer, header: Pick<ElfHeader, 'wordSize' | 'isBigEndian'>) {
  const [read, { wordSize }] = [numberReader(header), header];
  const infoAt = wordSize === 8 ? 4 : 12;
  return rowsOf(table, 8 + 2 * wordSize).map((row) => ({
    nameAt: read(row, 0, 4),
    value: read(row, wordSize, wordSize),
    size: read(row, 2 * wordSize, wordSize),
    type: read(row, infoAt, 1) & 0xf,
    /** Global or weak, and of default visibility. */
    isPublic: read(row, infoAt, 1) >> 4 !== 0 && (read(row, infoAt + 1, 1) & 3) === 0,
    isDefined: read(row, infoAt + 2, 2) !== 0,
    isWeak: read(row, infoAt, 1) >> 4 === STB_WEAK,
    section: read(row, infoAt + 2, 2),
  }));
}

/** The definitions that an object's source declares weak. Inline functions and templates are weak too, but in section groups. */
export function declaredWeak(object: Extent): string[] {
  const [header, sections] = [elfHeader(object), elfSections(object)];
  const table = sections.find(({ type }) => type === SHT_SYMTAB);
  const strings = sections[table?.link ?? -1];
  if (!header || !table || !strings) return [];
  const [read, names] = [numberReader(header), readExtent(strings)];
  // A group is a word of flags and then the indexes of its sections.
  const groups = sections.filter(({ type }) => type === SHT_GROUP);
  const grouped = new Set(
    groups.flatMap((group) => rowsOf(readExtent(group, 4), 4).map((row) => read(row, 0, 4))),
  );
  return elfSymbols(readExtent(table), header)
    .filter(({ isWeak, isDefined, section }) => isWeak && isDefined && !grouped.has(section))
    .map(({ nameAt }) => textAt(names, nameAt));
}

/** Whether an object file defines a function that a resolver selects at load time. */
export function definesIfunc(file: string): boolean {
  const [header, table] = [elfHeader(wholeFile(file)), elfSection(wholeFile(file), '.symtab')];
  return (
    !!header && !!table && elfSymbols(readExtent(table), header).some(({ type }) => type === STT_GNU_IFUNC)
  );
}
