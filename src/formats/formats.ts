import { badUsage } from '../base/diagnostic.js';
import type { Recipe } from '../ingredients/recipe.js';
import { bolt } from './bolt/format.js';
import type { CompilerFormat, ProfileFormat, Refinement } from './format.js';
import { gcov } from './gcov/format.js';
import { contextSensitive } from './llvm/context-sensitive.js';
import { llvm } from './llvm/format.js';
import { pprof } from './pprof/format.js';

export const COMPILER_FORMATS: readonly CompilerFormat[] = [llvm, gcov, pprof];

/** In the order of their training cycles. */
export const REFINEMENTS: readonly Refinement[] = [contextSensitive, bolt];

export const FORMATS: readonly ProfileFormat[] = [...COMPILER_FORMATS, ...REFINEMENTS];

export const refinementsOf = (recipe: Recipe): Refinement[] =>
  REFINEMENTS.filter(({ ingredient }) => recipe[ingredient]);

/** A raw format is a format name, a hyphen and a version, as in `llvm-10`. */
export function formatOf(rawFormat: string): CompilerFormat {
  const format = COMPILER_FORMATS.find(({ name }) => `${rawFormat}-`.startsWith(`${name}-`));
  if (format) return format;
  throw badUsage(
    `There is no raw format ${rawFormat}.`,
    '`pgokit doctor` lists the raw format of each compiler.',
  );
}
