// What the libraries on a link's command line define, for the amendments that add a definition of their own.
import path from 'node:path';
import { archiveSymbols, binaryKind } from '../../binary/binaries.js';
import { isElfImage, linkageOf } from '../../binary/linkage.js';
import { isFile } from '../../system/files.js';
import type { Job } from '../../toolchains/family.js';
import { systemCompiler } from '../allocators.js';
import type { LinkSetting } from './amending.js';

/**
 * A second definition in an object makes the link fail. One in a shared library is overridden silently, and under mold so
 * is one in an archive. Those in glibc's and libstdc++'s shared libraries do not count, because they have versions.
 */
export async function linksLibraryDefining(
  { step, cwd }: Job,
  { context, tree }: LinkSetting,
  names: readonly string[],
): Promise<boolean> {
  const { files, libraries, folders } = step.inputs;
  const compiler = await systemCompiler(context, step.target.arch);
  const named = files.map((file) => tree.locate(cwd, file));
  for (const library of libraries) {
    const [shared, archive = []] = library.startsWith(':')
      ? [library.slice(1)]
      : [`lib${library}.so`, `lib${library}.a`];
    const inFolder = (folder: string) =>
      [shared, archive].flat().map((name) => tree.locate(cwd, path.join(folder, name)));
    named.push(
      folders.flatMap(inFolder).find(isFile) ??
        (await compiler.ask([`-print-file-name=${shared}`])).stdout.trim(),
    );
  }
  return named.some((file) => definitionsIn(file).some((name) => names.includes(name)));
}

function definitionsIn(file: string): string[] {
  if (binaryKind(file) === 'archive') return archiveSymbols(file);
  return binaryKind(file) === 'shared' && isElfImage(file) ? [...linkageOf(file).exports.keys()] : [];
}
