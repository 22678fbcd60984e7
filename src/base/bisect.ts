// Finds the few items that matter among many, with trials that grow as the logarithm of their number.

export interface Bisection<T> {
  /** Whether these items together do the job. All of them are known to, and none at all not to. */
  suffices(items: readonly T[]): Promise<boolean>;
  /** Told of those found so far, and of the rest among which any other must lie. True ends the search. */
  onNarrowed?(found: readonly T[], rest: readonly T[]): boolean | Promise<boolean>;
}

/** A set that suffices, and that no item can be taken from. It prefers early items. Undefined if it was ended. */
export async function neededAmong<T>(items: readonly T[], search: Bisection<T>): Promise<T[] | undefined> {
  const found: T[] = [];
  let rest = items;
  while (rest.length > 0) {
    // The shortest beginning that suffices ends in an item that is needed, and no later one is.
    let [tooFew, enough] = [0, rest.length];
    while (enough - tooFew > 1) {
      const middle = (tooFew + enough) >> 1;
      if (await search.suffices([...rest.slice(0, middle), ...found])) enough = middle;
      else tooFew = middle;
    }
    found.unshift(rest[enough - 1] as T);
    rest = rest.slice(0, enough - 1);
    if (rest.length === 0 || (await search.suffices([...found]))) break;
    if (await search.onNarrowed?.(found, rest)) return undefined;
  }
  return found;
}
