// Compares where two workloads spend their counts.
import { sum } from '../../base/collections.js';
import { arcCounts, totalOf, type Profile } from '../../profile/profile.js';

export interface FunctionShares {
  /** As the profile has it. */
  name: string;
  /** Where GCC noted it. */
  file?: string;
  train: number;
  bench: number;
}

export interface Overlap {
  /** The sum, over all counters, of the smaller of the two shares: what `llvm-profdata overlap` prints. */
  overlap: number;
  /** Hot in `bench` and cold in `train`, hottest first. */
  missed: FunctionShares[];
}

/** The hottest functions, down to where they hold this much of all counts, are hot. Those beyond the second are cold. */
const [HOT, NOT_COLD] = [0.99, 0.999];
/** Near the border, a function could be both at much the same share. */
const LEAST_RATIO = 10;
/** C++ has thousands of one-line functions, whose long tail would all count as hot. */
const LEAST_HOT_SHARE = 0.001;

type Counted = Pick<FunctionShares, 'name' | 'file'> & { counts: number[] };

/** GCC counts an inline function in each file that holds it. */
function countedFunctions({ llvm, gcov }: Profile): Map<string, Counted> {
  const functions = new Map<string, Counted>();
  for (const { name, hash, counts } of llvm.functions) functions.set(`${name}\n${hash}`, { name, counts });
  for (const fn of gcov.flatMap((unit) => unit.functions)) {
    const { name, file } = fn;
    const key = [name, file, fn.cfgChecksum].join('\n');
    const earlier = functions.get(key)?.counts;
    const counts = arcCounts(fn).map((count, index) => count + (earlier?.[index] ?? 0));
    functions.set(key, { name, file, counts });
  }
  return functions;
}

/** The least share among the hottest functions that together hold `part`. */
function threshold(shares: readonly number[], part: number): number {
  let held = 0;
  return shares.toSorted((a, b) => b - a).find((share) => (held += share) >= part) ?? Infinity;
}

export function compareWorkloads(train: Profile, bench: Profile): Overlap {
  const [trained, measured] = [countedFunctions(train), countedFunctions(bench)];
  const totalIn = (functions: Map<string, Counted>) =>
    sum(functions.values(), ({ counts }) => totalOf(counts)) || 1;
  const [trainTotal, benchTotal] = [totalIn(trained), totalIn(measured)];
  let overlap = 0;
  const shares = [...measured].map(([key, { counts, ...fn }]): FunctionShares => {
    const other = trained.get(key)?.counts ?? [];
    counts.forEach(
      (count, index) => (overlap += Math.min(count / benchTotal, (other[index] ?? 0) / trainTotal)),
    );
    return { ...fn, train: totalOf(other) / trainTotal, bench: totalOf(counts) / benchTotal };
  });
  const hot = threshold(
    shares.map((fn) => fn.bench),
    HOT,
  );
  const notCold = threshold(
    [...trained.values()].map(({ counts }) => totalOf(counts) / trainTotal),
    NOT_COLD,
  );
  const missed = shares.filter(
    (fn) =>
      fn.bench >= Math.max(hot, LEAST_HOT_SHARE) && fn.train < notCold && fn.bench >= LEAST_RATIO * fn.train,
  );
  // Sums of shares fall a rounding error short of 1.
  return { overlap: Math.round(overlap * 1e9) / 1e9, missed: missed.sort((a, b) => b.bench - a.bench) };
}
