// The instrumentation modes, which trade the detail of a profile against the size of the instrumented build.
import type { InstrumentConfig } from '../config/instrument.js';
import type { Entry } from '../intercept/ledger.js';
import { FAMILIES } from '../toolchains/families.js';
import type { Settings } from './format.js';
import { llvmProfilingOf } from './llvm/options.js';

export interface Mode {
  name: string;
  kind: 'ir' | 'front-end';
  valueProfiling: boolean;
  givesUp: string;
}

const VALUES = 'promotion of indirect calls and tuning of copies';
const FRONT_END = 'counts of early-inlined code in its callers';

/** Most detailed first. Only the last keeps function addresses out of LLVM's profile records. */
export const MODES: readonly Mode[] = [
  { name: 'ir', kind: 'ir', valueProfiling: true, givesUp: 'nothing' },
  { name: 'ir-no-values', kind: 'ir', valueProfiling: false, givesUp: VALUES },
  {
    name: 'front-end',
    kind: 'front-end',
    valueProfiling: true,
    givesUp: `${FRONT_END}, tuning of copies, and without LTO promotion of indirect calls`,
  },
  {
    name: 'front-end-no-values',
    kind: 'front-end',
    valueProfiling: false,
    givesUp: `${FRONT_END}, ${VALUES}`,
  },
];

const llvmProfilings = (compiles: readonly Entry[]) =>
  FAMILIES.filter(
    ({ name, profiling }) =>
      profiling?.format === 'llvm' &&
      compiles.some(({ rawFormat, toolchain }) => rawFormat && toolchain.family === name),
  ).map(llvmProfilingOf);

/** Front-end modes are offered only if every LLVM compiler in the build supports them. */
export function availableModes(compiles: readonly Entry[]): Mode[] {
  const profilings = llvmProfilings(compiles);
  const hasFrontEnd = profilings.length > 0 && profilings.every(({ frontEnd }) => frontEnd);
  return MODES.filter(({ kind }) => kind === 'ir' || hasFrontEnd);
}

/** Whether line coverage is a separate mode. GCC counts lines with the counters of ir-no-values. */
export const hasCoverageMode = (compiles: readonly Entry[]): boolean =>
  llvmProfilings(compiles).some(({ lineCounts }) => lineCounts);

/** The modes that agree with the config. */
export const allowedModes = ({ kind, value_profiling }: InstrumentConfig): Mode[] =>
  MODES.filter(
    (mode) =>
      (kind ?? mode.kind) === mode.kind && (value_profiling ?? mode.valueProfiling) === mode.valueProfiling,
  );

/** `usesThreads` is called only if the config does not set `atomic`. */
export function settingsFor(
  config: InstrumentConfig,
  usesThreads: () => boolean,
  { kind, valueProfiling } = { kind: config.kind, valueProfiling: config.value_profiling ?? true },
): Settings {
  const { atomic = usesThreads(), include, exclude } = config;
  return {
    valueProfiling,
    atomic,
    ...(kind === 'front-end' && { kind }),
    ...(include && { include }),
    ...(exclude && { exclude }),
  };
}

/** The settings under [instrument] that select a mode. */
export const spelledMode = ({ kind, valueProfiling }: Mode): string =>
  `kind = "${kind}" and value_profiling = ${String(valueProfiling)}`;
