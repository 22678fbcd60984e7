// Counts things in each of the baseline's runs, and in the run that is being judged.

export interface Runs<T> {
  baseline: readonly (readonly T[])[];
  candidate: readonly T[];
}

export const mapRuns = <T, U>(runs: Runs<T>, change: (items: readonly T[]) => U[]): Runs<U> => ({
  baseline: runs.baseline.map(change),
  candidate: change(runs.candidate),
});

/** Items whose key is undefined are left out. */
export function groupRuns<T, K>(runs: Runs<T>, keyOf: (item: T) => K | undefined): Map<K, Runs<T>> {
  const groups = new Map<K, { baseline: T[][]; candidate: T[] }>();
  for (const [run, items] of [...runs.baseline, runs.candidate].entries()) {
    for (const item of items) {
      const key = keyOf(item);
      if (key === undefined) continue;
      let group = groups.get(key);
      if (!group) groups.set(key, (group = { baseline: runs.baseline.map(() => []), candidate: [] }));
      (group.baseline[run] ?? group.candidate).push(item);
    }
  }
  return groups;
}

/** How many items each of the baseline's runs has, if they all agree. */
export function steadyCount({ baseline }: Runs<unknown>): number | undefined {
  const count = baseline[0]?.length;
  return baseline.every((items) => items.length === count) ? count : undefined;
}

export const isSameEverywhere = (group: Runs<unknown>): boolean =>
  steadyCount(group) === group.candidate.length;

/** In how many of the baseline's runs there is an item. */
export const runsWithItems = ({ baseline }: Runs<unknown>): number =>
  baseline.filter((items) => items.length > 0).length;

export const firstExpected = <T>({ baseline }: Runs<T>): T | undefined =>
  baseline.find((items) => items.length > 0)?.[0];
