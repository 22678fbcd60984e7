// Compares how two profiles distribute their counts.
import { groupBy, sum } from '../base/collections.js';
import { addCounts, totalOf, type ValueSite } from '../formats/counts.js';
import type { Trained, TrainedFunction } from '../formats/format.js';
import { functionsOf } from './profile.js';

export interface FunctionShares extends Pick<TrainedFunction, 'name' | 'symbol' | 'file'> {
  train: number;
  bench: number;
}

export interface Overlap {
  /** The sum, over all counters, of the smaller of the two shares: what `llvm-profdata overlap` prints. */
  overlap: number;
  /** Hot in `bench` and cold in `train`, hottest first. */
  missed: FunctionShares[];
}

/** The hottest functions that together have 99% of the counts are hot. Those outside the top 99.9% are cold. */
const [HOT, NOT_COLD] = [0.99, 0.999];
/** Without this, a function near both thresholds could be hot and cold at almost the same share. */
const LEAST_RATIO = 10;
/** C++ has thousands of one-line functions, whose long tail would all count as hot. */
const LEAST_HOT_SHARE = 0.001;

/** Adds up the copies of each function, because GCC counts an inline function in every file that has it. */
function countedFunctions(profile: Trained): Map<string, TrainedFunction> {
  const copies = groupBy(functionsOf(profile), ({ name, file, checksum }) =>
    [name, file, checksum].join('\n'),
  );
  const added = (first: TrainedFunction, all: TrainedFunction[]) =>
    addCounts(
      first.counts,
      all.map(({ counts }) => ({ item: counts, factor: 1 })),
    );
  return new Map([...copies].map(([key, all]) => [key, { ...all[0], counts: added(all[0], all) }]));
}

type Functions = ReadonlyMap<string, TrainedFunction>;

const totalIn = (functions: Functions) => sum(functions.values(), ({ counts }) => totalOf(counts)) || 1;

/** The smallest share among the hottest functions that together have `part` of the counts. */
function threshold(functions: Functions, part: number): number {
  const total = totalIn(functions);
  const shares = [...functions.values()].map(({ counts }) => totalOf(counts) / total);
  let held = 0;
  return shares.sort((a, b) => b - a).find((share) => (held += share) >= part) ?? Infinity;
}

/** Counters below this can differ by any ratio through chance alone, such as those of a contended lock. */
const FEW_COUNTS = 100;
/** So can those below this share of all counts, if they count the collisions in a hash table. */
const CHANCE_SHARE = 0.0001;

/** Whether `later` ran a function that `earlier` did not, or ran any part of one many times as often, beyond what chance does. */
export function runsMore(later: Trained, earlier: Trained): boolean {
  const known = countedFunctions(earlier);
  const few = Math.max(FEW_COUNTS, CHANCE_SHARE * totalIn(known));
  return [...countedFunctions(later)].some(([key, { counts }]) => {
    const other = known.get(key)?.counts ?? [];
    if (totalOf(other) === 0) return totalOf(counts) > FEW_COUNTS;
    return counts.some((count, index) => count > few + LEAST_RATIO * (other[index] ?? 0));
  });
}

/** Whether a site has a usual value in only one of them: a divisor, a size or the target of a call. */
export function differInValues(a: Trained, b: Trained): boolean {
  const place = ({ unit, name, checksum }: TrainedFunction) => [unit, name, checksum].join('\n');
  const known = new Map(functionsOf(a).map((fn) => [place(fn), fn.sites]));
  return functionsOf(b).some((fn) =>
    fn.sites?.some((site, index) => {
      const other = known.get(place(fn))?.[index] ?? { seen: [] };
      return hasOwnUsualValue(site, other) || hasOwnUsualValue(other, site);
    }),
  );
}

function hasOwnUsualValue({ seen, total }: ValueSite, other: ValueSite): boolean {
  const runs = Math.abs(total ?? sum(seen, ([, count]) => count));
  const [value, count = 0] = seen.find(([, each]) => each > FEW_COUNTS + runs / 2) ?? [];
  return count > 2 * (other.seen.find(([each]) => each === value)?.[1] ?? 0);
}

export function compareWorkloads(train: Trained, bench: Trained): Overlap {
  const [trained, measured] = [countedFunctions(train), countedFunctions(bench)];
  const [trainTotal, benchTotal] = [totalIn(trained), totalIn(measured)];
  let overlap = 0;
  const shares = [...measured].map(([key, { counts, ...fn }]): FunctionShares => {
    const other = trained.get(key)?.counts ?? [];
    counts.forEach(
      (count, index) => (overlap += Math.min(count / benchTotal, (other[index] ?? 0) / trainTotal)),
    );
    return { ...fn, train: totalOf(other) / trainTotal, bench: totalOf(counts) / benchTotal };
  });
  const [hot, notCold] = [threshold(measured, HOT), threshold(trained, NOT_COLD)];
  const missed = shares.filter(
    (fn) =>
      fn.bench >= Math.max(hot, LEAST_HOT_SHARE) && fn.train < notCold && fn.bench >= LEAST_RATIO * fn.train,
  );
  // Sums of shares fall a rounding error short of 1.
  return { overlap: Math.round(overlap * 1e9) / 1e9, missed: missed.sort((a, b) => b.bench - a.bench) };
}
