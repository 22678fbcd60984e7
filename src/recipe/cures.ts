// The cures that a build has: as messages describe them, as the result lists them, and as the config keeps them.
import { isDeepStrictEqual } from 'node:util';
import { note, warning, type Diagnostic, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { writeRecipe } from '../config/write-recipe.js';
import type { Context } from '../context/context.js';
import {
  curesIn,
  functionCuresIn,
  ingredientNamed,
  recipeWithout,
  type AnyCure,
  type Recipe,
} from '../ingredients/recipe.js';
import type { Cure, RemedyName } from '../ingredients/remedies.js';
import type { Addition } from '../ingredients/table.js';
import type { CompileEntry } from '../intercept/ledger.js';
import { flagsOf, overrideFor } from '../overrides/cures.js';
import { appendOverrides, overrideText } from '../overrides/writing.js';
import { BY_RETRY } from '../toolchains/job.js';

export interface CureResult {
  against: Addition;
  /** A cure with neither `files` nor `functions` is for every file. */
  files?: string[];
  functions?: string[];
  /** Empty if they are built without the ingredient. */
  flags: string[];
}

export const POSSIBLE_CAUSES =
  'This may be a fault in the program, such as undefined behaviour, or in the compiler.';

export const titleOf = (addition: Addition): string =>
  ingredientNamed(addition)?.title ?? (addition === 'profile' ? 'the profile' : addition);

function describeCure(cure: AnyCure): string {
  if ('functions' in cure) return `${listSome(cure.functions)} without ${titleOf(cure.against)}`;
  const files = cure.files ? listSome(cure.files) : 'every file';
  return cure.remedy
    ? `${files} with ${flagsOf(cure).join(' ')}`
    : `${files} without ${titleOf(cure.against)}`;
}

export const describeCures = (cures: readonly AnyCure[]): string => cures.map(describeCure).join('; ');

export const carriedNote = (recipe: Recipe): Diagnostic =>
  note(
    'cures-applied',
    `The build has cures that an earlier search found: ${describeCures(curesIn(recipe))}.`,
    'They are saved in the profile. `--write` on `run` or `tune` keeps them in the config too.',
  );

/** A compile that fails with the profile tries the remedies by itself, with no search. `error` is what it first said. */
function curesByRetry(compiles: readonly CompileEntry[]): { cure: Cure; error: string }[] {
  return compiles.flatMap(({ changes, sources, toolchain, curedError: error = '' }) =>
    changes
      .filter(({ by }) => by === BY_RETRY)
      .map(({ why }) => {
        const remedy = { name: why as RemedyName, compiler: toolchain.family };
        return { cure: { files: [sources[0].path], against: 'profile', remedy }, error };
      }),
  );
}

const fileCures = ({ cures = [] }: Recipe, compiles: readonly CompileEntry[]): Cure[] => [
  ...cures,
  ...curesByRetry(compiles).map(({ cure }) => cure),
];

export function accountForCures(
  report: Report,
  recipe: Recipe,
  compiles: readonly CompileEntry[],
): CureResult[] {
  for (const { cure, error } of curesByRetry(compiles))
    report(
      warning(
        'cured',
        `${listSome(cure.files ?? [])} does not compile with the profile, unless it gets ${flagsOf(cure).join(' ')} too. ${POSSIBLE_CAUSES}`,
        'Every build with this profile finds the same cure. `pgokit run --write` keeps it in the config.',
        error,
      ),
    );
  return [
    ...fileCures(recipe, compiles).map((cure) => ({
      against: cure.against,
      files: cure.files,
      flags: flagsOf(cure),
    })),
    ...functionCuresIn(recipe).map((cure) => ({ ...cure, flags: [] })),
  ];
}

/** Cures of files become overrides. Cures of functions are keys of [recipe]. */
export function writeCures(
  { configFile, config }: Context,
  recipe: Recipe,
  compiles: readonly CompileEntry[],
): void {
  const blocks = fileCures(recipe, compiles).map((cure) =>
    overrideText(overrideFor(cure), `A cure that pgokit found: ${describeCure(cure)}.`),
  );
  if (blocks.length > 0) appendOverrides(configFile, blocks);
  if (!isDeepStrictEqual(functionCuresIn(recipe), functionCuresIn(config.recipe ?? {})))
    writeRecipe(configFile, recipeWithout(recipe, ['cures']));
}
