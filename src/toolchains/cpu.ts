// The x86-64 microarchitecture levels that a recipe can compile for.
import fs from 'node:fs';
import { CPU_LEVELS, type CpuLevel } from '../ingredients/ingredient.js';
import { isLinux } from '../system/platform.js';

/** The features that each level adds, according to the x86-64 psABI, with their names in /proc/cpuinfo. */
const FEATURES: Record<CpuLevel, string> = {
  'x86-64-v2': 'cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3',
  'x86-64-v3': 'avx avx2 bmi1 bmi2 f16c fma abm movbe xsave',
};

/** The levels that this machine can run, lowest first. */
export function runnableLevels(
  cpuinfo = isLinux ? fs.readFileSync('/proc/cpuinfo', 'latin1') : '',
): CpuLevel[] {
  const present = new Set(/^flags\s*:(.*)/m.exec(cpuinfo)?.[1]?.split(' '));
  const lacking = CPU_LEVELS.findIndex((level) =>
    FEATURES[level].split(' ').some((name) => !present.has(name)),
  );
  return CPU_LEVELS.slice(0, lacking < 0 ? undefined : lacking);
}
