import { badUsage } from '../base/diagnostic.js';
import type { Recipe } from '../ingredients/recipe.js';
import { bolt } from './bolt/format.js';
import {
  countsIn,
  type AppliedFormat,
  type CompilerFormat,
  type ProfileFormat,
  type Refinement,
  type Trained,
} from './format.js';
import { gcov } from './gcov/format.js';
import { contextSensitive } from './llvm/context-sensitive.js';
import { llvm } from './llvm/format.js';
import { pprof } from './pprof/format.js';
import { sampled } from './sampled/format.js';

export const COMPILER_FORMATS: readonly CompilerFormat[] = [llvm, gcov, pprof];

export const APPLIED_FORMATS: readonly AppliedFormat[] = [sampled, ...COMPILER_FORMATS];

/** In the order of their training cycles. */
export const REFINEMENTS: readonly Refinement[] = [contextSensitive, bolt];

export const FORMATS: readonly ProfileFormat[] = [...APPLIED_FORMATS, ...REFINEMENTS];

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

export const isSampled = (profile: Pick<Trained, 'counts'>): boolean => countsIn(profile, sampled).length > 0;

/** The part of a profile that goes to a compiler with this raw format. Go has only its own kind of samples. */
export function formatApplied(profile: Pick<Trained, 'counts'>, rawFormat: string): AppliedFormat {
  const own = formatOf(rawFormat);
  return isSampled(profile) && own !== pprof ? sampled : own;
}
