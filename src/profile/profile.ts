// The counts of a training, in a form that belongs to no compiler version and no checkout.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { sum } from '../base/collections.js';
import { recipeSchema } from '../config/recipe.js';

// Checked by one loop, since a profile has millions of numbers.
const counts = z.custom<number[]>(
  (value) =>
    Array.isArray(value) && value.every((count) => Number.isInteger(count) && (count as number) >= 0),
);
const word = z.uint32();
const oneLine = z.string().regex(/^[^\n]+$/);

/** The values that one place in the code saw: targets of an indirect call, or sizes of a copy. */
const valueSite = z.object({
  /** GCC also counts the values that it had no room for, and makes this negative if there were any. */
  total: z.number().optional(),
  seen: z.array(z.tuple([oneLine, z.number().nonnegative()])),
});

const llvmFunction = z.object({
  name: oneLine,
  hash: z.string().regex(/^\d+$/),
  counts,
  /** By LLVM's number for the kind of value. */
  sites: z.record(z.string().regex(/^\d$/), z.array(valueSite)).optional(),
});

/** `kind` is GCC's number for the kind of counter. */
const gcovCounters = z.union([
  z.object({ kind: z.int(), counts }),
  z.object({ kind: z.int(), sites: z.array(valueSite) }),
]);

const gcovFunction = z.object({
  name: z.string(),
  file: z.string(),
  ident: word,
  lineChecksum: word,
  cfgChecksum: word,
  counters: z.array(gcovCounters),
});

const gcovUnit = z.object({
  /** A `unitKey`, or for code that was given flags directly, the name of its counter file. */
  key: z.string(),
  /** Compiled past the shims, so its functions have numbers but no names. */
  direct: z.boolean().optional(),
  version: z.string().length(4),
  bigEndian: z.boolean(),
  runs: z.number().nonnegative(),
  sumMax: z.number().nonnegative(),
  valueProfiling: z.boolean(),
  functions: z.array(gcovFunction),
});

/** How a source was compiled for the training, which is what explains a mismatch later. */
const profiledUnit = z.object({
  sources: z.array(z.object({ path: z.string(), language: z.string(), digest: z.string() })),
  output: z.string(),
  toolchain: z.string(),
  flags: z.array(z.string()),
  /** The `nameDigest` of each trained LLVM function that it holds. */
  names: counts,
});

export const profileSummarySchema = z.object({
  /** What the build was made with, and has to be made with again. */
  recipe: recipeSchema.optional(),
  settings: z.object({
    valueProfiling: z.boolean(),
    atomic: z.boolean(),
    /** Absent for the IR kind. */
    kind: z.literal('front-end').optional(),
    include: z.array(z.string().min(1)).optional(),
    exclude: z.array(z.string().min(1)).optional(),
  }),
  workloads: z.array(
    z.object({ name: z.string(), counts: z.number(), weight: z.number().positive().optional() }),
  ),
});

export const profileDataSchema = z.object({
  units: z.array(profiledUnit),
  llvm: z.object({ header: z.array(z.string().regex(/^:\w+$/)), functions: z.array(llvmFunction) }),
  gcov: z.array(gcovUnit),
  /** Counts of the code that Clang makes with `llvm`, after inlining. */
  contextSensitive: z.array(llvmFunction).optional(),
  /** BOLT's own profile of each linked file. */
  bolt: z.record(z.string(), z.string()).optional(),
});

export type Profile = z.infer<typeof profileSummarySchema> & z.infer<typeof profileDataSchema>;
export type Settings = Profile['settings'];
export type ValueSite = z.infer<typeof valueSite>;
export type LlvmFunction = z.infer<typeof llvmFunction>;
export type GcovCounters = z.infer<typeof gcovCounters>;
export type GcovFunction = z.infer<typeof gcovFunction>;
export type GcovUnit = z.infer<typeof gcovUnit>;
export type ProfiledUnit = z.infer<typeof profiledUnit>;

export const GCOV_KIND = {
  arcs: 0,
  topValues: 3,
  indirectCalls: 4,
  addressBits: 6,
  firstCallOrder: 7,
} as const;

export const emptyProfile = (settings: Settings): Profile => ({
  settings,
  workloads: [],
  units: [],
  llvm: { header: [], functions: [] },
  gcov: [],
});

/** What goes into the file that LLVM reads. */
export const llvmCounts = ({ llvm, contextSensitive }: Profile): Profile['llvm'] =>
  contextSensitive?.length
    ? { header: [':csir'], functions: [...llvm.functions, ...contextSensitive] }
    : llvm;

export function arcCounts({ counters }: Pick<GcovFunction, 'counters'>): number[] {
  const arcs = counters.find(({ kind }) => kind === GCOV_KIND.arcs);
  return arcs && 'counts' in arcs ? arcs.counts : [];
}

export const totalOf = (values: readonly number[]): number => sum(values, (count) => count);

export const totalCounts = ({ llvm, gcov }: Profile): number =>
  sum(llvm.functions, ({ counts }) => totalOf(counts)) +
  sum(gcov, ({ functions }) => sum(functions, (fn) => totalOf(arcCounts(fn))));

/** C++ units repeat thousands of long names, so ledgers and profiles keep 48 bits of each. */
export const nameDigest = (name: string): number =>
  createHash('sha256').update(name).digest().readUIntLE(0, 6);

/** LLVM puts the file's name in front of a static function's, with `:` or, from version 18, `;`. */
export function splitStaticName(name: string): { file: string; symbol: string } {
  const at = name.includes(';') ? name.lastIndexOf(';') : name.lastIndexOf(':');
  return { file: name.slice(0, Math.max(0, at)), symbol: name.slice(at + 1) };
}
