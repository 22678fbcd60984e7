// Copies and removes large amounts of data. The work may take minutes, but stops within a second of an interruption.
import fs from 'node:fs';
import { succeeds } from '../base/attempts.js';
import { linkStatOf, readFolder, systemPath } from './file-names.js';
import { remove } from './files.js';
import type { Pace } from './pace.js';
import { isLinux, isWindows } from './platform.js';
import { runAndCapture } from './processes.js';

export interface FileOffset {
  descriptor: number;
  offset: number;
}

const BLOCK = 4096;
const ZEROS = Buffer.alloc(BLOCK);
/** One buffer is enough, because each piece is read and written synchronously. */
const piece = Buffer.allocUnsafeSlow(1 << 20);

/** Below this size, copying is faster than trying a reflink. */
const LARGE = 1 << 20;
/** With this many bytes of holes, use `cp`: reading holes is not free, and a disk image may have a terabyte. */
const VAST_HOLES = 1 << 28;

/** What a file takes on disk, which for a sparse one is less than its size. */
export const storedBytes = ({ size, blocks }: fs.Stats): number =>
  size <= BLOCK || isWindows ? size : Math.min(size, blocks * 512);

/** Reads `size` bytes into the start of `buffer`, or as many as there are, and returns that part of it. */
export function readFully({ descriptor, offset }: FileOffset, buffer: Buffer, size: number): Buffer {
  let done = 0;
  while (done < size) {
    const count = fs.readSync(descriptor, buffer, done, size - done, offset + done);
    if (count === 0) break;
    done += count;
  }
  return buffer.subarray(0, done);
}

/** With `keepHoles`, blocks of zeros are not written, and the caller has to set the file's length. */
export function writeFully({ descriptor, offset }: FileOffset, data: Buffer, keepHoles: boolean): void {
  const write = (start: number, end: number) => {
    for (let at = start; at < end;) at += fs.writeSync(descriptor, data, at, end - at, offset + at);
  };
  let start = 0;
  for (let at = 0; keepHoles && at + BLOCK <= data.length; at += BLOCK) {
    if (ZEROS.compare(data, at, at + BLOCK) !== 0) continue;
    write(start, at);
    start = at + BLOCK;
  }
  write(start, data.length);
}

/** Copies up to `size` bytes to the end of a file, and returns how many there were. */
export async function copyBytes(
  from: FileOffset,
  to: FileOffset,
  { size, keepHoles }: { size: number; keepHoles: boolean },
  pace: Pace,
): Promise<number> {
  let done = 0;
  while (done < size) {
    const position = { descriptor: from.descriptor, offset: from.offset + done };
    const data = readFully(position, piece, Math.min(piece.length, size - done));
    if (data.length === 0) break;
    writeFully({ descriptor: to.descriptor, offset: to.offset + done }, data, keepHoles);
    done += data.length;
    if (pace.isDue()) await pace.rest();
  }
  if (keepHoles) fs.ftruncateSync(to.descriptor, to.offset + done);
  return done;
}

/** Makes a reflink (a copy-on-write clone). False if the file system cannot. */
export const cloneFile = (from: string, to: string): boolean =>
  succeeds(() => fs.copyFileSync(systemPath(from), systemPath(to), fs.constants.COPYFILE_FICLONE_FORCE));

/** Copies a file's content to a new path, keeping it sparse. The caller sets the mode and times. */
export async function copyContent(from: string, to: string, pace: Pace): Promise<void> {
  const source = fs.openSync(systemPath(from), 'r');
  try {
    const stats = fs.fstatSync(source);
    const holes = stats.size - storedBytes(stats);
    if (stats.size >= LARGE && cloneFile(from, to)) return;
    if (holes >= VAST_HOLES && isLinux && (await copyAroundHoles(from, to, pace))) return;
    const target = fs.openSync(systemPath(to), 'w', 0o600);
    try {
      const extent = { size: stats.size, keepHoles: holes > 0 };
      await copyBytes({ descriptor: source, offset: 0 }, { descriptor: target, offset: 0 }, extent, pace);
    } finally {
      fs.closeSync(target);
    }
  } finally {
    fs.closeSync(source);
  }
}

/** Node lacks SEEK_HOLE, which GNU `cp` uses. BusyBox's `cp` rejects the flag. */
async function copyAroundHoles(from: string, to: string, { signal }: Pace): Promise<boolean> {
  return (await runAndCapture(['cp', '--sparse=always', '--', from, to], { signal })).status === 0;
}

/** Like `rm -rf`. Symlinks are not followed. */
export async function removeTree(target: string, pace: Pace): Promise<void> {
  const stats = linkStatOf(target);
  if (!stats) return;
  if (stats.isDirectory()) {
    // Builds leave read-only folders, as `make distcheck` and Go's module cache do.
    if ((stats.mode & 0o700) !== 0o700) fs.chmodSync(systemPath(target), 0o700);
    for (const entry of readFolder(target)) {
      const file = `${target}/${entry.name}`;
      // A plain unlink is the fastest, but Windows needs the retries of `remove`.
      if (entry.isFile() && !isWindows) fs.unlinkSync(systemPath(file));
      else await removeTree(file, pace);
      if (pace.isDue()) await pace.rest();
    }
  }
  remove(target);
}
