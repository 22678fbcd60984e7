// Proves that a private copy is still as its build left it.
//
// A command that runs in the copy may be killed before its changes are undone, so `--resume` trusts no record of what
// ran there. It compares the files.
import { createHash } from 'node:crypto';
import { byCodePoint } from '../base/collections.js';
import { linkStatOf, readFolder, readLink } from '../system/file-names.js';
import { fileVersion } from '../system/file-version.js';
import { fileSha256 } from '../system/files.js';
import { Pace } from '../system/pace.js';

const LARGEST_HASHED_BYTES = 256 << 20;
/** These are most of a build's bytes, and only a compiler, an archiver or the undoing of one writes them again. */
const INTERMEDIATE = /\.(o|obj|a|lib|rlib|rmeta|dwo|gch|pch|pcm|bc)$|\/incremental\/.*\.bin$/;

/**
 * Files that changed after `builtFromMs` are hashed, because pgokit itself swaps and restores a build's binaries, which
 * changes their ctime. Sources, intermediate files and very large files are not read, and any change of their file
 * version counts. Undefined if a part of the folder cannot be read.
 */
export async function treeDigest(
  folder: string,
  builtFromMs: number,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const [hash, pace] = [createHash('sha256'), new Pace(signal)];
  async function add(file: string): Promise<void> {
    const stats = linkStatOf(file);
    hash.update(`\0${file}\0${stats?.mode}\0`);
    if (stats?.isDirectory()) {
      const names = readFolder(file).map(({ name }) => name);
      for (const name of names.sort(byCodePoint)) await add(`${file}/${name}`);
    } else if (stats?.isSymbolicLink()) hash.update(readLink(file));
    else if (stats?.isFile()) {
      const isHashed =
        stats.ctimeMs >= builtFromMs && stats.size <= LARGEST_HASHED_BYTES && !INTERMEDIATE.test(file);
      hash.update(isHashed ? fileSha256(file) : String(fileVersion(stats)));
    }
    if (pace.isDue()) await pace.rest();
  }
  try {
    await add(folder);
    return hash.digest('hex');
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).syscall) return undefined;
    throw cause;
  }
}
