// Finds the smallest change of flags that removes most of a compile's time. It first disables, one by one, the
// optimizations that the slowest passes point to. Then it bisects a wider list, and at last lowers the -O level.
import type { FlagChange, CureTrial } from './findings.js';
import { neededAmong } from '../../base/bisect.js';

export interface CureTester {
  /** Undefined once the budget is spent. */
  attempt(change: FlagChange, limitSeconds: number): Promise<CureTrial | undefined>;
  /** The optimizations behind the slowest passes once `without` are disabled, the likeliest first. */
  suspects(without: string[], ends: boolean): Promise<string[]>;
  /** Optimizations to try all together, and then to narrow down. */
  others(): Promise<string[]>;
  /** Changes that give up more than a few optimizations, the mildest first. */
  lastResorts: readonly FlagChange[];
}

/** Fractions of the original time: stop at the first, try no wider list at the second, and still offer the third. */
const [GOAL, GOOD_ENOUGH, WORTH_OFFERING] = [0.5, 0.6, 0.75];
/** A smaller gain may be noise. */
const LEAST_GAIN = 0.1;
const MOST_OPTIMIZATIONS = 4;

/** `before.stopped` means that `before.seconds` is only a lower bound. */
export async function searchCure(
  tester: CureTester,
  before: { seconds: number; stopped?: boolean },
): Promise<CureTrial | undefined> {
  const goal = before.seconds * GOAL;
  const tried = new Map<string, CureTrial | undefined>();
  const secondsOf = (trial: CureTrial | undefined) =>
    trial?.outcome === 'finished' ? trial.seconds : Infinity;
  async function attempt(without: readonly string[], limitSeconds: number): Promise<CureTrial | undefined> {
    const key = without.toSorted().join('\n');
    if (!tried.has(key))
      tried.set(key, await tester.attempt({ without: [...without], add: [] }, limitSeconds));
    return tried.get(key);
  }
  const cures = async (without: readonly string[]) => secondsOf(await attempt(without, goal)) <= goal;

  const smallest = async (names: readonly string[]) =>
    attempt((await neededAmong(names, { suffices: cures })) ?? names, goal);

  let best: CureTrial | undefined;
  let chosen: string[] = [];
  while (chosen.length < MOST_OPTIMIZATIONS) {
    const ends = best !== undefined || !before.stopped;
    const toBeat = Math.min(before.seconds, secondsOf(best)) - before.seconds * LEAST_GAIN;
    const suspects = (await tester.suspects(chosen, ends)).filter((name) => !chosen.includes(name));
    let winner: CureTrial | undefined;
    for (const name of suspects) {
      const trial = await attempt([...chosen, name], Math.min(toBeat, secondsOf(winner)));
      if (trial && secondsOf(trial) <= goal) return smallest(trial.without);
      if (secondsOf(trial) <= Math.min(toBeat, secondsOf(winner))) winner = trial;
      // The suspects that follow account for less time, and cannot do better alone.
      if (secondsOf(winner) <= toBeat - before.seconds * LEAST_GAIN) break;
    }
    // If two passes both never finish, disabling one shows no gain. Keep it disabled, and go on to the other.
    const next =
      winner?.without ?? (!ends && suspects[0] !== undefined ? [...chosen, suspects[0]] : undefined);
    if (!next) break;
    [chosen, best] = [next, winner ?? best];
  }
  // If the original compile never finished, any change that finishes is good enough.
  if (best && before.stopped) return best;
  // The original time is the better of two runs, so give a borderline result a second run too.
  if (best && best.seconds > before.seconds * GOOD_ENOUGH) {
    const again = await tester.attempt({ without: best.without, add: [] }, best.seconds);
    if (secondsOf(again) < best.seconds) best = again;
  }
  if (secondsOf(best) <= before.seconds * GOOD_ENOUGH) return best;

  const others = [...new Set([...chosen, ...(await tester.others())])];
  if (others.length > chosen.length && (await cures(others))) {
    const narrowed = await smallest(others);
    if (narrowed && narrowed.without.length <= MOST_OPTIMIZATIONS) return narrowed;
  }
  for (const change of tester.lastResorts) {
    const trial = await tester.attempt(change, goal);
    if (secondsOf(trial) <= goal) return trial;
  }
  return secondsOf(best) <= before.seconds * WORTH_OFFERING ? best : undefined;
}
