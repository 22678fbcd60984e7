// Repeats a short workload until a sampling profiler, such as Go's, has taken enough samples.
import { Failure, note, NOTHING_TO_DO, warning, type Report } from '../base/diagnostic.js';
import { duration, plural } from '../base/wording.js';
import { countsIn, type CompilerFormat, type Trained } from '../formats/format.js';
import { COMPILER_FORMATS } from '../formats/formats.js';

/** Limits on the repeats of one workload. */
const MOST_SECONDS = 30;
const MOST_RUNS = 200;

const LONGER = 'Train on more or larger input, or repeat the work inside one process.';

const samplesOf = (trained: Trained, format: CompilerFormat) =>
  format.sampling?.taken(countsIn(trained, format));

/** Whether a sampled program ran, even if it was too brief for any sample. */
export const wasSampled = (trained: Trained): boolean =>
  COMPILER_FORMATS.some((format) => samplesOf(trained, format) !== undefined);

/** Averages the runs, so that repeating does not change the workload's weight. Repeats only if `mayRepeat`. */
export async function withEnoughSamples(
  { name, mayRepeat, report }: { name: string; mayRepeat: boolean; report: Report },
  count: () => Promise<Trained>,
): Promise<Trained> {
  const started = performance.now();
  const first = await count();
  const runs = [first];
  const taken = (format: CompilerFormat) => runs.reduce((all, run) => all + (samplesOf(run, format) ?? 0), 0);
  const sampled = COMPILER_FORMATS.filter((format) => samplesOf(first, format) !== undefined);
  const lacking = () => sampled.filter((format) => taken(format) < (format.sampling?.enough ?? 0));
  // The first run may have included a compile, so the estimate uses the repeats once there are any.
  const repeatsStarted = performance.now();
  const hasTime = () => {
    const repeats = runs.length - 1;
    const expected =
      repeats === 0
        ? repeatsStarted - started
        : ((performance.now() - repeatsStarted) / repeats) * runs.length;
    return expected < MOST_SECONDS * 1000;
  };
  while (mayRepeat && lacking().length > 0 && runs.length < MOST_RUNS && hasTime()) {
    try {
      runs.push(await count());
    } catch (cause) {
      // A workload need not be able to run twice in one tree.
      if (cause instanceof Failure && cause.diagnostic.id === 'workload-failed') break;
      throw cause;
    }
  }

  for (const format of sampled) {
    const { enough = 0, perSecond = 1 } = format.sampling ?? {};
    const got = `${plural(taken(format), 'sample')} in ${plural(runs.length, 'run')}`;
    if (taken(format) < enough) {
      const needed = `${enough}, or ${duration(enough / perSecond)} of CPU time`;
      const message = `\`${name}\` is too short for a sampled profile. It gave ${got}, and a stable profile needs ${needed}.`;
      report(warning('training-too-short', message, LONGER));
    } else if (runs.length > 1) {
      const message = `\`${name}\` is short for a sampled profile, so it was repeated: ${got}.`;
      report(note('training-repeated', message, NOTHING_TO_DO));
    }
  }
  const averaged = sampled.map((format) => {
    const parts = runs.map((run) => ({ item: countsIn(run, format), factor: 1 / runs.length }));
    return [format.name, format.merge(parts)] as const;
  });
  return { ...first, counts: { ...first.counts, ...Object.fromEntries(averaged) } };
}

export const noSamples = (): Failure =>
  new Failure(
    'training-too-short',
    'The program ran, but too briefly for the profiler to take any sample.',
    LONGER,
  );
