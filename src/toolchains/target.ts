/** Code can be linked together only if it has the same target. */
export interface Target {
  arch: string;
  os: 'linux' | 'windows' | 'macos' | 'other';
  /** Uses MSVC's C runtime and linker, not MinGW's. */
  msvc: boolean;
}

const ARCH_ALIASES: [RegExp, string][] = [
  [/^(x86_64|amd64|x64)$/, 'x86_64'],
  [/^(i\d86|ia32|x86)$/, 'x86'],
  [/^(aarch64|arm64)$/, 'aarch64'],
  [/^(arm|thumb)/, 'arm'],
  [/^riscv64/, 'riscv64'],
];

export function canonicalArch(name: string): string {
  const lower = name.toLowerCase();
  return ARCH_ALIASES.find(([pattern]) => pattern.test(lower))?.[1] ?? lower;
}

const SYSTEMS: [RegExp, Target['os']][] = [
  [/linux/, 'linux'],
  [/windows|mingw|win32/, 'windows'],
  [/darwin|macos/, 'macos'],
];

export function parseTriple(triple: string): Target {
  return {
    arch: canonicalArch(triple.split('-')[0] ?? ''),
    os: SYSTEMS.find(([pattern]) => pattern.test(triple))?.[1] ?? 'other',
    msvc: triple.includes('msvc'),
  };
}

/** Applies `-m32` or `-m64`. */
export function withWordSize(target: Target, flag: string | undefined): Target {
  if (flag?.endsWith('m32') && target.arch === 'x86_64') return { ...target, arch: 'x86' };
  if (flag?.endsWith('m64') && target.arch === 'x86') return { ...target, arch: 'x86_64' };
  return target;
}

export const targetName = ({ arch, os, msvc }: Target): string => `${arch}-${os}${msvc ? '-msvc' : ''}`;

export const HOST_TRIPLE = `${canonicalArch(process.arch)}-${process.platform}`;
