import { percent } from '../base/wording.js';
import type { Result } from '../commands/result.js';
import type { Tuning } from '../commands/tune.js';
import { recipeName } from '../toolchains/recipe.js';

export interface Verdict {
  tone: 'good' | 'bad' | 'neutral';
  headline: string;
  /** Whole sentences. */
  facts: string[];
}

/** What a result comes to, for the top of a report or of a CI summary. */
export function verdictOf(result: Result & Partial<Tuning>): Verdict {
  const { speedup, delivered, match, command, recipe } = result;
  const facts = [
    speedup &&
      `The speed-up is ${speedup.ratio.toFixed(3)}x, with a 95% interval of ${speedup.low.toFixed(3)} to ${speedup.high.toFixed(3)}.`,
    ...result.unmeasured.map((name) => `The time of ${name} is fixed, so it was not measured.`),
    recipe &&
      `The winning recipe is ${recipeName(recipe)}${recipe.compiler ? ', which changes the compiler' : ''}.`,
    match !== null && `The build used ${percent(match)} of the training's counts.`,
    delivered &&
      `The ${delivered} build was ${result.verified ? 'verified and delivered' : 'delivered, but is not verified'}${result.verification ? `: ${result.verification}` : ''}.`,
    result.earlierDelivery && 'What .pgokit/out holds is from an earlier run.',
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
  return {
    tone: 'neutral',
    headline: match === null ? `pgokit ${command} finished` : 'Optimized, but not measured',
    facts,
  };
}
