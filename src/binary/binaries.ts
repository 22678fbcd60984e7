// Tells what kind of binary a file is. Only its ELF, PE, Mach-O or ar header decides, never its name.
import path from 'node:path';
import { coffArch } from './coff.js';
import { elfHeader, elfSection, elfSections, ET_DYN, ET_EXEC, ET_REL, isPie } from './elf.js';
import { readExtent, wholeFile, textAt, type Extent } from './extents.js';
import { readRange, statOf } from '../system/files.js';
import { machOHeader } from './mach-o.js';

export type BinaryKind = 'program' | 'shared' | 'object' | 'archive';

const [ARCHIVE, THIN_ARCHIVE] = ['!<arch>\n', '!<thin>\n'];
const ELF_KINDS: Record<number, BinaryKind> = { [ET_REL]: 'object', [ET_EXEC]: 'program' };
const MACH_O_KINDS: Record<number, BinaryKind> = { 1: 'object', 2: 'program', 6: 'shared', 8: 'shared' };

/** On Apple's systems, bitcode comes in a wrapper with its own magic number. */
export const isBitcode = (extent: Extent): boolean =>
  ['4243c0de', 'dec0170b'].includes(readExtent(extent, 0, 4).toString('hex'));

export function binaryKind(file: string): BinaryKind | undefined {
  if (!statOf(file)?.isFile()) return undefined;
  const head = readRange(file, 0, 1024);
  const text = head.toString('latin1');
  if (text.startsWith(ARCHIVE) || text.startsWith(THIN_ARCHIVE)) return 'archive';
  if (head.length < 64) return undefined;
  const whole = wholeFile(file);
  if (isBitcode(whole) || coffArch(whole)) return 'object';
  const machO = machOHeader(whole);
  if (machO) return MACH_O_KINDS[machO.type];
  if (text.startsWith('MZ')) {
    const header = head.readUInt32LE(0x3c);
    if (text.slice(header, header + 4) !== 'PE\0\0' || header + 24 > head.length) return undefined;
    return head.readUInt16LE(header + 22) & 0x2000 ? 'shared' : 'program';
  }
  const elf = elfHeader(whole);
  if (elf?.type === ET_DYN) return isPie(whole, elf) ? 'program' : 'shared';
  return elf && ELF_KINDS[elf.type];
}

/** Whether it is an executable or a shared library. */
export const isLinked = (file: string): boolean => /^(program|shared)$/.test(binaryKind(file) ?? '');

/** Whether the folder occurs in an RPATH of this binary, or in the path of a library that it needs. */
export function loadsFrom(file: string, folder: string): boolean {
  const names = elfSection(wholeFile(file), '.dynstr') ?? machOHeader(wholeFile(file))?.loadCommands;
  return names !== undefined && readExtent(names).includes(folder);
}

/** The output of `objcopy --only-keep-debug` has a program's headers, but none of its code. */
export function isDebugFile(file: string): boolean {
  const code = elfSections(wholeFile(file)).filter(({ isCode, span }) => isCode && span > 0);
  return code.length > 0 && code.every(({ size }) => size === 0);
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
    } else if (member.name.startsWith('#1/')) {
      // BSD's ar puts a name of this length in front of the member's bytes.
      const length = Math.min(parseInt(member.name.slice(3)) || 0, member.size);
      const name = textAt(readExtent(member, 0, length), 0);
      members.push({ file, name, offset: member.offset + length, size: member.size - length });
    } else if (!member.name.startsWith('/'))
      members.push({ ...member, name: member.name.replace(/\/$/, '') });
  }
  return members.filter(({ name }) => !name.startsWith('__.SYMDEF'));
}

/** Whether an object, or any member of an archive, has only a compiler's intermediate code, as LTO leaves it. */
export const lacksMachineCode = (file: string): boolean =>
  objectsIn(file).some((object) => {
    const symbols = elfSection(object, '.strtab');
    return isBitcode(object) || (symbols !== undefined && readExtent(symbols).includes('\0__gnu_lto_slim\0'));
  });

/** A thin archive holds only the paths of its members, in a table of names that follows the symbol index. */
export function thinMembers(file: string): string[] {
  if (!statOf(file)?.isFile() || readRange(file, 0, 8).toString('latin1') !== THIN_ARCHIVE) return [];
  const sizeAt = (at: number) => parseInt(readRange(file, at + 48, 10).toString()) || 0;
  const at = readRange(file, 8, 2).toString() === '//' ? 8 : 68 + sizeAt(8) + (sizeAt(8) % 2);
  const names = readRange(file, at + 60, sizeAt(at))
    .toString()
    .split('/\n')
    .slice(0, -1);
  return names.map((name) => path.resolve(path.dirname(file), name));
}
