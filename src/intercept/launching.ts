// Changes what stands in front of a job's compiler.
import { CCACHE_SKIP, type Job } from './job.js';

/** Runs the compiler through these words, such as `env NAME=value`. */
export const launchedBy = (job: Job, words: readonly string[]): Job => ({
  ...job,
  launch: (head) => [...words, ...(job.launch?.(head) ?? head)],
});

/** For a compile that has to really run, here: a cache or a distributor would return the object alone. */
export function uncached(job: Job): Job {
  if (job.caches.length === 0) return job;
  const { path: compiler, family } = job.toolchain;
  const direct = (head: readonly string[]) => [
    compiler,
    ...head.filter((word) => family.selector?.test(word)),
  ];
  return { ...job, caches: [], args: job.args.filter((word) => word !== CCACHE_SKIP), launch: direct };
}
