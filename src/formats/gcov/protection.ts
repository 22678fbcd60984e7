// Flags that go with every gcov profile, so that no code which the training ran is slower than it is with no profile.
// They act after the counts are applied, so they suit any saved profile.
import type { Target } from '../../toolchains/target.js';
import { GCOV_KIND, type GcovUnit } from './counts.js';

/**
 * GCC optimizes for size all code whose count is below a ten-thousandth of the highest, or under LTO the blocks with the
 * last 1% of the counts. These make it optimize for speed whatever ran more than once in each run.
 */
export const ALL_TRAINED_IS_HOT = [
  '--param=hot-bb-count-fraction=2000000000',
  '--param=hot-bb-count-ws-permille=1000',
];

/** GCC merges an interpreter's computed gotos into one indirect branch, and duplicates it again only if its block is small. */
export const SEPARATE_DISPATCH = '--param=max-goto-duplication-insns=100';

/** Where the training missed a call of memcpy or memset, GCC replaces it by `rep movs` or `rep stos`, which are slow to start. */
const KEEP_STRING_CALLS = '-mstringop-strategy=libcall';

/** GCC counts the alignment in each call of memcpy or memset whose size is not constant. */
const callsStringFunctions = ({ functions }: GcovUnit) =>
  functions.some(({ counters }) => counters.some(({ kind }) => kind === GCOV_KIND.addressBits));

/** Code that has no call of a string function gets none, since it may be linked with no C library or for an older one. */
export const protectiveFlags = (
  units: readonly GcovUnit[],
  { arch }: Target,
  mayAddCalls = true,
): string[] => [
  ...ALL_TRAINED_IS_HOT,
  SEPARATE_DISPATCH,
  ...(mayAddCalls && arch.startsWith('x86') && units.some(callsStringFunctions) ? [KEEP_STRING_CALLS] : []),
];
