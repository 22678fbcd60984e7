// The counters and value profiles that all formats share, and the arithmetic for merging them.
import * as z from 'zod';
import { byCodePoint, groupBy, sum } from '../base/collections.js';

// A plain loop, because z.array() is too slow for the millions of numbers in a profile.
export const countsSchema = z.custom<number[]>(
  (value) =>
    Array.isArray(value) && value.every((count) => Number.isInteger(count) && (count as number) >= 0),
);

export const oneLine = z.string().regex(/^[^\n]+$/);

/** The values seen at one site in the code: targets of an indirect call, or sizes of a memcpy. */
export const valueSiteSchema = z.object({
  /** GCC's total includes the values that did not fit in its table, and is negative if there were any. */
  total: z.number().optional(),
  seen: z.array(z.tuple([oneLine, z.number().nonnegative()])),
});

export type ValueSite = z.infer<typeof valueSiteSchema>;

export interface Scaled<T> {
  item: T;
  factor: number;
}

export const totalOf = (values: readonly number[]): number => sum(values, (count) => count);

export const scaledSum = <T>(group: readonly Scaled<T>[], value: (item: T) => number): number =>
  Math.max(0, Math.round(sum(group, ({ item, factor }) => value(item) * factor)));

/** The pieces of each item, with that item's factor. */
export const piecesOf = <T, P>(group: readonly Scaled<T>[], pieces: (item: T) => readonly P[]): Scaled<P>[] =>
  group.flatMap(({ item, factor }) => pieces(item).map((piece) => ({ item: piece, factor })));

/** Merges items that have the same key, and sorts the result by key. */
export function mergeBy<T>(
  items: readonly Scaled<T>[],
  key: (item: T) => string,
  add: (first: T, all: Scaled<T>[]) => T,
): T[] {
  return [...groupBy(items, ({ item }) => key(item))]
    .sort(([a], [b]) => byCodePoint(a, b))
    .map(([, all]) => (all.length === 1 && all[0].factor === 1 ? all[0].item : add(all[0].item, all)));
}

export const addCounts = (first: readonly number[], all: readonly Scaled<readonly number[]>[]): number[] =>
  first.map((_, index) => scaledSum(all, (counts) => counts[index] ?? 0));

/** `limit` is how many values the compiler keeps for one site. */
export function addSites(
  first: readonly ValueSite[],
  all: readonly Scaled<ValueSite[]>[],
  limit: number,
): ValueSite[] {
  return first.map(({ total }, index) => {
    const sites = piecesOf(all, (list) => list.slice(index, index + 1));
    const seen = mergeBy(
      piecesOf(sites, (site) => site.seen),
      ([value]) => value,
      ([value], pairs): [string, number] => [value, scaledSum(pairs, ([, count]) => count)],
    )
      .sort((a, b) => b[1] - a[1])
      .slice(0, limit);
    if (total === undefined) return { seen };
    const sign = sites.some(({ item }) => (item.total ?? 0) < 0) ? -1 : 1;
    return { total: sign * scaledSum(sites, (site) => Math.abs(site.total ?? 0)), seen };
  });
}
