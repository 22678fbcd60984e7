// Reads .profraw files that were written on another machine.
import fs from 'node:fs';
import path from 'node:path';
import { withTemporaryFolder } from '../../system/host.js';
import type { CopiedFiles, CountSource } from '../format.js';
import { RawFolder } from '../raw-folder.js';

/** Matches llvm-profdata's errors for a file from another LLVM version or another kind of instrumentation. */
const OF_ANOTHER_BUILD = /version|incompatible|mismatch/i;

export const copiedRawProfiles = <Counts>(
  collect: (source: CountSource) => Promise<Counts>,
  functionsOf: (counts: Counts) => { name: string; hash: string }[],
): CopiedFiles<Counts> => ({
  suffix: '.profraw',
  isLocal: (name) => !name.includes('/'),
  read(files, source, onForeign) {
    // Copy to plain names: llvm-profdata reads one path per line, and the user's paths may contain anything.
    return withTemporaryFolder('copied', async (folder) => {
      const original = (copy: string) => files[parseInt(path.basename(copy))] ?? copy;
      for (const [index, file] of files.entries())
        fs.copyFileSync(file, path.join(folder, `${index}.profraw`), fs.constants.COPYFILE_FICLONE);
      return await collect({
        ...source,
        raw: new RawFolder(folder),
        onDamaged: (copy, problem) =>
          (OF_ANOTHER_BUILD.test(problem) ? onForeign : source.onDamaged)(original(copy), problem),
      });
    });
  },
  // Each function's record in the program has its 64-bit control-flow hash. With front-end instrumentation it may be
  // zero.
  signatures: (counts) =>
    functionsOf(counts)
      .filter(({ hash }) => hash !== '0')
      .map(({ name, hash }) => {
        const halves = [Number(BigInt(hash) & 0xffffffffn), Number(BigInt(hash) >> 32n)];
        return { name, spellings: [halves, halves.toReversed()] };
      }),
});
