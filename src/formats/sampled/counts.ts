// A sampled (AutoFDO) profile, in the shape that LLVM's and GCC's files share. It has no checksums and no counters:
// a count belongs to a source line, which is given as its distance from the first line of its function.
import * as z from 'zod';
import { remember, sum } from '../../base/collections.js';
import { mergeBy, oneLine, piecesOf, scaledSum, type Scaled } from '../counts.js';

const count = z.number().nonnegative();

/** The discriminator tells apart the basic blocks of one line. */
const positionSchema = z.object({ offset: z.int().nonnegative(), discriminator: z.int().nonnegative() });

const lineSchema = positionSchema.extend({
  count,
  /** The functions that were called from this line, and how often. */
  targets: z.array(z.tuple([oneLine, count])),
});

const functionSchema = z.object({
  name: oneLine,
  /** LLVM's measure of its hotness, which includes what was inlined into it. */
  total: count,
  /** How often it was called. Zero for an inlined copy. */
  entries: count,
  lines: z.array(lineSchema),
  get inlined() {
    return z.array(positionSchema.extend({ callee: functionSchema }));
  },
});

export const sampledSchema = z.array(functionSchema);

export type LinePosition = z.infer<typeof positionSchema>;
export type SampledLine = z.infer<typeof lineSchema>;
export type FunctionSamples = z.infer<typeof functionSchema>;

export const positionKey = ({ offset, discriminator }: LinePosition): string =>
  discriminator ? `${offset}.${discriminator}` : `${offset}`;

/** These functions, and every copy of a function that was inlined into them. */
export const withInlinedCopies = (functions: readonly FunctionSamples[]): FunctionSamples[] =>
  functions.flatMap((fn) => [fn, ...withInlinedCopies(fn.inlined.map(({ callee }) => callee))]);

export const totalOfLines = (functions: readonly FunctionSamples[]): number =>
  sum(withInlinedCopies(functions), ({ lines }) => sum(lines, (line) => line.count));

const mergeLines = (lines: readonly Scaled<SampledLine>[]): SampledLine[] =>
  mergeBy(lines, positionKey, (first, all) => ({
    ...first,
    count: scaledSum(all, (line) => line.count),
    targets: mergeBy(
      piecesOf(all, ({ targets }) => targets),
      ([name]) => name,
      ([name], alike): [string, number] => [name, scaledSum(alike, ([, calls]) => calls)],
    ),
  }));

const addFunctions = (first: FunctionSamples, all: Scaled<FunctionSamples>[]): FunctionSamples => ({
  ...first,
  total: scaledSum(all, ({ total }) => total),
  entries: scaledSum(all, ({ entries }) => entries),
  lines: mergeLines(piecesOf(all, ({ lines }) => lines)),
  inlined: mergeBy(
    piecesOf(all, ({ inlined }) => inlined),
    (site) => `${positionKey(site)} ${site.callee.name}`,
    (site, sites) => ({
      ...site,
      callee: addFunctions(
        site.callee,
        piecesOf(sites, ({ callee }) => [callee]),
      ),
    }),
  ),
});

export const mergeSampled = (parts: readonly Scaled<FunctionSamples[]>[]): FunctionSamples[] =>
  mergeBy(
    piecesOf(parts, (functions) => functions),
    ({ name }) => name,
    addFunctions,
  );

/** Changes the lines of a function and of its inlined copies, and adds up what then has one position. */
export function withLines(
  fn: FunctionSamples,
  change: (lines: SampledLine[]) => SampledLine[],
  discriminatorMask: number,
): FunctionSamples {
  const masked = <T extends LinePosition>(at: T) => ({
    ...at,
    discriminator: at.discriminator & discriminatorMask,
  });
  const moved = {
    ...fn,
    lines: change(fn.lines).map(masked),
    inlined: fn.inlined.map((site) =>
      masked({ ...site, callee: withLines(site.callee, change, discriminatorMask) }),
    ),
  };
  return addFunctions(moved, [{ item: moved, factor: 1 }]);
}

/** Code that the optimizer has merged from several lines has the line 0, and so an offset that has wrapped around. */
const hasLine = ({ offset }: LinePosition) => offset < 0x8000;

const copiesWithLines = (fn: FunctionSamples): FunctionSamples[] => [
  { ...fn, lines: fn.lines.filter(hasLine) },
  ...fn.inlined.filter(hasLine).flatMap(({ callee }) => copiesWithLines(callee)),
];

/**
 * Each function's counts by `positionKey`, added up over all its copies. The match is reported for these. They leave out
 * code with no line and whatever was inlined there, which no compile could find again.
 */
export function countsByName(functions: readonly FunctionSamples[]): Map<string, Map<string, number>> {
  const byName = new Map<string, Map<string, number>>();
  for (const { name, lines } of functions.flatMap(copiesWithLines)) {
    const counts = remember(byName, name, () => new Map<string, number>());
    for (const line of lines)
      counts.set(positionKey(line), (counts.get(positionKey(line)) ?? 0) + line.count);
  }
  return byName;
}

/** The least count among the hottest lines that together hold `share` of all counts, and how many lines those are. */
export function hottestLines(
  functions: readonly FunctionSamples[],
): (share: number) => { least: number; lines: number } {
  const counts = withInlinedCopies(functions)
    .flatMap(({ lines }) => lines.map((line) => line.count))
    .sort((a, b) => b - a);
  const total = sum(counts, Number);
  return (share) => {
    let left = share * total;
    const last = counts.findIndex((each) => (left -= each) <= 0);
    return { least: counts[last] ?? 0, lines: last + 1 };
  };
}
