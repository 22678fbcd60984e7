// The messages of a search for a cure: its progress, its success and its failure.
import { Failure, warning, type Diagnostic } from '../base/diagnostic.js';
import { plural } from '../base/wording.js';
import { hasScope, type AnyCure, type Recipe } from '../ingredients/recipe.js';
import { REMEDIES } from '../ingredients/remedies.js';
import { describeCures, POSSIBLE_CAUSES, titleOf } from '../recipe/cures.js';
import type { CureFindings } from './search.js';

export const KEEP_THE_CURE =
  'A profile that this run saves has the cure. `--write` keeps it in the config, so that later runs need no search.';

/** One sentence for each fact that the trials have established. */
export function describeFindings(findings: CureFindings): string[] {
  const { repeats, ingredient, suspects, culprits, obstacle } = findings;
  const lines: string[] = [];
  if (repeats && repeats.failures < repeats.runs)
    lines.push(
      repeats.failures === 0
        ? `Built again, it passed ${repeats.runs > 1 ? `${repeats.runs} times` : 'once'}, so the failure is intermittent.`
        : `Built again, it failed in ${repeats.failures} of ${plural(repeats.runs, 'run')}, so the failure is intermittent.`,
    );
  if (obstacle === 'fails-anyway')
    lines.push('It also fails when no file is built with the profile, so the profile is not the cause.');
  if (obstacle === 'unsteady')
    lines.push('The same build sometimes passes and sometimes fails, so the cause cannot be isolated.');
  if (ingredient === undefined) return lines;
  const noun = hasScope(ingredient, 'post-link') ? 'function' : 'file';
  lines.push(`It passes without ${titleOf(ingredient)}.`);
  if (obstacle === 'no-suspect' && suspects !== 0)
    lines.push(`It still fails when that is turned off ${noun} by ${noun}, so no ${noun} is to blame.`);
  for (const culprit of culprits)
    lines.push(`The ${noun} ${culprit} is to blame${suspects === 1 ? '' : `, of ${suspects}`}.`);
  return lines;
}

/** `cost` says how long the search took, as in "9 trials in 4.0 s". */
export function curedWarning(
  failure: Diagnostic,
  { repeats, ingredient = 'profile' }: CureFindings,
  cures: readonly AnyCure[],
  cost: string,
): Diagnostic {
  const hints = new Set(
    cures.flatMap((cure) => ('remedy' in cure && cure.remedy && REMEDIES[cure.remedy.name].suggests) || []),
  );
  const message = [
    failure.message,
    ...(repeats && repeats.failures < repeats.runs
      ? [`It failed in ${repeats.failures} of ${repeats.runs} more runs.`]
      : []),
    `It passes without ${titleOf(ingredient)}, and ${cost} found the cure: ${describeCures(cures)}.`,
    ...[...hints].map((hint) => `That suggests that ${hint}.`),
    POSSIBLE_CAUSES,
  ];
  return warning('cured', message.join(' '), KEEP_THE_CURE, failure.detail);
}

/** The original failure, with what the search found. `ending` says why it stopped, where the findings do not. */
export function uncured(
  { id, message, fix, detail }: Diagnostic,
  recipe: Recipe,
  findings: CureFindings,
  reproduction: string,
  ending?: string,
): Failure {
  const { ingredient = '', obstacle } = findings;
  let advice = ingredient in recipe ? `Take \`${ingredient}\` out of the recipe.` : fix;
  if (obstacle === 'fails-anyway')
    advice = recipe.compiler
      ? 'Take `compiler` out of the recipe.'
      : 'Look for what differs from one build to the next, such as a date or a file outside the project.';
  const sentences = [message, ...describeFindings(findings), ...(ending === undefined ? [] : [ending])];
  return new Failure(id, sentences.join(' '), `${advice} ${reproduction}`, detail);
}
