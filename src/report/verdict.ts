import { sum } from '../base/collections.js';
import { percent } from '../base/wording.js';
import { outFolderOf, type Result } from '../commands/result.js';
import type { Tuning } from '../commands/tune.js';
import { recipeName, type Recipe } from '../ingredients/recipe.js';
import { describeSpeedup } from '../workload/measure/wording.js';
import { describePlaces } from '../workload/sampling/advice.js';

/** Describes each value of a unit's `profile` field, in the order in which the report lists files. */
export const FILE_STATUSES: Record<Result['units'][number]['profile'], string> = {
  stale: 'with a stale profile',
  used: 'used the profile',
  instrumented: 'instrumented',
  untrained: 'not run in training',
  skipped: 'not profiled',
};

export const fileCount = (files: Record<string, number>): number => sum(Object.values(files), Number);

export const describeWinner = (recipe: Recipe): string =>
  `${recipeName(recipe)}${recipe.compiler ? ', which changes the compiler' : ''}`;

interface ResultSummary {
  tone: 'good' | 'bad' | 'neutral';
  headline: string;
  /** Whole sentences. */
  facts: string[];
}

/** Summarizes a result for the top of the report or the CI summary. */
export function conclusionOf(result: Result & Partial<Tuning>): ResultSummary {
  const { speedup, delivered, match, command, recipe } = result;
  const facts = [
    speedup && `The speed-up is ${describeSpeedup(speedup)}.`,
    ...result.unmeasured.map((name) => `${name} could not be measured, for the reason in its warning.`),
    result.time && `The baseline's time is ${describePlaces(result.time)}.`,
    recipe && `The winning recipe is ${describeWinner(recipe)}.`,
    match !== null && `The optimized build used ${percent(match)} of the profile.`,
    delivered &&
      `The ${delivered} build was ${result.verified ? 'verified and delivered' : 'delivered, but is not verified'}${result.verification ? `: ${result.verification}` : ''}.`,
    result.earlierDelivery && `The files in ${outFolderOf(result)} are from an earlier run.`,
  ].filter((fact) => typeof fact === 'string');
  if (result.status === 'failed') {
    const cause = result.diagnostics.findLast(({ severity }) => severity === 'error');
    return {
      tone: 'bad',
      headline: `pgokit ${command} failed`,
      facts: [...(cause ? [cause.message] : []), ...facts],
    };
  }
  if (speedup?.verdict === 'faster')
    return { tone: 'good', headline: `${speedup.ratio.toFixed(2)}x faster`, facts };
  if (speedup?.verdict === 'slower') return { tone: 'bad', headline: 'Slower than the baseline', facts };
  if (speedup) return { tone: 'neutral', headline: 'No clear difference', facts };
  // `stats` has a match too, but keeps no build.
  const isOptimized = match !== null && command !== 'stats';
  return {
    tone: 'neutral',
    headline: isOptimized ? 'Optimized, but not measured' : `pgokit ${command} finished`,
    facts,
  };
}
