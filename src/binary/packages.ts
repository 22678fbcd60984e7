// Extracts the programs and libraries from wheels, ZIP files, tarballs and Debian packages.
import fs from 'node:fs';
import path from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import zlib from 'node:zlib';
import yauzl from 'yauzl';
import { isSymlink, makeFolder, readRange, statOf, walk } from '../system/files.js';
import { runAndCapture, type Place } from '../system/processes.js';
import { binaryKind, isDebugFile, isLinked, objectsIn } from './binaries.js';

export interface PackageMember {
  /** Its path in the package. */
  name: string;
  /** Where it was extracted to. */
  file: string;
}

type PackageKind = 'zip' | 'tar' | 'deb' | 'gzip' | 'xz' | 'zstd' | 'bzip2' | 'other';

/** The magic numbers of each kind. */
const MAGICS: [PackageKind, string[]][] = [
  ['zip', ['PK\x03\x04']],
  ['deb', ['!<arch>\ndebian-binary']],
  ['gzip', ['\x1f\x8b']],
  ['xz', ['\xfd7zXZ']],
  ['zstd', ['\x28\xb5\x2f\xfd']],
  ['bzip2', ['BZh']],
  // RPM, 7-Zip and SquashFS.
  ['other', ['\xed\xab\xee\xdb', '7z\xbc\xaf', 'hsqs']],
];

const SUFFIXES = { xz: '.xz', zstd: '.zst', bzip2: '.bz2' };

export function packageKind(file: string): PackageKind | undefined {
  const head = statOf(file)?.isFile() ? readRange(file, 0, 262).toString('latin1') : '';
  if (head.slice(257) === 'ustar') return 'tar';
  return MAGICS.find(([, magics]) => magics.some((magic) => head.startsWith(magic)))?.[0];
}

/** Extracts into `folder`, and opens nested packages too. Undefined for a package that cannot be opened. */
export async function binariesIn(
  file: string,
  folder: string,
  place: Place,
): Promise<PackageMember[] | undefined> {
  const members = await unpack(file, makeFolder(folder), place).catch((cause: unknown) => {
    // Only zlib and yauzl throw errors with no system call, and they do so for damaged or unsupported data.
    if (place.signal?.aborted || (cause as NodeJS.ErrnoException).syscall) throw cause;
    return undefined;
  });
  if (!members) return undefined;
  const binaries: PackageMember[] = [];
  for (const [index, member] of members.entries()) {
    if (packageKind(member.file)) {
      const inner = await binariesIn(member.file, path.join(folder, `inner-${index}`), place);
      // Among other files, a nested package may be mere data. Here it is all that there is.
      if (!inner && (packageKind(file) === 'deb' || member.name === path.parse(file).name)) return undefined;
      binaries.push(...(inner ?? []));
    } else if (holdsCode(member.file)) binaries.push(member);
  }
  return binaries;
}

/** A package of debug symbols holds programs without code, and an object file in which dwz keeps what they share. */
const holdsCode = (file: string) => (isLinked(file) ? !isDebugFile(file) : binaryKind(file) === 'archive');

async function unpack(file: string, folder: string, place: Place): Promise<PackageMember[] | undefined> {
  const kind = packageKind(file);
  if (kind === 'other') return undefined;
  const members: PackageMember[] = [];
  // Files are numbered, so that no member's name can lead out of the folder.
  const extract = async (name: string, ...source: [Readable] | [Readable, zlib.Gunzip]) => {
    const target = path.join(folder, String(members.length));
    await pipeline([...source, fs.createWriteStream(target)]);
    members.push({ name, file: target });
  };
  const tree = makeFolder(path.join(folder, 'tree'));
  const extractAll = async (argv: string[]) => {
    const { status } = await runAndCapture(argv, { ...place, cwd: tree });
    const files = status === 0 ? [...walk(tree)].filter((each) => !isSymlink(each)) : [];
    return files.map((each) => ({ name: path.relative(tree, each), file: each }));
  };
  if (kind === 'zip') {
    const zip = await yauzl.openPromise(file, { decodeStrings: false });
    for await (const entry of zip.eachEntry())
      if (entry.uncompressedSize > 0)
        await extract(entry.fileNameRaw.toString(), await zip.openReadStreamPromise(entry));
  } else if (kind === 'deb') {
    // dpkg has every compression built in, whereas tar needs a program for each.
    const files = await extractAll(['dpkg-deb', '-x', path.relative(tree, file), '.']);
    if (files.length > 0) return files;
    for (const { name, offset, size } of objectsIn(file))
      if (size > 0) await extract(name, fs.createReadStream(file, { start: offset, end: offset + size - 1 }));
  } else {
    // The path is relative because GNU tar takes a Windows drive letter for a remote host.
    const files = await extractAll(['tar', '-xf', path.relative(tree, file)]);
    if (files.length > 0) return files;
    if (kind === 'tar' || kind === undefined) return undefined;
    // It may be a single compressed file.
    const { name } = path.parse(file);
    if (kind !== 'gzip') return decompress(kind, file, { name, file: path.join(folder, 'content') }, place);
    await extract(name, fs.createReadStream(file), zlib.createGunzip());
  }
  return members;
}

async function decompress(tool: keyof typeof SUFFIXES, file: string, member: PackageMember, place: Place) {
  const copy = member.file + SUFFIXES[tool];
  fs.copyFileSync(file, copy, fs.constants.COPYFILE_FICLONE);
  return (await runAndCapture([tool, '-d', copy], place)).status === 0 ? [member] : undefined;
}
