// Decides which compiles deserve a closer look.
import { groupBy } from '../../base/collections.js';
import type { CompileTime, ProfiledBuild, Reason } from './findings.js';

/** Below this, no cure is worth a line in the config, and timers are too coarse to find one. */
export const LEAST_SECONDS = 1;
const FEWEST_PEERS = 5;
const TIMES_ITS_SIZE = 4;
/** Instrumenting or applying a profile commonly costs up to twice the time. */
const TIMES_ITS_BASELINE = 3;
const TIMES_EARLIER = 1.5;

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[(values.length - 1) >> 1] ?? 0;
}

/**
 * Predicts each compile's time from its source size and its output size, and takes the larger, because each alone
 * misleads: a short C++ file may instantiate many templates, and a long one may be mostly comments. Medians keep an
 * outlier from raising its own prediction.
 */
export function withExpectations(compiles: readonly CompileTime[]): CompileTime[] {
  const kinds = groupBy(
    compiles,
    ({ toolchain, language, optimized }) => `${toolchain} ${language} ${optimized}`,
  );
  return [...kinds.values()].flatMap((peers) => {
    if (peers.length < FEWEST_PEERS) return peers;
    const usual = median(peers.map(({ seconds }) => seconds));
    const rates = (['sourceBytes', 'outputBytes'] as const).map((size) => {
      // Use only the larger half, because a small file's time is mostly the compiler's start-up.
      const middle = median(peers.map((peer) => peer[size]));
      const larger = peers.filter((peer) => peer[size] >= Math.max(1, middle));
      return { size, rate: median(larger.map((peer) => peer.seconds / peer[size])) };
    });
    return peers.map((compile) => ({
      ...compile,
      expectedSeconds: Math.max(usual, ...rates.map(({ size, rate }) => compile[size] * rate)),
    }));
  });
}

export const timesItsSize = ({ seconds, expectedSeconds }: CompileTime): number =>
  expectedSeconds ? seconds / expectedSeconds : 0;

const exceeds = (seconds: number, reference: number, times: number) =>
  seconds >= reference * times && seconds - reference >= LEAST_SECONDS;

export const gotSlower = ({ seconds, earlier }: CompileTime): boolean =>
  earlier !== undefined && exceeds(seconds, earlier.seconds, TIMES_EARLIER);

export function slowerWhenProfiled({ builds = {}, seconds }: CompileTime): ProfiledBuild[] {
  const baseline = Math.max(builds.baseline ?? 0, seconds);
  return (['instrumented', 'optimized'] as const)
    .filter((build) => exceeds(builds[build] ?? 0, baseline, TIMES_ITS_BASELINE))
    .sort((a, b) => (builds[b] ?? 0) - (builds[a] ?? 0));
}

export function reasonsFor(compile: CompileTime): Reason[] {
  const isLong = compile.seconds >= LEAST_SECONDS;
  const reasons: Reason[] = [
    ...(compile.stopped ? (['stopped'] as const) : []),
    ...slowerWhenProfiled(compile),
    ...(gotSlower(compile) ? (['slower'] as const) : []),
    ...(isLong && timesItsSize(compile) >= TIMES_ITS_SIZE ? (['size'] as const) : []),
  ];
  return reasons.length === 0 && isLong && compile.optimized ? ['slowest'] : reasons;
}
