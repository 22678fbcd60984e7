// Reads .profraw files that were written on another machine.
import fs from 'node:fs';
import path from 'node:path';
import { remove } from '../../system/files.js';
import { temporaryFolder } from '../../system/host.js';
import type { CopiedFiles, CountSource } from '../format.js';
import { RawFolder } from '../raw-folder.js';

/** llvm-profdata's words for a file that another version of LLVM wrote, or another kind of instrumentation. */
const OF_ANOTHER_BUILD = /version|incompatible|mismatch/i;

export const copiedRawProfiles = <Counts>(
  collect: (source: CountSource) => Promise<Counts>,
  functionsOf: (counts: Counts) => { name: string; hash: string }[],
): CopiedFiles<Counts> => ({
  suffix: '.profraw',
  isLocal: (name) => !name.includes('/'),
  async read(files, source, onForeign) {
    // llvm-profdata takes a list with a name on each line, and people's folders may have any name.
    const folder = temporaryFolder('copied');
    const original = (copy: string) => files[parseInt(path.basename(copy))] ?? copy;
    try {
      for (const [index, file] of files.entries())
        fs.copyFileSync(file, path.join(folder, `${index}.profraw`), fs.constants.COPYFILE_FICLONE);
      return await collect({
        ...source,
        raw: new RawFolder(folder),
        onDamaged: (copy, problem) =>
          (OF_ANOTHER_BUILD.test(problem) ? onForeign : source.onDamaged)(original(copy), problem),
      });
    } finally {
      remove(folder);
    }
  },
  // Each function's record in the program has the 64-bit hash of its control flow. The front end's may be zero.
  signatures: (counts) =>
    functionsOf(counts)
      .filter(({ hash }) => hash !== '0')
      .map(({ name, hash }) => {
        const halves = [Number(BigInt(hash) & 0xffffffffn), Number(BigInt(hash) >> 32n)];
        return { name, spellings: [halves, halves.toReversed()] };
      }),
});
