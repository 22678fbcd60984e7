// The numbers that all formats have, and how they are added.
import { z } from 'zod';
import { byCodePoint, groupBy, sum } from '../base/collections.js';

// Checked by one loop, since a profile has millions of numbers.
export const countsSchema = z.custom<number[]>(
  (value) =>
    Array.isArray(value) && value.every((count) => Number.isInteger(count) && (count as number) >= 0),
);

export const oneLine = z.string().regex(/^[^\n]+$/);

/** The values that one place in the code saw: targets of an indirect call, or sizes of a copy. */
export const valueSiteSchema = z.object({
  /** GCC also counts the values that it had no room for, and makes this negative if there were any. */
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

/** Adds up the items that have the same key, in the order of the keys. `add` is also given the first of them. */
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
