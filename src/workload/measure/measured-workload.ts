// Compares two builds on one workload, and chooses the quantity that decides: the scores that the workload prints, else
// its server's CPU time, else its own time. A workload that runs for a fixed time and prints no score gives no figure.
import { type Workload } from '../../config/schema.js';
import type { Runner } from '../runner.js';
import {
  waitingServerWarning,
  fixedTimeWarning,
  varyingNamesFailure,
  ownClientsWarning,
  Unmeasurable,
  wideIntervalNote,
} from './advice.js';
import { BASELINE, CANDIDATE, PairedRuns, LEAST_SERVER_SECONDS, type ComparedBuilds } from './paired-runs.js';
import { hasFixedTime, onlyScoresDiffer } from './fixed-time.js';
import {
  estimateOf,
  kernelShareOf,
  measurementOf,
  peakMemoryOf,
  roundsBetween,
  scoresOf,
  timesOf,
  typical,
  type Measurement,
  type Round,
} from './measurement.js';
import { gainsIn, Rounds, TOLERANCE, type RoundsResult, type RoundObserver } from './rounds.js';
import {
  halfWidth,
  isBeyondDilution,
  type Estimate,
  type GainBetween,
  type Limits,
  type Pair,
} from './statistics.js';

export interface WorkloadComparison {
  workload: Workload;
  /** Pooled over the measurements that decide. */
  estimate: Estimate;
  measurements: Measurement[];
  peakMemory: Pair | undefined;
  /** These two are for a race, and take the numbers of its builds. */
  gain: GainBetween;
  peakBytes(number: number): number | undefined;
  /** False if the program ran on another machine. */
  ranHere: boolean;
}

/** Below this, starting the workload is a large part of a run. */
const SHORTEST_CPU_SECONDS = 0.03;
const WIDE_INTERVAL = 0.02;

/** Remembers whether its time is fixed, since `tune` measures a workload many times. */
export class MeasuredWorkload {
  private hasFixedTime: boolean | undefined;

  constructor(
    readonly workload: Workload,
    private readonly log: string,
    private readonly runner: Runner,
  ) {}

  /** Throws `Unmeasurable` if its time is fixed and it prints no score that is understood, or if it bypasses the harness. */
  async compare(
    builds: ComparedBuilds,
    limits: Limits,
    observer: RoundObserver,
  ): Promise<WorkloadComparison> {
    const { workload } = this;
    const runs = new PairedRuns(this.runner, workload, builds, this.log);
    try {
      const found = await this.find(runs, limits, observer);
      if (!found) throw new Unmeasurable(fixedTimeWarning(workload));
      const { method, rounds, deciding, beside = [], crossCheck } = found;
      const [estimate, quantity] = [estimateOf(deciding), deciding[0]?.quantity];
      if (runs.hasOwnClients && quantity !== 'server-processor-time')
        observer.report(ownClientsWarning(workload));
      if (halfWidth(estimate) > Math.max(WIDE_INTERVAL, limits.precision))
        observer.report(wideIntervalNote(workload, halfWidth(estimate), rounds));
      const peaksWith = (number: number) =>
        peakMemoryOf(roundsBetween(rounds, BASELINE, number), runs.client !== undefined);
      const peakMemory = peaksWith(CANDIDATE);
      const measurements = [...deciding, ...beside].map((series, index) =>
        measurementOf(workload, series, {
          method,
          decides: index < deciding.length,
          crossCheck: crossCheck?.[index]?.samples,
          peakMemory,
          kernelShare: workload.serve === undefined ? kernelShareOf(rounds) : undefined,
        }),
      );
      const race = { gain: gainsIn(found), peakBytes: (number: number) => peaksWith(number)?.candidate };
      return { workload, estimate, measurements, peakMemory, ...race, ranHere: runs.runsHere };
    } finally {
      runs.close();
    }
  }

  private async find(
    runs: PairedRuns,
    limits: Limits,
    observer: RoundObserver,
  ): Promise<RoundsResult | undefined> {
    const { workload } = this;
    const first = await runs.open();
    observer.onRound();
    const alternating = [first];
    const isFixed = async () =>
      (this.hasFixedTime ??= await hasFixedTime(first.baseline, (throttle) =>
        runs.unlessItFails(runs.run(BASELINE, { throttle })),
      ));
    const [isServed, { used, server }] = [workload.serve !== undefined, first.baseline];
    const canShare = (cpuSeconds = 0) => workload.concurrent && cpuSeconds >= SHORTEST_CPU_SECONDS;
    const rounds = new Rounds(runs, alternating, limits, observer);

    const scores = (all: Round[]) => scoresOf(all, workload);
    if (scores(alternating).length > 0) {
      const found = await rounds.take(scores, !isServed && canShare(used?.cpuSeconds) ? scores : undefined);
      // In a fixed time a faster server does more work, so its CPU time cannot be compared.
      const beside = runs.client && !(await isFixed()) ? serverTimes(alternating) : [];
      if (found.deciding.length > 0) return { ...found, beside };
    }
    if (workload.metric) throw varyingNamesFailure(workload);
    if (await isFixed()) return undefined;

    const found = runs.client
      ? await rounds.take(serverOrWallTimes, canShare(server?.cpuSeconds) ? serverTimes : undefined)
      : await rounds.take(wallTimes, !isServed && canShare(used?.cpuSeconds) ? processorTimes : undefined);
    this.hasFixedTime = onlyScoresDiffer(found.rounds);
    if (this.hasFixedTime) return undefined;
    if (found.deciding[0]?.quantity !== 'server-processor-time' || runs.hasOwnClients) return found;

    // A server that waits longer is slower, even if it uses no more CPU time.
    const wall = wallTimes(alternating);
    if (alternating.length < 2) return found;
    if (!isBeyondDilution(estimateOf(wall), estimateOf(found.deciding), TOLERANCE))
      return { ...found, beside: found.method === 'alternating' ? wall : [] };
    observer.report(waitingServerWarning(workload, found.deciding, wall));
    return {
      method: 'alternating',
      rounds: alternating,
      read: wallTimes,
      deciding: wall,
      beside: serverTimes(alternating),
    };
  }
}

const wallTimes = (rounds: Round[]) => timesOf(rounds, 'wall-time');
const processorTimes = (rounds: Round[]) => timesOf(rounds, 'processor-time');
const serverTimes = (rounds: Round[]) =>
  timesOf(rounds, 'server-processor-time').filter(
    ({ samples }) => typical(samples).baseline >= LEAST_SERVER_SECONDS,
  );
const serverOrWallTimes = (rounds: Round[]) => [...serverTimes(rounds), ...wallTimes(rounds)].slice(0, 1);
