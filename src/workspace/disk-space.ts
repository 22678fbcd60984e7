// Fails before any copy is made if the disk lacks the space or the inodes for the private copies.
import fs from 'node:fs';
import path from 'node:path';
import { sum } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { describeBytes, listSome } from '../base/wording.js';
import { cloneFile, storedBytes } from '../system/bulk-files.js';
import { linkStatOf } from '../system/file-names.js';
import { remove, walk } from '../system/files.js';
import type { Pace } from '../system/pace.js';
import { forEachItem, type FileItem, type FolderItem, type Item } from './manifest.js';
import type { NamedFile } from './pack.js';

/** One for the baseline, and one that the instrumented and optimized builds use in turn. */
const COPIES = 2;

/** `folder` is the project's private folder, and `packed` the files that the snapshot stores. */
export async function requireRoom(
  folder: string,
  root: FolderItem,
  packed: readonly NamedFile[],
  pace: Pace,
): Promise<void> {
  const { bsize, blocks, bavail, bfree, files, ffree } = fs.statfsSync(folder);
  // Some file systems report no sizes.
  if (blocks === 0) return;
  const free = (process.getuid?.() === 0 ? bfree : bavail) * bsize;
  // A network file system reports its transfer size as `bsize`.
  const block = Math.min(bsize, 4096);
  const whole = usageOf(root, block);
  const packBytes = sum(packed, ({ file }) => file.stored);
  const need = { bytes: packBytes + COPIES * whole.bytes, files: COPIES * whole.files };
  const lacksFiles = () => files > 0 && need.files > ffree;
  if (need.bytes <= free && !lacksFiles()) return;

  const isPacked = new Set(packed.map(({ file }) => file));
  const unpacked: FileItem[] = [];
  forEachItem(root, (item) => item.type === 'file' && !isPacked.has(item) && unpacked.push(item));
  if (unpacked[0] && canClone(unpacked[0].from, folder))
    for (const { stored } of unpacked) need.bytes -= COPIES * stored;
  // The last run's copies will be reused or replaced, so their space is available.
  for (const file of walk(folder)) {
    const stats = linkStatOf(file);
    need.bytes -= stats ? roundUp(storedBytes(stats), block) : 0;
    need.files--;
    if (pace.isDue()) await pace.rest();
  }
  if (need.bytes <= free && !lacksFiles()) return;

  const measure = lacksFiles() ? 'files' : 'bytes';
  const describe = (amount: number) => (measure === 'files' ? `${amount} files` : describeBytes(amount));
  const largest = [...root.entries]
    .map(([name, item]) => ({ name, amount: usageOf(item, block)[measure] }))
    .sort((a, b) => b.amount - a.amount)
    .filter(({ amount }) => amount >= whole[measure] / 20)
    .map(({ name, amount }) => `${name} (${describe(amount)})`);
  throw new Failure(
    'no-disk-space',
    `The private copies need disk space for ${describe(need[measure])}, and ${folder} has room for ${describe(measure === 'files' ? ffree : free)}.`,
    'Free some disk space, set XDG_CACHE_HOME to a folder on a larger disk, or leave out what the build does not need with `exclude`.',
    largest.length > 0 ? `The largest parts: ${listSome(largest)}` : undefined,
  );
}

const roundUp = (bytes: number, block: number) => Math.ceil(bytes / block) * block;

function usageOf(item: Item, block: number): { bytes: number; files: number } {
  const usage = { bytes: 0, files: 0 };
  const add = (each: Item) => {
    usage.files++;
    if (each.type === 'file') usage.bytes += roundUp(each.stored, block);
  };
  add(item);
  if (item.type === 'folder') forEachItem(item, add);
  return usage;
}

function canClone(file: string, folder: string): boolean {
  const trial = path.join(folder, 'clone');
  const isCloned = cloneFile(file, trial);
  remove(trial);
  return isCloned;
}
