// Measures two builds against each other until the answer is clear or the time is up.
import { sum } from '../../base/collections.js';
import { note, warning, type Report } from '../../base/diagnostic.js';
import type { Emit } from '../../base/events.js';
import { workloadName } from '../../config/schema.js';
import {
  alternatingRound,
  sharedCoreLauncher,
  sharedCoreRound,
  type Contest,
  type Method,
} from './rounds.js';
import {
  disagree,
  estimate,
  halfWidth,
  isEnough,
  speedupOf,
  type Limits,
  type Pair,
  type Speedup,
} from './statistics.js';

export interface Measurement extends Speedup {
  workload: string;
  method: Method;
  /** Seconds: of processor time on a shared core, and otherwise of wall time. */
  samples: Pair[];
  /** Rounds by the other method, which this one was checked against. */
  crossCheck?: Pair[];
}

export interface Observer {
  emit: Emit;
  report: Report;
}

/** Below this, the steps of the processor clock are a large part of a run. */
const SHORTEST_CPU_SECONDS = 0.03;
const CROSS_CHECK_ROUNDS = 4;
const CROSS_CHECK_TOLERANCE = 0.02;
const WIDE_INTERVAL = 0.02;

export async function compareBuilds(
  contest: Contest,
  limits: Limits,
  { emit, report }: Observer,
): Promise<Measurement> {
  const { workload } = contest;
  const name = workloadName(workload);
  const conclude = (method: Method, samples: Pair[], crossCheck?: Pair[]): Measurement => ({
    workload: name,
    ...speedupOf(estimate(samples)),
    method,
    samples,
    ...(crossCheck && { crossCheck }),
  });
  async function repeat(
    round: () => Promise<Pair>,
    isDone: (pairs: Pair[], seconds: number) => boolean,
    pairs: Pair[] = [],
  ) {
    for (const started = performance.now(); !isDone(pairs, (performance.now() - started) / 1000);) {
      pairs.push(await round());
      emit({ type: 'progress', done: pairs.length, unit: 'round' });
    }
    return pairs;
  }
  const untilClear = (pairs: Pair[], seconds: number) =>
    isEnough(pairs, seconds, limits) || (limits.trial?.isSettled(estimate(pairs), seconds) ?? false);
  const alternate = () => alternatingRound(contest);

  const launcher =
    workload.concurrent && workload.serve === undefined
      ? sharedCoreLauncher(contest.baseline.env)
      : undefined;
  const first = launcher && (await sharedCoreRound(contest, launcher));
  if (launcher && first && first.baseline >= SHORTEST_CPU_SECONDS) {
    const shared = await repeat(() => sharedCoreRound(contest, launcher), untilClear, [first]);
    if (limits.trial) return conclude('shared-core', shared);
    // Sharing a core shares its caches too, and processor time leaves out waiting and other cores.
    const apart = await repeat(
      alternate,
      (pairs, seconds) => pairs.length >= (seconds > limits.seconds / 3 ? 2 : CROSS_CHECK_ROUNDS),
    );
    if (!disagree(estimate(shared), estimate(apart), CROSS_CHECK_TOLERANCE))
      return conclude('shared-core', shared, apart);
    await repeat(alternate, untilClear, apart);
    if (!disagree(estimate(shared), estimate(apart), CROSS_CHECK_TOLERANCE))
      return conclude('shared-core', shared, apart);
    const [together, inTurn] = [shared, apart].map((pairs) => speedupOf(estimate(pairs)).ratio.toFixed(3));
    report(
      warning(
        'methods-disagree',
        `\`${name}\` measured ${together ?? ''}x on a shared core, but ${inTurn ?? ''}x by wall time, which is the figure given.`,
        'Remove `concurrent` if it waits for input and output, or uses several cores.',
      ),
    );
    return conclude('alternating', apart, shared);
  }

  const samples = await repeat(alternate, untilClear);
  const width = halfWidth(estimate(samples));
  if (width > Math.max(WIDE_INTERVAL, limits.precision)) {
    const isShort = sum(samples, ({ baseline }) => baseline) / samples.length < 0.1;
    const concurrency =
      workload.concurrent || workload.serve
        ? ''
        : 'If it keeps one core busy and two copies share no file or port, pass --concurrent or set `concurrent = true`. Or: ';
    const fix = isShort
      ? `${concurrency}Give it more work: it ends in under 0.1 s.`
      : `${concurrency}Raise \`time\` under [measure].`;
    report(
      note('wide-interval', `\`${name}\` could be measured only to ±${(width * 100).toFixed(1)}%.`, fix),
    );
  }
  return conclude('alternating', samples);
}
