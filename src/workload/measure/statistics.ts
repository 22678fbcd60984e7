// The statistics of paired rounds: a speed-up, its 95% interval, and when there have been enough rounds. No I/O.
import { sum } from '../../base/collections.js';

/** Baseline time over candidate time, with its 95% interval. Above 1 is faster. */
export interface Speedup {
  ratio: number;
  low: number;
  high: number;
  verdict: 'faster' | 'slower' | 'unclear';
  /** What the programs ran under, if they are for another system. */
  emulator?: string;
}

/** A figure of each build, such as their times in one round. */
export interface Pair {
  baseline: number;
  candidate: number;
}

/** The mean of the rounds' log ratios. Noise multiplies times, so logs make it symmetric. */
export interface Estimate {
  mean: number;
  /** The variance of the mean. */
  variance: number;
  degrees: number;
}

export function estimate(pairs: readonly Pair[]): Estimate {
  const logs = pairs.map(({ baseline, candidate }) => Math.log(baseline / candidate));
  const mean = sum(logs, (log) => log) / logs.length;
  const degrees = logs.length - 1;
  return { mean, variance: sum(logs, (log) => (log - mean) ** 2) / degrees / logs.length, degrees };
}

export const geometricMean = (values: readonly number[]): number =>
  Math.exp(sum(values, Math.log) / values.length);

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

/** The geometric mean over workloads, with Welch and Satterthwaite's degrees of freedom. */
export function pool(estimates: readonly Estimate[]): Estimate {
  const variance = sum(estimates, (each) => each.variance);
  const spread = sum(estimates, (each) => each.variance ** 2 / each.degrees);
  return {
    mean: sum(estimates, (each) => each.mean) / estimates.length,
    variance: variance / estimates.length ** 2,
    degrees: spread > 0 ? variance ** 2 / spread : 1,
  };
}

/**
 * Measuring stops once the interval is narrow, so it tends to stop when the rounds agree by chance. In simulations with
 * equal builds, Student's interval then gives a false "faster" up to 3.3 times in 100, where 2.5 is nominal. Widened by
 * this factor it does so at most 1.9 times in 100.
 */
const WIDENING = 1.15;

/** How far the interval reaches on each side, as a log: 0.01 is about 1%. */
export const halfWidth = ({ variance, degrees }: Estimate): number =>
  WIDENING * studentT975(degrees) * Math.sqrt(variance);

export function speedupOf(result: Estimate): Speedup {
  const [low, high] = [Math.exp(result.mean - halfWidth(result)), Math.exp(result.mean + halfWidth(result))];
  return {
    ratio: Math.exp(result.mean),
    low,
    high,
    verdict: low > 1 ? 'faster' : high < 1 ? 'slower' : 'unclear',
  };
}

/** Whether two estimates differ by more than their noise and `tolerance` together. */
export function disagree(a: Estimate, b: Estimate, tolerance: number): boolean {
  return Math.abs(a.mean - b.mean) > Math.hypot(halfWidth(a), halfWidth(b)) + tolerance;
}

/** A change in `part` of a time shows in the `whole` at most as strongly. True if `whole` changes more, or the other way. */
export function isBeyondDilution(whole: Estimate, part: Estimate, tolerance: number): boolean {
  const reach = halfWidth(whole) + tolerance;
  return (
    whole.mean - reach > Math.max(0, part.mean + halfWidth(part)) ||
    whole.mean + reach < Math.min(0, part.mean - halfWidth(part))
  );
}

/** The 97.5% quantile of Student's t: exact values where its expansion in 1/n is poor. */
export function studentT975(degrees: number): number {
  if (degrees < 3) return degrees < 2 ? 12.706 : 4.303;
  const z = 1.959964;
  const terms = [
    (z ** 3 + z) / 4,
    (5 * z ** 5 + 16 * z ** 3 + 3 * z) / 96,
    (3 * z ** 7 + 19 * z ** 5 + 17 * z ** 3 - 15 * z) / 384,
    (79 * z ** 9 + 776 * z ** 7 + 1482 * z ** 5 - 1920 * z ** 3 - 945 * z) / 92160,
  ];
  return terms.reduce((quantile, term, index) => quantile + term / degrees ** (index + 1), z);
}

export interface Limits {
  seconds: number;
  precision: number;
  /**
   * Set for a race in a search, which has no cross-check. It returns the numbers of the builds that run in the next round,
   * or none to end the race. The baseline and the candidate cannot drop out. `spent` is the share of `seconds` used.
   */
  stillRacing?: (gain: GainBetween, spent: number) => number[];
}

/** The gain of one build over another, by their numbers in a `Round`, from the rounds in which both ran. */
export type GainBetween = (from: number, to: number) => Estimate;

/** Stopping on a few rounds that happen to agree would make the interval too narrow. */
const ROUNDS = { fewest: 3, fewestToTrust: 10, most: 500 };

/**
 * Returns the rule that ends one measurement. "Slower" keeps a build from being delivered, so that verdict gets twice
 * the rounds, and twice again if it is still marginal. No round is dropped, since that would bias the figure.
 */
export function stoppingRule(limits: Limits): (pairs: readonly Pair[], elapsedSeconds: number) => boolean {
  let [wanted, doublings] = [0, 0];
  return (pairs, elapsedSeconds) => {
    if (doublings === 0 ? !isEnough(pairs, elapsedSeconds, limits) : pairs.length < wanted) return false;
    const soFar = estimate(pairs);
    const reach = -soFar.mean / halfWidth(soFar);
    const isInDoubt = reach > 1 && (doublings === 0 || (doublings === 1 && reach < 2));
    if (limits.stillRacing || !isInDoubt) return true;
    [wanted, doublings] = [2 * pairs.length, doublings + 1];
    return false;
  };
}

function isEnough(pairs: readonly Pair[], elapsedSeconds: number, limits: Limits): boolean {
  if (pairs.length < ROUNDS.fewest) return false;
  if (pairs.length >= ROUNDS.most || elapsedSeconds >= limits.seconds) return true;
  return pairs.length >= ROUNDS.fewestToTrust && halfWidth(estimate(pairs)) <= limits.precision;
}
