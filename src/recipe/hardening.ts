// The hardening that a linked program shows, so that no recipe takes any away.
import { Failure } from '../base/diagnostic.js';
import type { Linkage } from '../binary/linkage.js';
import type { Recipe } from '../ingredients/recipe.js';

/** What the linker decides. */
const OF_THE_LINK: Record<string, RegExp> = {
  'position independence': /^\s*Type:\s+DYN/m,
  'a stack that cannot be executed': /^\s*GNU_STACK(\s+0x\w+){5}\s+RW\s/m,
  'read-only relocations': /^\s*GNU_RELRO/m,
  'binding at start-up': /\(BIND_NOW\)|\(FLAGS(_1)?\).*\b(BIND_)?NOW\b/,
  'branch protection': /(x86|AArch64) feature: .*(IBT|BTI)/,
  'a shadow stack': /x86 feature: .*SHSTK/,
};

/** What differs between compilers' defaults. Optimization can remove the last use of these, too. */
const OF_THE_COMPILER: Record<string, RegExp> = {
  'stack protection': /\b__stack_chk_fail\b/,
  'checked library calls': /\b__\w+_chk\b/,
};

/** Fails if the artifact lacks hardening that its twin in the baseline has. */
export function requireHardening(before: Linkage, after: Linkage, name: string, recipe: Recipe): void {
  const signs = Object.entries({ ...OF_THE_LINK, ...(recipe.compiler !== undefined && OF_THE_COMPILER) });
  const lost = signs.flatMap(([what, sign]) =>
    sign.test(before.text) && !sign.test(after.text) ? what : [],
  );
  if (lost.length === 0) return;
  const fix = "Ask for it in the build's own flags, or change the recipe.";
  throw new Failure('hardening-lost', `With this recipe, ${name} loses ${lost.join(' and ')}.`, fix);
}
