export const unique = <T>(items: Iterable<T>): T[] => [...new Set(items)];

export function sum<T>(items: Iterable<T>, value: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += value(item);
  return total;
}

/** The value under `key`, made and stored on first use. */
export function remember<K, V>(
  map: Pick<Map<K, V>, 'has' | 'get'> & { set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  if (!map.has(key)) map.set(key, make());
  return map.get(key) as V;
}

export function groupBy<T, K>(items: Iterable<T>, key: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, T[]>();
  for (const item of items) remember(groups, key(item), () => []).push(item);
  return groups as Map<K, [T, ...T[]]>;
}

/** Makes a lookup that matches on the first key, and falls back on each later key. An empty key never matches. */
export function lookUpBy<K, T extends K>(
  candidates: readonly T[],
  ...keys: ((item: K) => string)[]
): (item: K) => T | undefined {
  const indexes = keys.map((key) => ({ key, groups: groupBy(candidates, key) }));
  return (item) =>
    indexes.map(({ key, groups }) => (key(item) ? groups.get(key(item))?.[0] : undefined)).find(Boolean);
}

/** Orders strings the same way in every locale. */
export const byCodePoint = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

/** The last item whose key is at most `limit`, in a list that is sorted by that key. */
export function lastAtMost<T>(sorted: readonly T[], key: (item: T) => number, limit: number): T | undefined {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(sorted[middle] as T) <= limit) low = middle + 1;
    else high = middle;
  }
  return sorted[low - 1];
}
