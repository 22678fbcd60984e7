// Measures two builds against each other on one workload, until the answer is clear or the time is up.
import { workloadName, type Workload } from '../../config/schema.js';
import type { Environment } from '../../system/host.js';
import { meterProgram } from './meter.js';
import {
  waitingServerWarning,
  fixedTimeWarning,
  unsteadyNames,
  ownClientsWarning,
  wideIntervalNote,
} from './advice.js';
import { Duel, LEAST_SERVER_SECONDS, type Rivals } from './duel.js';
import { hasFixedTime, timeMissesScores } from './fixed-time.js';
import {
  estimateOf,
  kernelShareOf,
  measurementOf,
  peakMemoryOf,
  scoresOf,
  timesOf,
  typical,
  type Measurement,
  type Round,
} from './measurement.js';
import { Rounds, TOLERANCE, type Finding, type Observer } from './rounds.js';
import { halfWidth, isBeyondDilution, type Estimate, type Limits, type Pair } from './statistics.js';

export interface WorkloadComparison {
  workload: string;
  /** Over all the measurements that decide. */
  estimate: Estimate;
  measurements: Measurement[];
  peakMemory: Pair | undefined;
  /** False if the program ran on another machine. */
  ranHere: boolean;
}

/** Below this, starting the workload is a large part of a run. */
const SHORTEST_CPU_SECONDS = 0.03;
const WIDE_INTERVAL = 0.02;

/** A workload that is measured, with what has been learned of it, since `tune` measures it many times. */
export class MeasuredWorkload {
  private hasFixedTime: boolean | undefined;

  constructor(
    readonly workload: Workload,
    private readonly log: string,
    /** Leads to a C compiler for the meter, and not by way of a build's shims. */
    private readonly env: Environment,
  ) {}

  /** Undefined if its time is fixed, and it prints no score that is understood. */
  async compare(rivals: Rivals, limits: Limits, observer: Observer): Promise<WorkloadComparison | undefined> {
    const { workload } = this;
    const duel = new Duel(workload, rivals, { log: this.log, meter: await meterProgram(this.env) });
    try {
      const finding = await this.find(duel, limits, observer);
      if (!finding) {
        observer.report(fixedTimeWarning(workload));
        return undefined;
      }
      const { method, rounds, deciding, beside = [], crossCheck } = finding;
      const [estimate, quantity] = [estimateOf(deciding), deciding[0]?.quantity];
      if (duel.hasOwnClients && quantity !== 'server-processor-time')
        observer.report(ownClientsWarning(workload));
      if (halfWidth(estimate) > Math.max(WIDE_INTERVAL, limits.precision))
        observer.report(wideIntervalNote(workload, halfWidth(estimate), rounds));
      const peakMemory = peakMemoryOf(rounds, duel.client !== undefined);
      const measurements = [...deciding, ...beside].map((series, index) =>
        measurementOf(workload, series, {
          method,
          decides: index < deciding.length,
          crossCheck: crossCheck?.[index]?.samples,
          peakMemory,
          kernelShare: workload.serve === undefined ? kernelShareOf(rounds) : undefined,
        }),
      );
      return { workload: workloadName(workload), estimate, measurements, peakMemory, ranHere: duel.runsHere };
    } finally {
      duel.close();
    }
  }

  private async find(duel: Duel, limits: Limits, observer: Observer): Promise<Finding | undefined> {
    const { workload } = this;
    const first = await duel.open();
    observer.onRound();
    const apart = [first];
    const isFixed = async () =>
      (this.hasFixedTime ??= await hasFixedTime(first.baseline, (throttled) =>
        duel.unlessItFails(duel.run('baseline', { throttled })),
      ));
    const [isServed, { used, server }] = [workload.serve !== undefined, first.baseline];
    const canShare = (cpuSeconds = 0) => workload.concurrent && cpuSeconds >= SHORTEST_CPU_SECONDS;
    const rounds = new Rounds(duel, apart, limits, observer);

    const scores = (all: Round[]) => scoresOf(all, workload);
    if (scores(apart).length > 0) {
      const found = await rounds.take(scores, !isServed && canShare(used?.cpuSeconds) ? scores : undefined);
      // In a fixed time a faster server does more work, so its processor time cannot be compared.
      const beside = duel.client && !(await isFixed()) ? serverTimes(apart) : [];
      if (found.deciding.length > 0) return { ...found, beside };
    }
    if (workload.metric) throw unsteadyNames(workload);
    if (await isFixed()) return undefined;

    const found = duel.client
      ? await rounds.take(serverOrWallTimes, canShare(server?.cpuSeconds) ? serverTimes : undefined)
      : await rounds.take(wallTimes, !isServed && canShare(used?.cpuSeconds) ? processorTimes : undefined);
    this.hasFixedTime = timeMissesScores(found.rounds);
    if (this.hasFixedTime) return undefined;
    if (found.deciding[0]?.quantity !== 'server-processor-time' || duel.hasOwnClients) return found;

    // A server that waits longer is slower, though it uses no more of the processor.
    const wall = wallTimes(apart);
    if (apart.length < 2) return found;
    if (!isBeyondDilution(estimateOf(wall), estimateOf(found.deciding), TOLERANCE))
      return { ...found, beside: found.method === 'alternating' ? wall : [] };
    observer.report(waitingServerWarning(workload, found.deciding, wall));
    return { method: 'alternating', rounds: apart, deciding: wall, beside: serverTimes(apart) };
  }
}

const wallTimes = (rounds: Round[]) => timesOf(rounds, 'wall-time');
const processorTimes = (rounds: Round[]) => timesOf(rounds, 'processor-time');
const serverTimes = (rounds: Round[]) =>
  timesOf(rounds, 'server-processor-time').filter(
    ({ samples }) => typical(samples).baseline >= LEAST_SERVER_SECONDS,
  );
const serverOrWallTimes = (rounds: Round[]) => [...serverTimes(rounds), ...wallTimes(rounds)].slice(0, 1);
