// The hardening that a linked program shows, so that no recipe takes any away.
import { Failure } from '../base/diagnostic.js';
import type { Linkage } from '../binary/linkage.js';
import type { Recipe } from '../ingredients/recipe.js';

type Sign = (linkage: Linkage) => boolean;

/** What the linker decides. */
const OF_THE_LINK: Record<string, Sign> = {
  'position independence': ({ hardening }) => hardening.pie,
  'a stack that cannot be executed': ({ hardening }) => hardening.noExecStack,
  'read-only relocations': ({ hardening }) => hardening.relro,
  'binding at start-up': ({ hardening }) => hardening.bindNow,
  'branch protection': ({ hardening }) => hardening.branchProtection,
  'a shadow stack': ({ hardening }) => hardening.shadowStack,
};

/** What differs between compilers' defaults. Optimization can remove the last use of these, too. */
const OF_THE_COMPILER: Record<string, Sign> = {
  'stack protection': ({ imports }) => imports.has('__stack_chk_fail'),
  'checked library calls': ({ imports }) => [...imports.keys()].some((name) => /^__\w+_chk$/.test(name)),
};

export const lostHardening = (before: Linkage, after: Linkage, signs = OF_THE_LINK): string[] =>
  Object.entries(signs).flatMap(([what, sign]) => (sign(before) && !sign(after) ? what : []));

/** Fails if the artifact lacks hardening that the baseline's file has. */
export function requireHardening(before: Linkage, after: Linkage, name: string, recipe: Recipe): void {
  const signs = { ...OF_THE_LINK, ...(recipe.compiler !== undefined && OF_THE_COMPILER) };
  const lost = lostHardening(before, after, signs);
  if (lost.length === 0) return;
  const fix = "Ask for it in the build's own flags, or change the recipe.";
  throw new Failure('hardening-lost', `With this recipe, ${name} loses ${lost.join(' and ')}.`, fix);
}
