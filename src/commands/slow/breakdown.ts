// Breaks the time of one compile down by pass and by function. It uses the compiler's pass timers, or its progress output:
// the debug output that announces each pass and function as it starts.
import { sum } from '../../base/collections.js';
import type { Job } from '../../toolchains/family.js';
import { withFlags } from '../../toolchains/job.js';
import type { PassTime, CompilerProgress } from '../../toolchains/optimizer.js';
import type { Share } from './findings.js';
import type { Replayed, Replayer } from './replay.js';

export interface Breakdown {
  replayed: Replayed;
  /** Both lists are sorted, the slowest first. */
  passes: (Share & PassTime)[];
  /** Only the progress output gives times by function. */
  functions?: Share[];
}

const sharesOf = <T extends { seconds: number }>(times: readonly T[], total: number) =>
  times
    .map((time) => ({ ...time, share: total > 0 ? Math.min(1, time.seconds / total) : 0 }))
    .sort((a, b) => b.seconds - a.seconds);

/**
 * `seconds` is how long the compile took in the build. Timers are printed at exit, so the progress output is used for
 * a compile that may never finish.
 */
export async function breakDown(
  replayer: Replayer,
  job: Job,
  seconds: number,
  ends: boolean,
): Promise<Breakdown> {
  const limit = ends ? seconds * 3 + 5 : Math.min(seconds, Math.max(1, replayer.secondsLeft() / 5));
  const { timers } = job.toolchain.family.optimizer ?? {};
  if (!timers || !ends) return follow(replayer, job, limit);
  const replayed = await replayer.run(withFlags(job, timers.flags, 'times its passes'), { seconds: limit });
  const times = timers.read(replayed.said);
  const timed = sum(times, (time) => time.seconds);
  return { replayed, passes: sharesOf(times, Math.max(replayed.seconds, timed)) };
}

/** Replays with progress output, and attributes the time between two announcements to the first of them. */
export async function follow(replayer: Replayer, job: Job, limitSeconds: number): Promise<Breakdown> {
  const { progress } = job.toolchain.family.optimizer ?? {};
  const spent = { pass: new Map<string, number>(), function: new Map<string, number>() };
  const flags = (await progress?.flags(job)) ?? [];
  const startedMs = performance.now();
  let [position, sinceMs]: [CompilerProgress, number] = [{}, startedMs];
  const charge = (next: CompilerProgress | undefined) => {
    const now = performance.now();
    for (const kind of ['pass', 'function'] as const) {
      const name = position[kind];
      if (name !== undefined) spent[kind].set(name, (spent[kind].get(name) ?? 0) + now - sinceMs);
    }
    [position, sinceMs] = [next ?? position, now];
  };
  const replayed = await replayer.run(withFlags(job, flags, 'says what it works on'), {
    seconds: limitSeconds,
    signal: progress?.crashReport?.signal,
    env: progress?.env,
    listen: (said) => charge(progress?.position(said)),
  });
  charge(undefined);

  const totalMs = sinceMs - startedMs;
  // The position at which the compiler was stopped is all that is known, and is most likely where it was stuck.
  const last = replayed.stopped ? progress?.crashReport?.position(replayed.said) : undefined;
  if (last?.pass !== undefined) spent.pass.set(last.pass, totalMs);
  if (last?.function !== undefined) spent.function = new Map([[last.function, totalMs]]);
  const shares = (times: Map<string, number>) =>
    sharesOf(
      [...times].map(([name, ms]) => ({ name, seconds: (ms / totalMs) * replayed.seconds })),
      replayed.seconds,
    );
  return { replayed, passes: shares(spent.pass), functions: shares(spent.function) };
}
