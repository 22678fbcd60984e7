// Just enough of ELF, PE, Mach-O and ar to tell what a build made.
import { coffArch, coffSections } from './coff.js';
import { fileHolds, readRange, statOf } from './files.js';

export type BinaryKind = 'program' | 'shared' | 'object' | 'archive';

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

const ELF = '\x7fELF';
const ARCHIVE = '!<arch>\n';
const BITCODE = 'BC\xc0\xde';
const MACH_O_KINDS: Record<number, BinaryKind> = { 1: 'object', 2: 'program', 6: 'shared', 8: 'shared' };

export function binaryKind(file: string): BinaryKind | undefined {
  if (!statOf(file)?.isFile()) return undefined;
  const head = readRange(file, 0, 1024);
  const text = head.toString('latin1');
  if (text.startsWith(ARCHIVE) || text.startsWith('!<thin>\n')) return 'archive';
  if (head.length < 64) return undefined;
  if (text.startsWith(BITCODE) || coffArch(wholeFile(file))) return 'object';
  // A universal binary lists a few slices. A Java class has the same magic, and then a version of 45 or more.
  const isUniversal = head.readUInt32BE(0) === 0xcafebabe && head.readUInt32BE(4) < 45;
  const slice = isUniversal ? readRange(file, head.readUInt32BE(16), 16) : head;
  if (slice.length >= 16 && slice.readUInt32LE(0) === 0xfeedfacf) return MACH_O_KINDS[slice.readUInt32LE(12)];
  if (text.startsWith('MZ')) {
    const header = head.readUInt32LE(0x3c);
    if (text.slice(header, header + 4) !== 'PE\0\0' || header + 24 > head.length) return undefined;
    return head.readUInt16LE(header + 22) & 0x2000 ? 'shared' : 'program';
  }
  if (!text.startsWith(ELF)) return undefined;
  const type = elfFields(head).half(head, 16);
  if (type === 1) return 'object';
  if (type === 2) return 'program';
  // A position-independent program has the type of a shared library.
  if (type === 3) return /\.so(\.|$)/.test(file) ? 'shared' : 'program';
  return undefined;
}

export const isLinked = (file: string): boolean => /^(program|shared)$/.test(binaryKind(file) ?? '');

function elfFields(header: Buffer) {
  const wide = header[4] === 2;
  const read = (size: number) => (bytes: Buffer, at: number) =>
    header[5] === 2 ? bytes.readUIntBE(at, size) : bytes.readUIntLE(at, size);
  const long = (bytes: Buffer, at: number) =>
    Number(header[5] === 2 ? bytes.readBigUInt64BE(at) : bytes.readBigUInt64LE(at));
  return { wide, half: read(2), word: read(4), address: wide ? long : read(4) };
}

/** The sections of an ELF file. Anything else has none. */
export function elfSections(extent: Extent): Extent[] {
  const header = readExtent(extent, 0, 64);
  if (header.length < 64 || !header.toString('latin1').startsWith(ELF)) return [];
  const { wide, half, word, address } = elfFields(header);
  const tableOffset = address(header, wide ? 40 : 32);
  const rowSize = wide ? 64 : 40;
  const parseRow = (row: Buffer) => ({
    nameOffset: word(row, 0),
    offset: extent.offset + address(row, wide ? 24 : 16),
    size: address(row, wide ? 32 : 20),
    link: word(row, wide ? 40 : 24),
  });
  const firstRow = readExtent(extent, tableOffset, rowSize);
  if (tableOffset === 0 || firstRow.length < rowSize) return [];
  // With 65,280 sections or more, the first row holds what the header has no room for.
  const first = parseRow(firstRow);
  const table = readExtent(extent, tableOffset, (half(header, wide ? 60 : 48) || first.size) * rowSize);
  const rows = Array.from({ length: Math.floor(table.length / rowSize) }, (_, index) =>
    parseRow(table.subarray(index * rowSize)),
  );
  const namesIndex = half(header, wide ? 62 : 50);
  const namesRow = rows[namesIndex === 0xffff ? first.link : namesIndex];
  if (!namesRow) return [];
  const names = readRange(extent.file, namesRow.offset, namesRow.size);
  return rows.map(({ nameOffset, offset, size }) => {
    const name = names.toString('latin1', nameOffset, names.indexOf(0, nameOffset));
    return { file: extent.file, name, offset, size };
  });
}

