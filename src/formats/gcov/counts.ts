// GCC's counts, in a form that does not depend on the checkout's path.
import * as z from 'zod';
import { sum } from '../../base/collections.js';
import {
  addCounts,
  addSites,
  countsSchema,
  mergeBy,
  piecesOf,
  scaledSum,
  valueSiteSchema,
  type Scaled,
} from '../counts.js';

/** `kind` is GCC's number for the counter kind. Kinds that are not counts are kept as raw 64-bit `words`. */
const countersSchema = z.union([
  z.object({ kind: z.int(), counts: countsSchema }),
  z.object({ kind: z.int(), sites: z.array(valueSiteSchema) }),
  z.object({ kind: z.int(), words: z.array(z.string().regex(/^\d+$/)) }),
]);

const functionSchema = z.object({
  name: z.string(),
  file: z.string(),
  ident: z.uint32(),
  lineChecksum: z.uint32(),
  cfgChecksum: z.uint32(),
  counters: z.array(countersSchema),
});

export const gcovUnitSchema = z.object({
  /** A `unitKey`, or the name of the .gcda file for code that got its flags directly. */
  key: z.string(),
  /** Compiled without a shim, so its functions have ids but no names. */
  direct: z.boolean().optional(),
  /** The compile's working directory, and the auxiliary names (GCC's dump base) that it can have without pgokit. */
  place: z.object({ folder: z.string(), names: z.array(z.string()) }).optional(),
  version: z.string().length(4),
  bigEndian: z.boolean(),
  runs: z.number().nonnegative(),
  sumMax: z.number().nonnegative(),
  valueProfiling: z.boolean(),
  functions: z.array(functionSchema),
});

export type GcovCounters = z.infer<typeof countersSchema>;
export type GcovFunction = z.infer<typeof functionSchema>;
export type GcovUnit = z.infer<typeof gcovUnitSchema>;

/** A function's id in a .gcda file, with the name and source file that the .gcda file lacks. */
export type NamedFunction = Pick<GcovFunction, 'name' | 'file' | 'ident'>;

export const GCOV_KIND = {
  arcs: 0,
  topValues: 3,
  indirectCalls: 4,
  addressBits: 6,
  firstCallOrder: 7,
  conditions: 8,
  paths: 9,
} as const;

const MOST_VALUES = 32;

export function arcCounts({ counters }: Pick<GcovFunction, 'counters'>): number[] {
  const arcs = counters.find(({ kind }) => kind === GCOV_KIND.arcs);
  return arcs && 'counts' in arcs ? arcs.counts : [];
}

export const mergeUnits = (parts: readonly Scaled<GcovUnit[]>[]): GcovUnit[] =>
  mergeBy(
    piecesOf(parts, (units) => units),
    ({ key }) => key,
    (first, all) => ({
      ...first,
      runs: sum(all, ({ item }) => item.runs),
      sumMax: scaledSum(all, ({ sumMax }) => sumMax),
      functions: mergeBy(
        piecesOf(all, ({ functions }) => functions),
        ({ name }) => name,
        addFunctions,
      ),
    }),
  );

function addFunctions(first: GcovFunction, all: readonly Scaled<GcovFunction>[]): GcovFunction {
  const alike = all.filter(({ item }) => item.cfgChecksum === first.cfgChecksum);
  const blocks = piecesOf(alike, ({ counters }) => counters);
  const counters = first.counters.map((own) =>
    addCounters(
      own,
      blocks.filter(({ item }) => item.kind === own.kind),
    ),
  );
  return { ...first, counters };
}

function addCounters(first: GcovCounters, all: readonly Scaled<GcovCounters>[]): GcovCounters {
  const { kind } = first;
  if ('sites' in first) {
    const sites = piecesOf(all, (block) => ('sites' in block ? [block.sites] : []));
    return { kind, sites: addSites(first.sites, sites, MOST_VALUES) };
  }
  if ('words' in first) {
    // These two kinds are bit sets. It is not known how newer kinds merge, so the first run's values are kept.
    if (kind !== GCOV_KIND.conditions && kind !== GCOV_KIND.paths) return first;
    const sets = all.flatMap(({ item }) => ('words' in item ? [item.words] : []));
    const union = (index: number) => sets.reduce((bits, words) => bits | BigInt(words[index] ?? 0), 0n);
    return { kind, words: first.words.map((_, index) => String(union(index))) };
  }
  const lists = piecesOf(all, (block) => ('counts' in block ? [block.counts] : []));
  const fold = (join: (a: number, b: number) => number) =>
    first.counts.map((_, index) => lists.reduce((result, { item }) => join(result, item[index] ?? 0), 0));
  if (kind === GCOV_KIND.addressBits) return { kind, counts: fold((a, b) => a | b) };
  if (kind === GCOV_KIND.firstCallOrder)
    return { kind, counts: fold((a, b) => (a === 0 || b === 0 ? a + b : Math.min(a, b))) };
  return { kind, counts: addCounts(first.counts, lists) };
}
