// The levels of x86-64 that a recipe can compile for.
import fs from 'node:fs';
import { isLinux } from '../system/platform.js';

/**
 * What each adds to the one before, by the x86-64 psABI and in the kernel's names. The fourth level is left out, as its
 * fused multiplication cannot be turned off.
 */
const FEATURES = {
  'x86-64-v2': 'cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3',
  'x86-64-v3': 'avx avx2 bmi1 bmi2 f16c fma abm movbe xsave',
};

export type CpuLevel = keyof typeof FEATURES;

export const CPU_LEVELS = Object.keys(FEATURES) as [CpuLevel, ...CpuLevel[]];

/** Those that this machine runs, the lowest first. */
export function runnableLevels(
  cpuinfo = isLinux ? fs.readFileSync('/proc/cpuinfo', 'latin1') : '',
): CpuLevel[] {
  const present = new Set(/^flags\s*:(.*)/m.exec(cpuinfo)?.[1]?.split(' '));
  const lacking = CPU_LEVELS.findIndex((level) =>
    FEATURES[level].split(' ').some((name) => !present.has(name)),
  );
  return CPU_LEVELS.slice(0, lacking < 0 ? undefined : lacking);
}
