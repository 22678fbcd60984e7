// Runs a workload under a clock that is faster or slower than the real one. runtime/scaled-clock.c says how.
import { elfSections } from '../binary/elf.js';
import { binaryKind } from '../binary/binaries.js';
import { wholeFile } from '../binary/extents.js';
import { helperProgram } from '../store/helpers.js';
import type { Environment } from '../system/host.js';
import { isLinux } from '../system/platform.js';
import { runtimeFile } from '../system/runtime-files.js';

export interface ClockScaling {
  speed: number;
  /** After this many real seconds the clock goes on at its usual speed. */
  seconds: number;
}

/** The library to preload. Undefined on systems other than Linux, and where no C compiler builds for this machine. */
export const clockLibrary = async (env: Environment): Promise<string | undefined> =>
  isLinux
    ? helperProgram('scaled-clock.so', [runtimeFile('scaled-clock.c')], env, [['-shared', '-fPIC', '-ldl']])
    : undefined;

/** The variables that start the scaled clock now. */
export const clockVariables = (
  library: string,
  { speed, seconds }: ClockScaling,
  env: Environment,
): Environment => ({
  LD_PRELOAD: [env.LD_PRELOAD ?? [], library].flat().join(':'),
  PGOKIT_CLOCK: [
    Math.round(speed * 1e6),
    Math.round(seconds * 1e9),
    `${Date.now()}000000`,
    process.hrtime.bigint(),
  ].join(' '),
  // The address sanitizer otherwise refuses to start after another library.
  ASAN_OPTIONS: [env.ASAN_OPTIONS ?? [], 'verify_asan_link_order=0'].flat().join(':'),
});

/** A static program preloads nothing, and Go reads the time without the C library. */
export function ignoresScaledClock(file: string): boolean {
  const sections = elfSections(wholeFile(file)).map(({ name }) => name);
  return (
    sections.includes('.go.buildinfo') || (binaryKind(file) === 'program' && !sections.includes('.interp'))
  );
}
