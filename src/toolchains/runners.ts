import { findProgram, searchFolders, statOf } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { HOST_TRIPLE, parseTriple, type Target } from './target.js';

const HOST = parseTriple(HOST_TRIPLE);

export const runsNatively = ({ arch, os }: Target): boolean =>
  os === HOST.os && (arch === HOST.arch || (arch === 'x86' && HOST.arch === 'x86_64'));

/** The words that run a program of this target here: none, or an emulator. */
export function runnerFor(target: Target, env: Environment): string[] {
  if (runsNatively(target)) return [];
  const emulator = findProgram(
    target.os === 'windows' ? 'wine' : `qemu-${target.arch}`,
    searchFolders(env.PATH),
  );
  if (!emulator) return [];
  const libraries = `/usr/${target.arch}-linux-gnu`;
  return target.os === 'linux' && !env.QEMU_LD_PREFIX && statOf(libraries)
    ? [emulator, '-L', libraries]
    : [emulator];
}
