// Recognizes a workload that runs until a clock says stop, so that its time says nothing of its speed.
import type { Throttling } from '../../system/throttle.js';
import type { Round } from './measurement.js';
import type { Sample } from './sample.js';
import { estimate, median, speedupOf } from './statistics.js';

const SHORTEST_SECONDS = 0.05;
const LEAST_CPU_SECONDS = 0.015;
/** A throttled run gets a quarter of the processor time. One that ends on less than this share has left work undone. */
const SHRUNK = 0.55;
const UNSHRUNK = 0.85;
/** With fewer, a sleeper cannot be seen to do less. */
const FEWEST_WAITS = 12;

const cpuSecondsOf = ({ used, server }: Sample) => (used?.cpuSeconds ?? 0) + (server?.cpuSeconds ?? 0);
/** Its work shows in how often it wakes, and not in its processor time. */
const isSleeper = (sample: Sample) =>
  cpuSecondsOf(sample) < sample.seconds / 8 && (sample.used?.waits ?? 0) >= FEWEST_WAITS;

/** How to slow down a run like this one. Undefined if that could show nothing. */
function throttlingFor(usual: Sample): Throttling | undefined {
  const ms = 1000 * usual.seconds;
  // Starting up takes its share of the pauses.
  const limits = { runMs: ms, stopMs: 1.5 * ms + 3000 };
  if (usual.seconds < SHORTEST_SECONDS) return undefined;
  // A sleeper would sleep through short pauses.
  if (isSleeper(usual)) return { sliceMs: ms / 20, pauses: 8, ...limits };
  if (cpuSecondsOf(usual) < LEAST_CPU_SECONDS) return undefined;
  // On a busy machine a process has only part of a core, but may get all of it after a pause.
  const share = Math.min(1, cpuSecondsOf(usual) / usual.seconds);
  // Short slices feel like a slower processor, also to a harness that first times a few calls.
  return { sliceMs: 2, pauses: 4 / share - 1, ...limits };
}

const TRIES = 4;

/**
 * A fixed amount of work takes longer when it is held up. A fixed time does less work. But the processor time of the
 * same work varies too, by half where it touches fresh memory, so two runs must do far less than any that ran freely.
 */
export async function hasFixedTime(
  first: Sample,
  run: (throttled?: Throttling) => Promise<Sample | undefined>,
): Promise<boolean> {
  const workOf = isSleeper(first) ? ({ used }: Sample) => used?.waits ?? Infinity : cpuSecondsOf;
  const held: Sample[] = [];
  let least = Infinity;
  for (let tries = 0; tries < TRIES; tries++) {
    const usual = tries === 0 ? first : await run();
    const throttling = usual && throttlingFor(usual);
    const throttled = throttling && (await run(throttling));
    if (!throttled) return false;
    least = Math.min(least, workOf(usual));
    if (throttled.seconds - throttled.stoppedSeconds < usual.seconds) held.push(throttled);
    // The same results speak for the same work.
    const limitFor = ({ lastOutput }: Sample) =>
      lastOutput.trim() !== '' && lastOutput === usual.lastOutput ? SHRUNK / 2 : SHRUNK;
    if (held.filter((each) => workOf(each) < limitFor(each) * least).length >= 2) return true;
    if (!held.some((each) => workOf(each) < UNSHRUNK * least)) return false;
  }
  return false;
}

const STEADY = 0.004;
const CLEAR_CHANGE = 1.05;
const NUMBER = /\d+(?:\.\d+)?/g;

/** Each number that a run printed, by the words of its line and its place there. */
function printedNumbers({ lastOutput }: Sample): Map<string, number> {
  return new Map(
    lastOutput.split('\n').flatMap((line) => {
      const words = line.replace(NUMBER, '').replace(/\s+/g, ' ');
      return (line.match(NUMBER) ?? []).map(
        (number, place) => [`${place} ${words}`, Number(number)] as const,
      );
    }),
  );
}

/**
 * Whether both builds take the very same time, while most of the figures that they measure and print clearly differ.
 * This finds a limit on processor time, which holding a run up does not touch.
 */
export function timeMissesScores(rounds: readonly Round[]): boolean {
  const sides = [rounds.map(({ baseline }) => baseline), rounds.map(({ candidate }) => candidate)];
  const isSteady = (read: (sample: Sample) => number) => {
    const usual = median(sides.flat().map(read));
    return sides.every((runs) => median(runs.map((run) => Math.abs(read(run) / usual - 1))) < STEADY);
  };
  if (!isSteady(({ seconds }) => seconds) && !isSteady(cpuSecondsOf)) return false;
  const printed = rounds.map(({ baseline, candidate }) => [baseline, candidate].map(printedNumbers));
  const changes = [...(printed[0]?.[0]?.keys() ?? [])].flatMap((key) => {
    const pairs = printed.map(([baseline, candidate]) => ({
      baseline: baseline?.get(key) ?? 0,
      candidate: candidate?.get(key) ?? 0,
    }));
    // A number that never varies within a build, such as its size, was not measured.
    const varies = new Set(pairs.map((pair) => `${pair.baseline} ${pair.candidate}`)).size > 1;
    if (!varies || pairs.some(({ baseline, candidate }) => baseline * candidate === 0)) return [];
    const { low, high } = speedupOf(estimate(pairs));
    return low > CLEAR_CHANGE || high < 1 / CLEAR_CHANGE;
  });
  const clear = changes.filter(Boolean).length;
  return clear > 0 && 2 * clear >= changes.length;
}
