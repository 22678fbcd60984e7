// What a diagnostic id says of the recipe that was being built. Cures and `tune` decide by these kinds alone.
import { Failure } from '../base/diagnostic.js';
import { REFINEMENTS } from '../formats/formats.js';
import type { IngredientKey } from '../ingredients/table.js';

/**
 * - `build`, `test`, `workload`: that step broke. A search for a cure can repeat it, and a reused file may be the cause.
 * - `unavailable`: this machine or project lacks what the recipe needs, which may have changed by the next run.
 * - `refused`: the recipe builds, but takes away something that the baseline has.
 */
export type FailureKind = 'build' | 'test' | 'workload' | 'unavailable' | 'refused';

const KINDS = new Map<string, FailureKind>([
  ['build-failed', 'build'],
  ...REFINEMENTS.flatMap(({ failureId }) => (failureId ? [[failureId, 'build'] as const] : [])),
  ['test-failed', 'test'],
  ['workload-failed', 'workload'],
  ['output-differs', 'workload'],
  ['tool-missing', 'unavailable'],
  ['bad-recipe', 'unavailable'],
  ['hardening-lost', 'refused'],
  ['needs-raised', 'refused'],
  ['memory-raised', 'refused'],
]);

/** The project cannot have one ingredient, so the rest of the recipe may still work. */
export class UnusableIngredient extends Failure {
  constructor(
    readonly key: IngredientKey,
    message: string,
    fix: string,
  ) {
    super('bad-recipe', message, fix);
  }
}

export const failureKind = (cause: unknown): FailureKind | undefined =>
  cause instanceof Failure ? KINDS.get(cause.diagnostic.id) : undefined;

const isOfKind = (cause: unknown, ...kinds: FailureKind[]) =>
  kinds.some((kind) => kind === failureKind(cause));

export const isCurable = (cause: unknown): cause is Failure => isOfKind(cause, 'build', 'test', 'workload');

/** Neither a cure nor a build from scratch can help. */
export const isInherentInRecipe = (cause: unknown): boolean => isOfKind(cause, 'unavailable', 'refused');
