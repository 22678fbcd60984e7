// Replaces binaries of a build for the length of one run.
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { copyBetweenTrees } from '../build/reuse/moving.js';
import { isFile, move } from '../system/files.js';

export interface Replacement {
  /** Relative to the build's root. It is skipped if the build has no such file. */
  name: string;
  /**
   * The file to use, whose mode and mtime are set to the original's so that make does not rebuild it. Without a source,
   * the original gets random bytes at its end, where no loader looks. That changes its size, checksum and mtime.
   */
  source?: string;
  /** The root of the build that made `source`. It is rewritten, so that the RPATH leads to this build's libraries. */
  sourceRoot?: string;
  /** A padded file keeps its mtime, so that make does not link it again. */
  keepsMtime?: boolean;
}

/** Added to a seventh of the file's size, this changes even a size that is rounded to two digits or to tar's blocks. */
export const LEAST_PADDING = 24_001;

/**
 * Moves the originals to `backups`, a folder outside the build on the same file system. Each one adds to `undoSteps` the
 * step that moves it back, so a failure halfway can be undone too.
 */
export function replaceFiles(
  root: string,
  replacements: readonly Replacement[],
  backups: string,
  undoSteps: (() => void)[],
): void {
  // Oldest first, so that padded files keep the order of their mtimes and make finds none out of date.
  const present = replacements
    .map((each) => ({ ...each, file: path.join(root, each.name) }))
    .filter(({ file }) => isFile(file))
    .map((each) => ({ ...each, stats: fs.statSync(each.file) }))
    .sort((a, b) => a.stats.mtimeMs - b.stats.mtimeMs);
  for (const { file, stats, source, sourceRoot, keepsMtime } of present) {
    const original = path.join(backups, String(undoSteps.length));
    move(file, original);
    undoSteps.push(() => move(original, file));
    const from = source === undefined || source === file ? original : source;
    if (sourceRoot === undefined) fs.copyFileSync(from, file, fs.constants.COPYFILE_FICLONE);
    else copyBetweenTrees(from, file, sourceRoot, root);
    fs.chmodSync(file, stats.mode | (source === undefined ? 0o200 : 0));
    if (source === undefined) fs.appendFileSync(file, randomBytes(Math.ceil(stats.size / 7) + LEAST_PADDING));
    if (source !== undefined || keepsMtime) fs.utimesSync(file, stats.atimeMs / 1000, stats.mtimeMs / 1000);
  }
}
