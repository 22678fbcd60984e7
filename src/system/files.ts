import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { orUndefined } from '../base/attempts.js';
import { linkStatOf, readFolder, resolveLinks, systemPath } from './file-names.js';
import { comparable, isWindows, PROGRAM_SUFFIXES, programSpellings } from './platform.js';

/** Like `fs.statSync`, but undefined for anything that cannot be reached. */
export const statOf = (file: string): fs.Stats | undefined =>
  orUndefined(() => fs.statSync(systemPath(file), { throwIfNoEntry: false }));

export const isFile = (file: string): boolean => statOf(file)?.isFile() ?? false;

export function isProgram(file: string): boolean {
  if (isWindows) return PROGRAM_SUFFIXES.includes(path.extname(file).toLowerCase()) && isFile(file);
  const stats = statOf(file);
  return stats !== undefined && stats.isFile() && (stats.mode & 0o111) !== 0;
}

export const isScript = (file: string): boolean => isFile(file) && readRange(file, 0, 2).toString() === '#!';

export const isSymlink = (file: string): boolean => linkStatOf(file)?.isSymbolicLink() ?? false;

/** Resolves the symlinks in as much of the path as exists. */
export function realPath(file: string): string {
  try {
    return resolveLinks(file);
  } catch {
    const parent = path.dirname(file);
    return parent === file ? file : path.join(realPath(parent), path.basename(file));
  }
}

export const isInside = (folder: string, file: string): boolean =>
  `${comparable(file)}/`.startsWith(comparable(folder).replace(/\/?$/, '/'));

export const listFolder = (folder: string): string[] =>
  statOf(folder)?.isDirectory() ? fs.readdirSync(folder).sort() : [];

/** Every file and symlink below `folder`, without following links. */
export function* walk(folder: string, enter: (folder: string) => boolean = () => true): Generator<string> {
  for (const entry of readFolder(folder)) {
    const file = path.join(folder, entry.name);
    if (!entry.isDirectory()) yield file;
    else if (enter(file)) yield* walk(file, enter);
  }
}

export function remove(target: string): void {
  try {
    // Windows keeps a file locked for a moment after its process is killed.
    fs.rmSync(systemPath(target), { recursive: true, force: true, maxRetries: isWindows ? 10 : 0 });
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'EACCES') throw cause;
    // Builds leave read-only folders, as `make distcheck` and Go's module cache do.
    allowWriting(target);
    fs.rmSync(systemPath(target), { recursive: true, force: true });
  }
}

function allowWriting(folder: string): void {
  fs.chmodSync(systemPath(folder), 0o700);
  for (const entry of readFolder(folder)) {
    if (entry.isDirectory()) allowWriting(path.join(folder, entry.name));
  }
}

export function makeFolder(folder: string): string {
  fs.mkdirSync(systemPath(folder), { recursive: true });
  return folder;
}

export function emptyFolder(folder: string): string {
  remove(folder);
  return makeFolder(folder);
}

const SCANNER_PATIENCE_MS = 10_000;

/** On Windows a virus scanner opens each new file. Until it is done, neither the file nor its folder can be renamed. */
function whenReleased(target: string, rename: () => void): void {
  for (let waitedMs = 0, pauseMs = 5; ; waitedMs += pauseMs, pauseMs = Math.min(2 * pauseMs, 250)) {
    try {
      rename();
      return;
    } catch (cause) {
      const isRefused =
        isWindows && /^(EPERM|EACCES|EBUSY)$/.test((cause as NodeJS.ErrnoException).code ?? '');
      // A folder in the target's place causes the same error, and will stay there.
      if (!isRefused || statOf(target)?.isDirectory() || waitedMs > SCANNER_PATIENCE_MS) throw cause;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, pauseMs);
    }
  }
}

/** Renames a file or a folder. Unlike `fs.renameSync`, this waits for a virus scanner. */
export const move = (from: string, to: string): void =>
  whenReleased(to, () => fs.renameSync(systemPath(from), systemPath(to)));

/** Writes atomically. A symlink at that path is replaced, never followed. */
export function writeWhole(file: string, data: string | Buffer, mode?: number): void {
  makeFolder(path.dirname(file));
  if (isSymlink(file)) fs.unlinkSync(file);
  whenReleased(file, () => writeFileAtomic.sync(file, data, { mode, fsync: false }));
}

/** Opens a new, empty file for appending. A symlink at that path is replaced, never followed. */
export function createFile(file: string): number {
  makeFolder(path.dirname(file));
  fs.rmSync(file, { force: true });
  // MSYS programs cannot write to a Windows handle that may only append.
  return fs.openSync(file, isWindows ? 'wx' : 'ax');
}

export const writeJson = (file: string, value: unknown): void =>
  writeWhole(file, `${JSON.stringify(value, null, 2)}\n`);

/** Reads a JSON file that pgokit wrote for itself. Undefined if it is missing or damaged. */
export const tryReadJson = (file: string): unknown =>
  orUndefined((): unknown => JSON.parse(fs.readFileSync(file, 'utf8')));

/** Reads UTF-8 text, and drops any byte order mark. */
export const readText = (file: string): string => new TextDecoder().decode(fs.readFileSync(file));

export function readRange(file: string, offset: number, length: number): Buffer {
  const descriptor = fs.openSync(systemPath(file), 'r');
  try {
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(length, fs.fstatSync(descriptor).size - offset)));
    return buffer.subarray(0, fs.readSync(descriptor, buffer, 0, buffer.length, offset));
  } finally {
    fs.closeSync(descriptor);
  }
}

const CHUNK_BYTES = 1 << 20;

/** The file in pieces, each of which starts with the last `overlap` bytes of the one before. */
export function* chunks(file: string, overlap = 0, from = 0): Generator<Buffer> {
  const { size } = fs.statSync(systemPath(file));
  for (let offset = from; offset < size; offset += CHUNK_BYTES) {
    const start = Math.max(from, offset - overlap);
    yield readRange(file, start, offset + CHUNK_BYTES - start);
  }
}

export function fileSha256(file: string): string {
  const hash = createHash('sha256');
  for (const chunk of chunks(file)) hash.update(chunk);
  return hash.digest('hex');
}

export function fileHolds(file: string, needles: readonly (string | Buffer)[]): boolean {
  const overlap = Math.max(0, ...needles.map((needle) => Buffer.byteLength(needle)));
  for (const chunk of chunks(file, overlap))
    if (needles.some((needle) => chunk.includes(needle))) return true;
  return false;
}

export const searchFolders = (searchPath: string | undefined): string[] =>
  searchPath ? searchPath.split(path.delimiter) : [];

export function findProgram(name: string, folders: readonly string[]): string | undefined {
  return folders.flatMap((folder) => programSpellings(path.resolve(folder, name))).find(isProgram);
}
