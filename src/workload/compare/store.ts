// Keeps what workloads wrote, once for each content, while builds are being compared.
import { createHash, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { Store } from '../../store/store.js';
import { chunks, makeFolder } from '../../system/files.js';
import type { Pace } from '../../system/pace.js';

/** Shows the path of a build's folder, which the store has masked, as a dot. */
export const withRootAsDot = (text: string): string => text.replace(/<root_*>/g, '.');

export class OutputStore {
  private readonly store: Store;

  constructor(private readonly folder: string) {
    this.store = new Store(folder);
  }

  path(digest: string): string {
    const found = this.store.get({ name: digest });
    if ('miss' in found) throw new Error(`the workload output ${digest} is gone: ${found.miss}`);
    return found.files.output as string;
  }

  /** Stores a file from `start` on, and returns its digest. `folders` are those of the build that wrote it, the root first. */
  async add(file: string, folders: readonly string[], pace: Pace, start = 0): Promise<string> {
    const hash = createHash('sha256');
    const eachPiece = async (take: (piece: Buffer) => void) => {
      for (const piece of masked(file, folders, start)) {
        if (pace.isDue()) await pace.rest();
        take(piece);
      }
    };
    await eachPiece((piece) => hash.update(piece));
    const key = { name: hash.digest('hex') };
    if (!('miss' in this.store.get(key))) return key.name;
    const draft = path.join(makeFolder(this.folder), `draft-${randomUUID()}`);
    await eachPiece((piece) => fs.appendFileSync(draft, piece));
    this.store.put(key, { output: { movedFrom: draft } }, null);
    return key.name;
  }

  keepOnly(digests: readonly string[]): void {
    this.store.deleteAllBut(digests);
  }
}

/** Each build has folders of its own, whose paths a program may print. The paths have the same length in every build. */
function* masked(file: string, folders: readonly string[], start: number): Generator<Buffer> {
  // Wine prints backslashes, and JSON may escape either kind of slash.
  const spellings = folders.flatMap((folder) =>
    ['/', '\\', '\\\\', '\\/'].map((slash) => Buffer.from(folder.split(/[\\/]/).join(slash))),
  );
  const longest = Math.max(0, ...spellings.map(({ length }) => length));
  function mask(bytes: Buffer, end: number): void {
    for (const folder of spellings)
      for (let at = bytes.indexOf(folder); at >= 0 && at < end; at = bytes.indexOf(folder, at + 1))
        bytes.write(`${'<root'.padEnd(folder.length - 1, '_')}>`, at, folder.length, 'latin1');
  }
  let held: Buffer = Buffer.alloc(0);
  for (const chunk of chunks(file, 0, start)) {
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
