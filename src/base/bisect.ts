// Finds the few items that matter among many, in a number of trials that is logarithmic in the number of items.

export interface Bisection<T> {
  /** Whether this subset is enough. The caller guarantees that the full set is, and that the empty set is not. */
  suffices(items: readonly T[]): Promise<boolean>;
  /** Receives the items found so far and the remaining candidates. Returning true stops the search. */
  onNarrowed?(found: readonly T[], rest: readonly T[]): boolean | Promise<boolean>;
}

/** A minimal subset that suffices, preferring early items. Undefined if `onNarrowed` stopped the search. */
export async function neededAmong<T>(items: readonly T[], search: Bisection<T>): Promise<T[] | undefined> {
  const found: T[] = [];
  let rest = items;
  while (rest.length > 0) {
    // The last item of the shortest sufficient prefix is needed, and no item after it is.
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
