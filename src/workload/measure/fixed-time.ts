// Recognizes a workload that runs for a fixed time, and whose time therefore says nothing about its speed.
// The experiment is to throttle it: a fixed amount of work then takes longer, while a fixed time does less work.
import type { Throttling } from '../../system/throttle.js';
import type { Round } from './measurement.js';
import type { TimedRun } from './timed-run.js';
import { estimate, median, speedupOf } from './statistics.js';

const SHORTEST_SECONDS = 0.05;
const LEAST_CPU_SECONDS = 0.015;
/** A throttled run gets a quarter of a core. If it ends with less than this share of the usual work, it has skipped work. */
const SHRUNK = 0.55;
const UNSHRUNK = 0.85;
/** A workload that mostly sleeps must wake at least this often for a drop in its work to show. */
const FEWEST_WAITS = 12;

const cpuSecondsOf = ({ used, server }: TimedRun) => (used?.cpuSeconds ?? 0) + (server?.cpuSeconds ?? 0);
/** The work of a run that mostly sleeps shows in how often it wakes, and not in its CPU time. */
const mostlySleeps = (run: TimedRun) =>
  cpuSecondsOf(run) < run.seconds / 8 && (run.used?.waits ?? 0) >= FEWEST_WAITS;

/** How to slow down a run like this one. Undefined if that could show nothing. */
function throttlingFor(usual: TimedRun): Throttling | undefined {
  const ms = 1000 * usual.seconds;
  // Starting up takes its share of the pauses.
  const limits = { runMs: ms, stopMs: 1.5 * ms + 3000 };
  if (usual.seconds < SHORTEST_SECONDS) return undefined;
  // Such a run would sleep through short pauses.
  if (mostlySleeps(usual)) return { sliceMs: ms / 20, pauses: 8, ...limits };
  if (cpuSecondsOf(usual) < LEAST_CPU_SECONDS) return undefined;
  // On a busy machine a process has only part of a core, but may get all of it after a pause.
  const share = Math.min(1, cpuSecondsOf(usual) / usual.seconds);
  // Short slices feel like a slower processor, also to a benchmark framework that first times a few calls.
  return { sliceMs: 2, pauses: 4 / share - 1, ...limits };
}

const TRIES = 4;

/**
 * The CPU time of the same work varies too, by as much as half where it touches fresh memory. So two throttled runs must
 * each do far less work than any unthrottled run did.
 */
export async function hasFixedTime(
  first: TimedRun,
  run: (throttled?: Throttling) => Promise<TimedRun | undefined>,
): Promise<boolean> {
  const workOf = mostlySleeps(first) ? ({ used }: TimedRun) => used?.waits ?? Infinity : cpuSecondsOf;
  const notLonger: TimedRun[] = [];
  let least = Infinity;
  for (let tries = 0; tries < TRIES; tries++) {
    const usual = tries === 0 ? first : await run();
    const throttling = usual && throttlingFor(usual);
    const throttled = throttling && (await run(throttling));
    if (!throttled) return false;
    least = Math.min(least, workOf(usual));
    if (throttled.seconds - throttled.stoppedSeconds < usual.seconds) notLonger.push(throttled);
    // Equal output suggests equal work, so the evidence has to be stronger.
    const limitFor = ({ lastOutput }: TimedRun) =>
      lastOutput.trim() !== '' && lastOutput === usual.lastOutput ? SHRUNK / 2 : SHRUNK;
    if (notLonger.filter((each) => workOf(each) < limitFor(each) * least).length >= 2) return true;
    if (!notLonger.some((each) => workOf(each) < UNSHRUNK * least)) return false;
  }
  return false;
}

const STEADY = 0.004;
const CLEAR_CHANGE = 1.05;
const NUMBER = /\d+(?:\.\d+)?/g;

/** Each number that a run printed, by the words of its line and its place there. */
function printedNumbers({ lastOutput }: TimedRun): Map<string, number> {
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
 * Whether both builds take exactly the same time, while most of the varying numbers that they print clearly differ.
 * This finds a workload that runs for a fixed CPU time, which throttling does not reveal.
 */
export function onlyScoresDiffer(rounds: readonly Round[]): boolean {
  const sides = [rounds.map(({ baseline }) => baseline), rounds.map(({ candidate }) => candidate)];
  const isSteady = (read: (run: TimedRun) => number) => {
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
