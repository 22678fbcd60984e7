// Repeats a short workload until a sampling profiler, such as Go's, has taken enough samples.
import { sum } from '../base/collections.js';
import { Failure, note, NOTHING_TO_DO, warning, type Report } from '../base/diagnostic.js';
import { duration, plural } from '../base/wording.js';
import { countsIn, type CompilerFormat, type Trained } from '../formats/format.js';
import { COMPILER_FORMATS } from '../formats/formats.js';
import { mergeCounts } from '../profile/combine.js';

/** Limits on the repeats of one workload. */
const MOST_SECONDS = 30;
const MOST_RUNS = 200;

const LONGER = 'Train on more or larger input, or repeat the work inside one process.';

/** The formats of the sampled programs that ran, even if too briefly for any sample. */
const sampledIn = (trained: Trained) =>
  COMPILER_FORMATS.flatMap((format) =>
    format.sampling?.taken(countsIn(trained, format)) === undefined ? [] : { format, ...format.sampling },
  );

export const wasSampled = (trained: Trained): boolean => sampledIn(trained).length > 0;

/** Handles the failure of a repeat, because a workload need not be able to run twice in one tree. */
export function ignoreFailedWorkload(cause: unknown): undefined {
  if (!(cause instanceof Failure && cause.diagnostic.id === 'workload-failed')) throw cause;
}

/** Averages the runs, so that repeating does not change the workload's weight. Repeats only if `mayRepeat`. */
export async function withEnoughSamples(
  { name, mayRepeat, report }: { name: string; mayRepeat: boolean; report: Report },
  count: () => Promise<Trained>,
): Promise<Trained> {
  const started = performance.now();
  const first = await count();
  const runs = [first];
  const sampled = sampledIn(first);
  const samplesOf = (format: CompilerFormat) =>
    sum(runs, (run) => format.sampling?.taken(countsIn(run, format)) ?? 0);
  const needsMore = () => sampled.some(({ format, enough }) => samplesOf(format) < enough);
  // The first run may have included a compile, so the estimate uses the repeats once there are any.
  const repeatsStarted = performance.now();
  let expectedMs = repeatsStarted - started;
  while (mayRepeat && needsMore() && runs.length < MOST_RUNS && expectedMs < MOST_SECONDS * 1000) {
    const run = await count().catch(ignoreFailedWorkload);
    if (!run) break;
    runs.push(run);
    expectedMs = ((performance.now() - repeatsStarted) / (runs.length - 1)) * runs.length;
  }

  for (const { format, enough, perSecond } of sampled) {
    const got = `${plural(samplesOf(format), 'sample')} in ${plural(runs.length, 'run')}`;
    if (samplesOf(format) < enough) {
      const needed = `${enough}, or ${duration(enough / perSecond)} of CPU time`;
      const message = `\`${name}\` is too short for a sampled profile. It gave ${got}, and a stable profile needs ${needed}.`;
      report(warning('training-too-short', message, LONGER));
    } else if (runs.length > 1) {
      const message = `\`${name}\` is short for a sampled profile, so it was repeated: ${got}.`;
      report(note('training-repeated', message, NOTHING_TO_DO));
    }
  }
  const parts = runs.map(({ counts }) => ({ item: counts, factor: 1 / runs.length }));
  const formats = sampled.map(({ format }) => format);
  return { ...first, counts: { ...first.counts, ...mergeCounts(parts, formats) } };
}

export const noSamples = (): Failure =>
  new Failure(
    'training-too-short',
    'The program ran, but too briefly for the profiler to take any sample.',
    LONGER,
  );
