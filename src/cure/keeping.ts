// The cures that a build has: as its result lists them, and as the config keeps them.
import type { Report } from '../base/diagnostic.js';
import { writeRecipe } from '../config/write-recipe.js';
import type { CompileEntry } from '../intercept/ledger.js';
import { flagsOf, overrideFor } from '../overrides/cures.js';
import { appendOverrides, overrideText } from '../overrides/writing.js';
import { recipeWithout, type Recipe } from '../ingredients/recipe.js';
import type { Cure } from '../ingredients/remedies.js';
import type { Addition } from '../ingredients/table.js';
import type { Context } from '../context/context.js';
import { curesByRetry, describeCures, retriedWarning } from './describe.js';

export interface CureResult {
  against: Addition;
  /** With neither of these two, it is for every file. */
  files?: string[];
  functions?: string[];
  /** None if they do without the ingredient. */
  flags: string[];
}

const allCures = ({ cures = [] }: Recipe, compiles: readonly CompileEntry[]): Cure[] => [
  ...cures,
  ...curesByRetry(compiles).map(({ cure }) => cure),
];

export function accountForCures(
  report: Report,
  recipe: Recipe,
  compiles: readonly CompileEntry[],
): CureResult[] {
  curesByRetry(compiles).map(retriedWarning).forEach(report);
  return [
    ...allCures(recipe, compiles).map((cure) => ({
      against: cure.against,
      files: cure.files,
      flags: flagsOf(cure),
    })),
    ...(recipe.bolt_skip?.length
      ? [{ against: 'bolt' as const, functions: recipe.bolt_skip, flags: [] }]
      : []),
  ];
}

export function writeCures(
  { configFile, config }: Context,
  recipe: Recipe,
  compiles: readonly CompileEntry[],
): void {
  const blocks = allCures(recipe, compiles).map((cure) =>
    overrideText(overrideFor(cure), `A cure that pgokit found: ${describeCures({ cures: [cure] }).join()}.`),
  );
  if (blocks.length > 0) appendOverrides(configFile, blocks);
  if (String(recipe.bolt_skip ?? '') !== String(config.recipe?.bolt_skip ?? ''))
    writeRecipe(configFile, recipeWithout(recipe, ['cures']));
}