export const elfSection = (extent: Extent, name: string): Extent | undefined =>
  elfSections(extent).find((section) => section.name === name);

/** Whether an ELF object defines a function that is picked by a resolver at load time. */
export function definesIfunc(file: string): boolean {
  const table = elfSection(wholeFile(file), '.symtab');
  if (!table) return false;
  const [rowSize, infoOffset] = elfFields(readRange(file, 0, 64)).wide ? [24, 4] : [16, 12];
  const symbols = readExtent(table);
  const STT_GNU_IFUNC = 10;
  for (let at = infoOffset; at < symbols.length; at += rowSize) {
    if ((symbols.readUInt8(at) & 0xf) === STT_GNU_IFUNC) return true;
  }
  return false;
}

/** The members of an archive, or the file itself if it is not one. */
export function objectsIn(file: string): Extent[] {
  const whole = wholeFile(file);
  if (whole.size === 0) return [];
  if (readExtent(whole, 0, 8).toString('latin1') !== ARCHIVE) return [whole];
  const members: Extent[] = [];
  let longNames = '';
  for (let at = 8; at + 60 <= whole.size;) {
    const header = readExtent(whole, at, 60).toString('latin1');
    const member = {
      file,
      name: header.slice(0, 16).trimEnd(),
      offset: at + 60,
      size: parseInt(header.slice(48)),
    };
    if (!(member.size >= 0)) break;
    at = member.offset + member.size + (member.size % 2);
    if (member.name === '//') longNames = readExtent(member).toString('latin1');
    else if (/^\/\d+$/.test(member.name)) {
      const start = Number(member.name.slice(1));
      members.push({ ...member, name: longNames.slice(start, start + 4096).split(/\/\n|\0/)[0] ?? '' });
    } else if (!member.name.startsWith('/'))
      members.push({ ...member, name: member.name.replace(/\/$/, '') });
  }
  return members;
}

/** What made an object, as far as it says so itself. */
export function producerOf(object: Extent): 'compiler' | 'go' | 'unknown' {
  const sections = elfSections(object);
  if (sections.some(({ name }) => name === '.go.buildinfo' || name === '.gopclntab')) return 'go';
  const comment = sections.find(({ name }) => name === '.comment');
  // COFF has no such section. Compilers, but not assemblers, write unwind tables for every function.
  if (coffSections(object).some(({ name }) => name.startsWith('.pdata'))) return 'compiler';
  const signature = comment ? readExtent(comment).toString('latin1') : '';
  const compiled =
    /GCC:|clang version|rustc version|ldc version/.test(signature) ||
    readExtent(object, 0, 4).toString('latin1') === BITCODE;
  return compiled ? 'compiler' : 'unknown';
}

/** The names of LLVM's counter sections, and a variable that only libgcov reads. */
const INSTRUMENTATION_MARKS = ['__llvm_prf_cnts', '.lprfc', 'GCOV_PREFIX_STRIP'];

/** Programs such as compilers hold these marks as data, so compare with a plain build where there is one. */
export function looksInstrumented(file: string): boolean {
  const objects = objectsIn(file).map(elfSections);
  if (objects.every((sections) => sections.length === 0)) return fileHolds(file, INSTRUMENTATION_MARKS);
  if (objects.some((sections) => sections.some(({ name }) => name === '__llvm_prf_cnts'))) return true;
  return fileHolds(file, isLinked(file) ? ['GCOV_PREFIX_STRIP'] : ['__gcov_merge_add']);
}
