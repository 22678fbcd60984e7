// Changes what stands in front of a job's compiler.
import { CCACHE_SKIP, type Job } from './job.js';

/** Runs the compiler through these words, such as `env NAME=value`. */
export const launchedBy = (job: Job, words: readonly string[]): Job => ({
  ...job,
  launcher: [...words, ...(job.launcher ?? [])],
});

/** For a compile that has to really run, here: a cache or a distributor would return the object alone. */
export const uncached = (job: Job): Job => ({
  ...job,
  caches: [],
  args: job.args.filter((word) => word !== CCACHE_SKIP),
});
