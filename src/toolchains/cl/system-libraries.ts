// Finds the linker and system libraries for the probe program, since a compile's flags do not name them.
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { listFolder } from '../../system/files.js';

const ARCH_FOLDERS: Record<string, string[]> = { x86_64: ['x64', 'x86_64'], aarch64: ['arm64', 'aarch64'] };

/** Whether a folder holds the C runtime or the Windows SDK's import libraries. */
export const holdsSystemLibraries = (folder: string): boolean =>
  listFolder(folder).some((name) => /^(kernel32|ucrt|msvcrt|libcmt)\.lib$/i.test(name));

/** Visual Studio, the Windows SDK and xwin all keep libraries in a `lib` that mirrors their `include`. */
export function librariesBeside(includeFolders: readonly string[], arch: string): string[] {
  const mirrored = includeFolders.flatMap((folder) => {
    const [, above, below = ''] = /^(.*[/\\])include([/\\].*)?$/i.exec(folder) ?? [];
    return above === undefined ? [] : ['lib', 'Lib'].map((name) => above + name + below);
  });
  const subfolders = ['', ...(ARCH_FOLDERS[arch] ?? [arch])];
  return unique(mirrored.flatMap((folder) => subfolders.map((name) => path.join(folder, name)))).filter(
    holdsSystemLibraries,
  );
}

/** Tries lld first, because link.exe is on PATH only at a developer prompt, and then the driver's default linker. */
export const withEitherLinker = (rest: readonly string[]): string[][] => [
  ['-fuse-ld=lld', ...rest],
  [...rest],
];
