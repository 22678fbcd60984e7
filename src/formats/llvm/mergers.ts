// Finds the installed llvm-profdata executables, which are called mergers here.
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { isProgram, listFolder, realPath, searchFolders } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { programName } from '../../system/platform.js';
import { runAndCapture } from '../../system/processes.js';
import type { Toolchain } from '../../toolchains/family.js';
import { llvmProfilingOf } from './options.js';

const MERGER = /^(llvm|ldc)-profdata(?:-(\d+))?$/;

const mergersIn = (folder: string) =>
  listFolder(folder)
    .filter((name) => MERGER.test(programName(name)))
    .map((name) => path.join(folder, name));

/** For a file from an unknown compiler. Newest first, because each version reads the indexed profiles of older ones. */
export async function installedMergers(env: Environment): Promise<string[]> {
  const libraries = (await runAndCapture(['rustc', '--print', 'target-libdir'], { env })).stdout.trim();
  const folders = [...searchFolders(env.PATH), ...(libraries ? [path.join(libraries, '..', 'bin')] : [])];
  const version = (file: string) => Number(/-(\d+)$/.exec(file)?.[1] ?? 0);
  const newestFirst = folders.flatMap(mergersIn).sort((a, b) => version(b) - version(a));
  return withUsersChoiceFirst(newestFirst, env);
}

/** Every llvm-profdata on this machine, likeliest first. Only the probe can tell which one works. */
export async function mergerCandidates(toolchain: Toolchain): Promise<string[]> {
  const major = parseInt(toolchain.llvmVersion ?? '0');
  const distance = (file: string) => Math.abs(Number(/-(\d+)$/.exec(file)?.[1] ?? major + 0.5) - major);
  const bundled = await llvmProfilingOf(toolchain.family).toolFolders(toolchain);
  const folders = [...bundled, `/usr/lib/llvm-${major}/bin`, ...searchFolders(toolchain.env.PATH)];
  const likeliestFirst = folders.flatMap(mergersIn).sort((a, b) => distance(a) - distance(b));
  return withUsersChoiceFirst(likeliestFirst, toolchain.env);
}

const withUsersChoiceFirst = (files: readonly string[], { LLVM_PROFDATA }: Environment) =>
  unique([...(LLVM_PROFDATA ? [LLVM_PROFDATA] : []), ...files].filter(isProgram).map(keepingName));

/** Resolves only the folder, because a multi-call binary chooses its tool by argv[0]. */
const keepingName = (file: string) => path.join(realPath(path.dirname(file)), path.basename(file));

export function mergerAdvice({ family, llvmVersion = '' }: Toolchain): string {
  const rustup = family.name === 'rustc' ? ', or run `rustup component add llvm-tools`' : '';
  const major = parseInt(llvmVersion);
  return `Install the llvm-profdata of LLVM ${major} (on Debian, the package llvm-${major})${rustup}. LLVM_PROFDATA can name one.`;
}
