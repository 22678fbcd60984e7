// Takes the programs and libraries out of wheels, tarballs and Debian packages.
import fs from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import zlib from 'node:zlib';
import { isDebugFile, isLinked, binaryKind, objectsIn } from './binaries.js';
import type { Extent } from './extents.js';
import { isSymlink, makeFolder, readRange, statOf, walk } from '../system/files.js';
import { ask, type Place } from '../system/processes.js';

export interface Member {
  /** Its path in the package. */
  name: string;
  file: string;
}

type PackageKind = 'zip' | 'tar' | 'gzip' | 'deb' | 'other';

/** How each kind begins. Whatever xz, Zstandard or bzip2 has compressed is taken for a tarball. */
const MAGICS: [PackageKind, string[]][] = [
  ['zip', ['PK\x03\x04']],
  ['deb', ['!<arch>\ndebian-binary']],
  ['gzip', ['\x1f\x8b']],
  ['tar', ['\xfd7zXZ', '\x28\xb5\x2f\xfd', 'BZh']],
  // RPM, 7-Zip and SquashFS.
  ['other', ['\xed\xab\xee\xdb', '7z\xbc\xaf', 'hsqs']],
];

export function packageKind(file: string): PackageKind | undefined {
  const head = statOf(file)?.isFile() ? readRange(file, 0, 262).toString('latin1') : '';
  if (head.slice(257) === 'ustar') return 'tar';
  return MAGICS.find(([, magics]) => magics.some((magic) => head.startsWith(magic)))?.[0];
}

/** Unpacks into `folder`. Undefined for a package that cannot be opened. */
export async function binariesIn(file: string, folder: string, place: Place): Promise<Member[] | undefined> {
  const members = await unpack(file, makeFolder(folder), place);
  if (!members) return undefined;
  const binaries: Member[] = [];
  for (const [index, member] of members.entries()) {
    if (packageKind(member.file)) {
      const inner = await binariesIn(member.file, path.join(folder, `inner-${index}`), place);
      if (!inner && packageKind(file) === 'deb') return undefined;
      binaries.push(...(inner ?? []));
    } else if (holdsCode(member.file)) binaries.push(member);
  }
  return binaries;
}

/** A package of debug symbols has only the shells of programs, and dwz's file of what they share, which is an object. */
const holdsCode = (file: string) => (isLinked(file) ? !isDebugFile(file) : binaryKind(file) === 'archive');

async function unpack(file: string, folder: string, place: Place): Promise<Member[] | undefined> {
  const kind = packageKind(file);
  const whole = { file, name: path.parse(file).name, offset: 0, size: statOf(file)?.size ?? 0 };
  if (kind === 'zip') return extract(zipEntries(file), folder);
  if (kind === 'deb') return extract(objectsIn(file), folder);
  if (kind === 'other') return undefined;
  const tree = makeFolder(path.join(folder, 'tree'));
  // GNU tar takes the drive of a Windows path for a remote host.
  const { status } = await ask(['tar', '-xf', path.relative(tree, file)], { ...place, cwd: tree });
  const files = status === 0 ? [...walk(tree)].filter((each) => !isSymlink(each)) : [];
  if (files.length > 0) return files.map((each) => ({ name: path.relative(tree, each), file: each }));
  return kind === 'gzip' ? extract([{ ...whole, inflate: zlib.createGunzip }], folder) : undefined;
}

interface Packed extends Extent {
  inflate?: () => zlib.Gunzip | zlib.InflateRaw;
}

async function extract(entries: Packed[] | undefined, folder: string): Promise<Member[] | undefined> {
  if (!entries) return undefined;
  const members: Member[] = [];
  for (const [index, { file, name, offset, size, inflate }] of entries
    .filter((each) => each.size > 0)
    .entries()) {
    const target = path.join(folder, String(index));
    const source = fs.createReadStream(file, { start: offset, end: offset + size - 1 });
    try {
      await pipeline([source, ...(inflate ? [inflate()] : []), fs.createWriteStream(target)]);
    } catch (cause) {
      if (!(cause as NodeJS.ErrnoException).code?.startsWith('Z_')) throw cause;
      return undefined;
    }
    members.push({ name, file: target });
  }
  return members;
}

/** From the central directory. Undefined for ZIP64, and for any compression but Deflate. */
function zipEntries(file: string): Packed[] | undefined {
  const [STORED, DEFLATED, TOO_LARGE] = [0, 8, 0xffffffff];
  const tail = readRange(file, Math.max(0, (statOf(file)?.size ?? 0) - 66_000), 66_000);
  const end = tail.lastIndexOf('PK\x05\x06');
  if (end < 0 || end + 22 > tail.length || tail.readUInt32LE(end + 16) === TOO_LARGE) return undefined;
  const directory = readRange(file, tail.readUInt32LE(end + 16), tail.readUInt32LE(end + 12));
  const entries: Packed[] = [];
  for (let at = 0; at + 46 <= directory.length;) {
    const short = (field: number) => directory.readUInt16LE(at + field);
    const [method, size, header] = [
      short(10),
      directory.readUInt32LE(at + 20),
      directory.readUInt32LE(at + 42),
    ];
    const local = readRange(file, header, 30);
    if (local.length < 30 || size === TOO_LARGE || (method !== STORED && method !== DEFLATED))
      return undefined;
    entries.push({
      file,
      name: directory.toString('utf8', at + 46, at + 46 + short(28)),
      offset: header + 30 + local.readUInt16LE(26) + local.readUInt16LE(28),
      size,
      ...(method === DEFLATED && { inflate: zlib.createInflateRaw }),
    });
    at += 46 + short(28) + short(30) + short(32);
  }
  return entries;
}
