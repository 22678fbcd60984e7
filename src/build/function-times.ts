// Joins the baseline's sampled time to the functions of the profile. Counts say how often code ran and not for how long,
// so a short loop can have most of the counts and little of the time.
import { groupBy, remember, sum } from '../base/collections.js';
import type { TimeProfile } from '../base/time-profile.js';
import type { Match, PlacedFunction } from '../profile/match.js';

export interface TimedFunction extends Pick<PlacedFunction, 'symbol' | 'source' | 'counts'> {
  /** Its share of the baseline's time, if that was sampled. Inlined code counts for the function that it is in. */
  time?: number;
  /** For a function that is not the build's own: its library, or `allocator`. */
  where?: string;
}

export interface TimedFunctions {
  /** Both lists are sorted by time, and then by counts. */
  all: TimedFunction[];
  lost: TimedFunction[];
  /** The time of all functions in the files that have lost counts. It includes the places where those were inlined. */
  timeInStaleFiles: number;
}

/** The compiler's copies and parts of a function have its symbol with a suffix, and a C++ constructor has several symbols. */
const sourceSymbol = (symbol: string) =>
  symbol.replace(/(\.(cold|localalias|[a-z_]+\.\d+))+$/, '').replace(/^(_ZN.*?[CD])[12](?=[EIB])/, '$1');

export function timeFunctions(
  { used, lost, entries }: Match,
  profile: TimeProfile | undefined,
): TimedFunctions {
  const timed = ({ symbol, source, counts }: PlacedFunction): TimedFunction => ({
    symbol,
    source,
    counts,
    ...(profile && { time: 0 }),
  });
  const [kept, stale] = [used.map(timed), lost.map(timed)];
  const all = [...kept, ...stale].sort(byTime);
  // Static functions of several files may share a symbol. The one that ran most is taken to have the time.
  const bySymbol = groupBy(profile ? all : [], ({ symbol }) => `own ${sourceSymbol(symbol)}`);
  for (const { name, where, share } of profile?.functions ?? []) {
    const [fn] = remember(bySymbol, `${where} ${sourceSymbol(name)}`, (): [TimedFunction] => {
      const unprofiled = { symbol: name, source: undefined, counts: 0, ...(where !== 'own' && { where }) };
      all.push(unprofiled);
      return [unprofiled];
    });
    fn.time = (fn.time ?? 0) + share;
  }
  const staleFiles = new Set([
    ...stale.flatMap(({ source }) => source ?? []),
    ...entries.flatMap(({ status, entry }) => (status === 'stale' ? entry.sources[0].path : [])),
  ]);
  const inStaleFiles = new Set([...stale, ...kept.filter(({ source = '' }) => staleFiles.has(source))]);
  return { all: all.sort(byTime), lost: stale.sort(byTime), timeInStaleFiles: totalTime(inStaleFiles) };
}

export const totalTime = (functions: Iterable<TimedFunction>): number =>
  sum(functions, ({ time = 0 }) => time);

const byTime = (a: TimedFunction, b: TimedFunction) => (b.time ?? 0) - (a.time ?? 0) || b.counts - a.counts;
