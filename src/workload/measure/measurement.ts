// Turns rounds into the measurements of a result. A round is one timed run of each build. No I/O.
import { sum } from '../../base/collections.js';
import { redact } from '../../base/redaction.js';
import { workloadName, type Workload } from '../../config/schema.js';
import type { BenchmarkFramework } from './frameworks.js';
import type { TimedRun } from './timed-run.js';
import {
  estimate,
  geometricMean,
  median,
  speedupOf,
  type Estimate,
  type Pair,
  type Speedup,
} from './statistics.js';

export type Method = 'shared-core' | 'alternating';
export type Quantity =
  'wall-time' | 'processor-time' | 'server-processor-time' | 'metric' | BenchmarkFramework;

export interface Round extends Record<keyof Pair, TimedRun> {
  /** By the number of the build: 0 for the baseline, 1 for the candidate, and from 2 for the rivals that are still in a race. */
  runs: ReadonlyMap<number, TimedRun>;
}

/** The rounds in which both builds ran, with the first in the place of the baseline. */
export const roundsBetween = (rounds: readonly Round[], first: number, second: number): Round[] =>
  rounds.flatMap(({ runs }) => {
    const [baseline, candidate] = [runs.get(first), runs.get(second)];
    return baseline && candidate ? { baseline, candidate, runs } : [];
  });

/** One quantity in both builds, round by round. */
export interface Series {
  /** Its name in the workload's output, where that has several. */
  benchmark?: string;
  quantity: Quantity;
  /** The unit of `samples`. Empty for a `metric` that is printed without one. */
  unit: string;
  better: 'higher' | 'lower';
  samples: Pair[];
  /** The variance that comes from printing few digits, which more rounds do not reduce. */
  rounding?: number;
}

export interface Measurement extends Speedup, Omit<Series, 'rounding'> {
  workload: string;
  method: Method;
  /** False for a figure that is shown for information, and is not part of the speed-up. */
  decides: boolean;
  /** Rounds by the other method, which this one was checked against. */
  crossCheck?: Pair[];
  /** In bytes: the resident memory of the workload's largest process, or its server's. */
  peakMemory?: Pair;
  /** The share of the optimized build's CPU time that was spent in the kernel, which no optimization changes. */
  kernelShare?: number;
}

/** Undefined unless every run has a value. */
function pairsOf(rounds: readonly Round[], read: (run: TimedRun) => number | undefined): Pair[] | undefined {
  const pairs = rounds.map(({ baseline, candidate }) => ({
    baseline: read(baseline) ?? 0,
    candidate: read(candidate) ?? 0,
  }));
  return pairs.every(({ baseline, candidate }) => baseline > 0 && candidate > 0) ? pairs : undefined;
}

const CLOCKS = {
  'wall-time': ({ seconds }: TimedRun) => seconds,
  'processor-time': ({ used }: TimedRun) => used?.cpuSeconds,
  'server-processor-time': ({ server }: TimedRun) => server?.cpuSeconds,
};

/** One series, or none if some run lacks this time. */
export function timesOf(rounds: readonly Round[], quantity: keyof typeof CLOCKS): Series[] {
  const samples = pairsOf(rounds, CLOCKS[quantity]);
  return samples ? [{ quantity, unit: 's', better: 'lower', samples }] : [];
}

/** A series for each score that every run printed. */
export function scoresOf(rounds: readonly Round[], { metric }: Workload): Series[] {
  const keyOf = ({ source, name }: TimedRun['scores'][number]) => `${source} ${name}`;
  const runs = rounds.flatMap(({ baseline, candidate }) => [baseline, candidate]);
  const values = new Map(
    runs.map((run) => [run, new Map(run.scores.map((score) => [keyOf(score), score.value]))]),
  );
  return (runs[0]?.scores ?? []).flatMap((score) => {
    const samples = pairsOf(rounds, (run) => values.get(run)?.get(keyOf(score)));
    if (!samples) return [];
    const { name, source, unit, step, value } = score;
    // Rounding to a step has a variance of a twelfth of its square, in each of the two builds.
    const rounding = (step / value) ** 2 / 6;
    const benchmark = name === '' ? {} : { benchmark: redact(name) };
    return { ...benchmark, quantity: source, unit, better: metric?.better ?? 'lower', samples, rounding };
  });
}

/** Each round as one pair of costs: the geometric mean over the series, which share that round's noise. */
export function costsOf(series: readonly Series[]): Pair[] {
  const cost = (round: number, side: keyof Pair) =>
    geometricMean(
      series.map(({ samples, better }) => (samples[round] as Pair)[side] ** (better === 'lower' ? 1 : -1)),
    );
  return (series[0]?.samples ?? []).map((_, round) => ({
    baseline: cost(round, 'baseline'),
    candidate: cost(round, 'candidate'),
  }));
}

export function estimateOf(series: readonly Series[]): Estimate {
  const result = estimate(costsOf(series));
  const rounding = sum(series, (each) => each.rounding ?? 0) / series.length ** 2;
  return { ...result, variance: result.variance + rounding };
}

export function measurementOf(
  workload: Workload,
  series: Series,
  facts: Pick<Measurement, 'method' | 'decides' | 'crossCheck' | 'peakMemory' | 'kernelShare'>,
): Measurement {
  const { benchmark, quantity, unit, better, samples } = series;
  const speedup = speedupOf(estimateOf([series]));
  return {
    workload: workloadName(workload),
    benchmark,
    ...speedup,
    quantity,
    unit,
    better,
    ...facts,
    samples,
  };
}

export const typical = (pairs: readonly Pair[]): Pair => ({
  baseline: median(pairs.map(({ baseline }) => baseline)),
  candidate: median(pairs.map(({ candidate }) => candidate)),
});

export function peakMemoryOf(rounds: readonly Round[], isServer: boolean): Pair | undefined {
  const peaks = pairsOf(rounds, (run) => (isServer ? run.server : run.used)?.peakBytes);
  return peaks && typical(peaks);
}

/** The kernel splits CPU time into user and system time by sampling at clock ticks, so about a hundred ticks are needed. */
const SECONDS_TO_SPLIT = 0.5;

export function kernelShareOf(rounds: readonly Round[]): number | undefined {
  const used = rounds.flatMap(({ candidate }) => candidate.used ?? []);
  const total = sum(used, ({ cpuSeconds }) => cpuSeconds);
  return total < SECONDS_TO_SPLIT ? undefined : sum(used, ({ kernelSeconds }) => kernelSeconds) / total;
}
