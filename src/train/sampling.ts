// A sampled profile says little of a short workload, so that is run until there are enough samples.
import { Failure, note, warning, type Report } from '../base/diagnostic.js';
import { duration, plural } from '../base/wording.js';
import { countsIn, type CompilerFormat, type Trained } from '../formats/format.js';
import { COMPILER_FORMATS } from '../formats/formats.js';

/** No run is added that would take a workload's repeats past either of these. */
const MOST_SECONDS = 30;
const MOST_RUNS = 200;

const LONGER = 'Train on more or larger input, or repeat the work inside one process.';

const samplesOf = (trained: Trained, format: CompilerFormat) =>
  format.sampling?.taken(countsIn(trained, format));

/** Whether a sampled program ran, even if no sample fell in it. */
export const wasSampled = (trained: Trained): boolean =>
  COMPILER_FORMATS.some((format) => samplesOf(trained, format) !== undefined);

/** The runs are averaged, so that a workload keeps its share. `count` is called again only if `mayRepeat`. */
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
  // The first run may also have compiled its program, so it only has to fit by itself.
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
      const needed = `${enough}, or ${duration(enough / perSecond)} of processor time`;
      const message = `\`${name}\` is too short for a sampled profile. It gave ${got}, and a steady profile needs ${needed}.`;
      report(warning('training-too-short', message, LONGER));
    } else if (runs.length > 1) {
      const message = `\`${name}\` is short for a sampled profile, so it was repeated: ${got}.`;
      report(note('training-repeated', message, 'Nothing to do.'));
    }
  }
  const averaged = sampled.map((format) => {
    const parts = runs.map((run) => ({ item: countsIn(run, format), factor: 1 / runs.length }));
    return [format.name, format.merge(parts)] as const;
  });
  return { ...first, counts: { ...first.counts, ...Object.fromEntries(averaged) } };
}

export const noSamples = (): Failure =>
  new Failure('training-too-short', 'The program ran, but too briefly for any sample to fall in it.', LONGER);
