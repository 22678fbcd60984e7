// What a measurement holds, and how rounds become one. No I/O.
import { sum } from '../../base/collections.js';
import { redact } from '../../base/redaction.js';
import { workloadName, type Workload } from '../../config/schema.js';
import type { Harness } from './harnesses.js';
import type { Sample } from './sample.js';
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
export type Quantity = 'wall-time' | 'processor-time' | 'server-processor-time' | 'metric' | Harness;
export type Round = Record<keyof Pair, Sample>;

/** One quantity in both builds, round by round. */
export interface Series {
  /** Its name in the workload's output, where that has several. */
  benchmark?: string;
  quantity: Quantity;
  /** Of the samples. Empty for a `metric` that is printed without one. */
  unit: string;
  better: 'higher' | 'lower';
  samples: Pair[];
  /** The variance that comes of printing few digits, which more rounds do not lessen. */
  rounding?: number;
}

export interface Measurement extends Speedup, Omit<Series, 'rounding'> {
  workload: string;
  method: Method;
  /** False for a figure that stands beside the speed-up, and is no part of it. */
  decides: boolean;
  /** Rounds by the other method, which this one was checked against. */
  crossCheck?: Pair[];
  /** In bytes: the resident memory of the workload's largest process, or its server's. */
  peakMemory?: Pair;
  /** The share of the optimized build's processor time that the kernel spent, and that no build changes. */
  kernelShare?: number;
}

/** Undefined unless every run has a value. */
function pairsOf(rounds: readonly Round[], read: (sample: Sample) => number | undefined): Pair[] | undefined {
  const pairs = rounds.map(({ baseline, candidate }) => ({
    baseline: read(baseline) ?? 0,
    candidate: read(candidate) ?? 0,
  }));
  return pairs.every(({ baseline, candidate }) => baseline > 0 && candidate > 0) ? pairs : undefined;
}

const CLOCKS = {
  'wall-time': ({ seconds }: Sample) => seconds,
  'processor-time': ({ used }: Sample) => used?.cpuSeconds,
  'server-processor-time': ({ server }: Sample) => server?.cpuSeconds,
};

/** One series, or none if some run lacks this time. */
export function timesOf(rounds: readonly Round[], quantity: keyof typeof CLOCKS): Series[] {
  const samples = pairsOf(rounds, CLOCKS[quantity]);
  return samples ? [{ quantity, unit: 's', better: 'lower', samples }] : [];
}

/** A series for each score that every run printed. */
export function scoresOf(rounds: readonly Round[], { metric }: Workload): Series[] {
  const keyOf = ({ source, name }: Sample['scores'][number]) => `${source} ${name}`;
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
  const peaks = pairsOf(rounds, (sample) => (isServer ? sample.server : sample.used)?.peakBytes);
  return peaks && typical(peaks);
}

/** The kernel splits the time by ticks of its clock, so it takes a hundred or so of them to tell. */
const SECONDS_TO_SPLIT = 0.5;

export function kernelShareOf(rounds: readonly Round[]): number | undefined {
  const used = rounds.flatMap(({ candidate }) => candidate.used ?? []);
  const total = sum(used, ({ cpuSeconds }) => cpuSeconds);
  return total < SECONDS_TO_SPLIT ? undefined : sum(used, ({ kernelSeconds }) => kernelSeconds) / total;
}
