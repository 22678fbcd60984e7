// The ways to instrument for a profile.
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

const RICHEST: Mode = { name: 'ir', kind: 'ir', valueProfiling: true, givesUp: 'nothing' };

/** The richest profile first. Only the last keeps functions' addresses out of LLVM's records. */
export const MODES: readonly Mode[] = [
  RICHEST,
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

/** The front-end kind is on offer only where it would leave no LLVM compiler out. */
export function availableModes(compiles: readonly Entry[]): Mode[] {
  const profilings = llvmProfilings(compiles);
  const hasFrontEnd = profilings.length > 0 && profilings.every(({ frontEnd }) => frontEnd);
  return MODES.filter(({ kind }) => kind === 'ir' || hasFrontEnd);
}

/** Whether counting lines is a mode of its own. GCC counts them with the counters of ir-no-values. */
export const hasCoverageMode = (compiles: readonly Entry[]): boolean =>
  llvmProfilings(compiles).some(({ lineCounts }) => lineCounts);

/** Those that agree with what the config sets. */
export const allowedModes = ({ kind, value_profiling }: InstrumentConfig): Mode[] =>
  MODES.filter(
    (mode) =>
      (kind ?? mode.kind) === mode.kind && (value_profiling ?? mode.valueProfiling) === mode.valueProfiling,
  );

/** `usesThreads` is asked only if the config leaves `atomic` open. */
export function settingsFor(
  config: InstrumentConfig,
  usesThreads: () => boolean,
  { kind, valueProfiling } = allowedModes(config)[0] ?? RICHEST,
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

/** The lines under [instrument] that choose a mode. */
export const spelledMode = ({ kind, valueProfiling }: Mode): string =>
  `kind = "${kind}" and value_profiling = ${String(valueProfiling)}`;
