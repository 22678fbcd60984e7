// Words for what a search has found, and for the cures that a build has.
import { Failure, note, warning, type Diagnostic } from '../base/diagnostic.js';
import { duration, listSome, plural } from '../base/wording.js';
import type { CompileEntry } from '../intercept/ledger.js';
import { flagsOf } from '../overrides/cures.js';
import { BY_RETRY } from '../toolchains/job.js';
import type { Recipe } from '../ingredients/recipe.js';
import { REMEDIES, type Cure, type RemedyName } from '../ingredients/remedies.js';
import type { Addition } from '../ingredients/table.js';
import { recipeOf } from '../build/layers.js';
import type { Fault } from '../build/fault.js';
import type { Findings } from './search.js';

const TITLES: Record<Addition, string> = {
  bolt: 'BOLT',
  huge_pages: 'huge pages',
  allocator: "the recipe's allocator",
  static_cxx: 'the static C++ library',
  bind_locally: 'local binding',
  cpu: "the recipe's CPU level",
  switches: "the recipe's switches",
  level: "the recipe's level",
  codegen_units: "the recipe's codegen units",
  rust_lto: 'Rust LTO',
  lto: 'LTO',
  instrumentation: 'instrumentation',
  profile: 'the profile',
};

const EITHER = 'This may be a fault in the program, such as undefined behaviour, or in the compiler.';

export interface Effort {
  trials: number;
  seconds: number;
}

/** One search that ended in a cure. */
export interface Treatment extends Effort {
  fault: Fault;
  findings: Findings;
  /** What it added to the recipe. */
  added: Pick<Recipe, 'cures' | 'bolt_skip'>;
}

export function describeCures({ cures = [], bolt_skip: skipped = [] }: Treatment['added']): string[] {
  const where = ({ files }: Cure) => (files ? listSome(files) : 'every file');
  return [
    ...cures.map((cure) =>
      cure.remedy
        ? `${where(cure)} with ${flagsOf(cure).join(' ')}`
        : `${where(cure)} without ${TITLES[cure.against]}`,
    ),
    ...(skipped.length > 0 ? [`${listSome(skipped)} without BOLT`] : []),
  ];
}

/** Each a sentence that the trials have shown to be true. */
export function describeFindings({ repeats, ingredient, suspects, culprits, obstacle }: Findings): string[] {
  const lines: string[] = [];
  if (repeats && repeats.failures < repeats.runs)
    lines.push(
      repeats.failures === 0
        ? `Built again, it passed ${repeats.runs > 1 ? `${repeats.runs} times` : 'once'}, so it fails only now and then.`
        : `Built again, it failed in ${repeats.failures} of ${plural(repeats.runs, 'run')}, so it fails only now and then.`,
    );
  if (obstacle === 'fails-anyway')
    lines.push('It fails too with no file profiled, so no profile is the cause.');
  if (obstacle === 'unsteady')
    lines.push('The same build passes and fails by turns, so no cause can be told.');
  if (ingredient === undefined) return lines;
  const noun = ingredient === 'bolt' ? 'function' : 'file';
  lines.push(`It passes without ${TITLES[ingredient]}.`);
  if (obstacle === 'no-suspect' && suspects !== 0)
    lines.push(`It still fails with every ${noun} spared, so no ${noun} is to blame.`);
  for (const culprit of culprits)
    lines.push(`The ${noun} ${culprit} is to blame${suspects === 1 ? '' : `, of ${suspects}`}.`);
  return lines;
}

export const symptomOf = ({ diagnostic }: Fault) => diagnostic.message.replace(/ Its log is .*$/, '');

export function curedWarning({ fault, findings, added, trials, seconds }: Treatment): Diagnostic {
  const hints = new Set(
    added.cures?.flatMap(({ remedy }) => (remedy && REMEDIES[remedy.name].suggests) ?? []),
  );
  const { repeats, ingredient = 'profile' } = findings;
  const message = [
    symptomOf(fault),
    ...(repeats && repeats.failures < repeats.runs
      ? [`It failed in ${repeats.failures} of ${repeats.runs} more runs.`]
      : []),
    `It passes without ${TITLES[ingredient]}, and ${plural(trials, 'trial')} in ${duration(seconds)} found the cure: ${describeCures(added).join('; ')}.`,
    ...[...hints].map((hint) => `That suggests that ${hint}.`),
    EITHER,
  ];
  const fix =
    'A profile that this run saves has the cure. `--write` keeps it in the config, which saves the search.';
  return warning('cured', message.join(' '), fix, fault.diagnostic.detail);
}

/** The failure as it was, with what the search found in the place of a guess. */
export function uncured(fault: Fault, findings: Findings, ending: string[], reproduction: string): Failure {
  const { id, message, fix, detail } = fault.diagnostic;
  const { ingredient = '', obstacle } = findings;
  const recipe = recipeOf(fault.spec);
  let advice = ingredient in recipe ? `Take \`${ingredient}\` out of the recipe.` : fix;
  if (obstacle === 'fails-anyway')
    advice = recipe.compiler
      ? 'Take `compiler` out of the recipe.'
      : 'Look for what differs from one build to the next, such as a date or a file outside the project.';
  return new Failure(
    id,
    [message, ...describeFindings(findings), ...ending].join(' '),
    `${advice} ${reproduction}`,
    detail,
  );
}

/** The cures that single compiles found for themselves, with the error that each had. */
export function curesByRetry(compiles: readonly CompileEntry[]): { cure: Cure; error: string }[] {
  return compiles.flatMap(({ changes, sources, toolchain, curedError: error = '' }) =>
    changes
      .filter(({ by }) => by === BY_RETRY)
      .map(({ why }) => {
        const remedy = { name: why as RemedyName, compiler: toolchain.family };
        return { cure: { files: [sources[0].path], against: 'profile', remedy }, error };
      }),
  );
}

export const retriedWarning = ({ cure, error }: { cure: Cure; error: string }): Diagnostic =>
  warning(
    'cured',
    `${listSome(cure.files ?? [])} does not compile with the profile, unless it gets ${flagsOf(cure).join(' ')} too. ${EITHER}`,
    'Every build with this profile finds the same cure. `pgokit run --write` keeps it in the config.',
    error,
  );

export const carriedNote = (recipe: Recipe): Diagnostic =>
  note(
    'cures-applied',
    `The build has cures that an earlier search found: ${describeCures(recipe).join('; ')}.`,
    'They travel with the profile. `--write` on `run` or `tune` keeps them in the config too.',
  );
