// Just enough of ELF, PE, Mach-O and ar to tell what a build made.
import { coffArch } from './coff.js';
import { elfHeader, elfSection, elfSections } from './elf.js';
import { readExtent, wholeFile, textAt, type Extent } from './extents.js';
import { readRange, statOf } from '../system/files.js';
import { machOHeader } from './mach-o.js';

export type BinaryKind = 'program' | 'shared' | 'object' | 'archive';

const ARCHIVE = '!<arch>\n';
const MACH_O_KINDS: Record<number, BinaryKind> = { 1: 'object', 2: 'program', 6: 'shared', 8: 'shared' };

/** For Apple's systems, bitcode comes in a wrapper with a magic of its own. */
export const isBitcode = (extent: Extent): boolean =>
  ['4243c0de', 'dec0170b'].includes(readExtent(extent, 0, 4).toString('hex'));

export function binaryKind(file: string): BinaryKind | undefined {
  if (!statOf(file)?.isFile()) return undefined;
  const head = readRange(file, 0, 1024);
  const text = head.toString('latin1');
  if (text.startsWith(ARCHIVE) || text.startsWith('!<thin>\n')) return 'archive';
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
  const type = elfHeader(whole)?.type;
  if (type === 1) return 'object';
  if (type === 2) return 'program';
  // A position-independent program has the type of a shared library.
  if (type === 3) return /\.so(\.|$)/.test(file) ? 'shared' : 'program';
  return undefined;
}

export const isLinked = (file: string): boolean => /^(program|shared)$/.test(binaryKind(file) ?? '');

/** Whether a program or library names this folder where the loader looks: in an RPATH, or a library's path. */
export function loadsFrom(file: string, folder: string): boolean {
  const names = elfSection(wholeFile(file), '.dynstr') ?? machOHeader(wholeFile(file))?.loadCommands;
  return names !== undefined && readExtent(names).includes(folder);
}

/** What `objcopy --only-keep-debug` leaves of a program has its headers, and none of its code. */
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
