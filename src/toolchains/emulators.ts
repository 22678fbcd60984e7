// Finds the emulator that runs a program for another target on this machine.
import path from 'node:path';
import { elfSection } from '../binary/elf.js';
import { readExtent, wholeFile } from '../binary/extents.js';
import { findProgram, isFile, listFolder, searchFolders } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { Step, Toolchain } from './family.js';
import { HOST_TRIPLE, parseTriple, type Target } from './target.js';

const HOST = parseTriple(HOST_TRIPLE);

export const isEmulator = (file: { path: string }): boolean => /^(qemu-|wine)/.test(path.basename(file.path));

export const runsNatively = ({ arch, os }: Pick<Target, 'arch' | 'os'>): boolean =>
  os === HOST.os && (arch === HOST.arch || (arch === 'x86' && HOST.arch === 'x86_64'));

/** Whether another machine could run a program of this target, and write its counts to a folder. */
export const canTrainElsewhere = (target: Pick<Target, 'arch' | 'os'>): boolean =>
  !runsNatively(target) && (target.os === 'linux' || target.os === 'windows');

/** The display name of the emulator that this target needs, if any. */
export function emulatorFor(target: Pick<Target, 'arch' | 'os'>): string | undefined {
  if (runsNatively(target)) return undefined;
  if (target.os === 'windows') return HOST.os === 'windows' ? "Windows' emulator" : 'Wine';
  return target.os === 'macos' && HOST.os === 'macos' ? 'Rosetta' : 'QEMU';
}

export type EmulatorCommand = { words: string[]; env?: Environment } | { lacking: string };

const QEMU_NAMES: Record<string, string> = {
  x86: 'i386',
  powerpc: 'ppc',
  powerpc64: 'ppc64',
  powerpc64le: 'ppc64le',
};

/** The command prefix that runs `program`, which `toolchain` has just linked. */
export async function emulatorCommandFor(
  program: string,
  toolchain: Toolchain,
  { target, targetArgs }: Pick<Step, 'target' | 'targetArgs'>,
): Promise<EmulatorCommand> {
  const { env } = toolchain;
  const find = (...names: string[]) =>
    names.map((name) => findProgram(name, searchFolders(env.PATH))).find((file) => file !== undefined);
  // Windows and macOS emulate other architectures transparently.
  if (runsNatively(target) || (target.os === HOST.os && target.os !== 'linux')) return { words: [] };
  if (target.os === 'windows') {
    const wine = find('wine', 'wine64');
    return wine
      ? { words: [wine], env: { WINEDEBUG: env.WINEDEBUG ?? 'fixme-all' } }
      : { lacking: 'wine is not on PATH (on Debian, the packages wine and wine64)' };
  }
  if (target.os !== 'linux' || HOST.os !== 'linux') return { lacking: 'pgokit knows no emulator for it' };
  const name = `qemu-${QEMU_NAMES[target.arch] ?? target.arch}`;
  const qemu = find(name, `${name}-static`);
  if (!qemu) return { lacking: `${name} is not on PATH (on Debian, the package qemu-user)` };
  const root = env.QEMU_LD_PREFIX ? undefined : await loaderRoot(program, toolchain, targetArgs);
  return { words: root === undefined ? [qemu] : [qemu, '-L', root] };
}

/** The sysroot that contains the program's dynamic loader, for QEMU's `-L`. */
async function loaderRoot(program: string, toolchain: Toolchain, targetArgs: readonly string[]) {
  const section = elfSection(wholeFile(program), '.interp');
  if (!section) return undefined;
  const loader = readExtent(section).toString().replace(/\0+$/, '');
  const question = [...targetArgs, '-print-file-name=libc.so'];
  const libc = toolchain.family.compileC ? (await toolchain.ask(question)).stdout.trim() : '';
  const above = (file: string): string[] =>
    file === path.dirname(file) ? [] : [file, ...above(path.dirname(file))];
  // Debian keeps each cross compiler's libraries in /usr/TRIPLE.
  const installed = listFolder('/usr').flatMap((name) => (name.includes('-linux-') ? `/usr/${name}` : []));
  return [...(path.isAbsolute(libc) ? above(path.resolve(libc)) : []), ...installed].find((root) =>
    isFile(root + loader),
  );
}
