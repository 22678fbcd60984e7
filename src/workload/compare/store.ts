// Keeps what workloads wrote, once for each content, while builds are being compared.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { chunks, createFile, isFile, listFolder, remove, statOf } from '../../system/files.js';

const ROOT_MARK = '<root';

/** Shows the path of a build's folder, which the store has masked, as a dot. */
export const withRootAsDot = (text: string): string => text.replace(/<root_*>/g, '.');

export class OutputStore {
  constructor(private readonly folder: string) {}

  path(digest: string): string {
    return path.join(this.folder, digest);
  }

  has(digest: string): boolean {
    return isFile(this.path(digest));
  }

  /** Takes in a file, and returns its digest. `folders` are those of the build that wrote it, the root first. */
  add(file: string, folders: readonly string[]): string {
    const hash = createHash('sha256');
    for (const piece of masked(file, folders)) hash.update(piece);
    const digest = hash.digest('hex');
    if (this.has(digest)) return digest;
    const unfinished = this.path('unfinished');
    const copy = createFile(unfinished);
    try {
      for (const piece of masked(file, folders)) fs.appendFileSync(copy, piece);
    } finally {
      fs.closeSync(copy);
    }
    fs.renameSync(unfinished, this.path(digest));
    return digest;
  }

  /** Removes all but these, and all of them too if they take more room than `bytes`. */
  keepOnly(digests: readonly string[], bytes = Infinity): void {
    const size = unique(digests).reduce((total, each) => total + (statOf(this.path(each))?.size ?? 0), 0);
    const kept = new Set(size <= bytes ? digests : []);
    for (const name of listFolder(this.folder)) if (!kept.has(name)) remove(this.path(name));
  }
}

/** Each build has folders of its own, whose paths a program may print. Their twins in other builds are as long. */
function* masked(file: string, folders: readonly string[]): Generator<Buffer> {
  // Wine prints backslashes, and JSON may escape either kind of slash.
  const spellings = folders.flatMap((folder) =>
    ['/', '\\', '\\\\', '\\/'].map((slash) => Buffer.from(folder.split(/[\\/]/).join(slash))),
  );
  const longest = Math.max(...spellings.map(({ length }) => length));
  function mask(bytes: Buffer, end: number): void {
    for (const folder of spellings)
      for (let at = bytes.indexOf(folder); at >= 0 && at < end; at = bytes.indexOf(folder, at + 1))
        bytes.write(`${ROOT_MARK.padEnd(folder.length - 1, '_')}>`, at, folder.length, 'latin1');
  }
  let held: Buffer = Buffer.alloc(0);
  for (const chunk of chunks(file)) {
    const bytes = Buffer.concat([held, chunk]);
    // The root's parent must not be masked where the chunk ends in the middle of the root.
    const end = Math.max(0, bytes.length - longest);
    mask(bytes, end);
    held = bytes.subarray(end);
    yield bytes.subarray(0, end);
  }
  mask(held, held.length);
  yield held;
}
