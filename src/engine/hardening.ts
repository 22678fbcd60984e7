// The hardening that a linked program shows, so that no recipe takes any away.
import { Failure } from '../base/diagnostic.js';
import { isLinked } from '../system/binaries.js';
import { elfHeader } from '../system/elf.js';
import { wholeFile } from '../system/extents.js';
import type { Environment } from '../system/host.js';
import { tellingLines } from '../system/logs.js';
import { ask } from '../system/processes.js';
import { ingredientsOf, type Recipe } from '../toolchains/recipe.js';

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

/** Fails if `file` lacks hardening that its twin in the baseline has. */
export async function requireHardening(
  plain: string,
  file: string,
  name: string,
  recipe: Recipe,
  env: Environment,
): Promise<void> {
  const isElfImage = (each: string) => isLinked(each) && elfHeader(wholeFile(each));
  if (ingredientsOf(recipe).length === 0 || ![plain, file].every(isElfImage)) return;
  async function describe(each: string): Promise<string> {
    const { status, stdout, stderr } = await ask(['readelf', '-hldn', '--dyn-syms', '-W', each], {
      env: { ...env, LC_ALL: 'C' },
    });
    if (status === 0) return stdout;
    const message = `The hardening of ${name} cannot be checked, as readelf ended with status ${status}.`;
    throw new Failure(
      'tool-missing',
      message,
      'Install it: on Debian, the package binutils.',
      tellingLines(stderr),
    );
  }
  const [before, after] = await Promise.all([describe(plain), describe(file)]);
  const signs = Object.entries({ ...OF_THE_LINK, ...(recipe.compiler !== undefined && OF_THE_COMPILER) });
  const lost = signs.flatMap(([what, sign]) => (sign.test(before) && !sign.test(after) ? what : []));
  if (lost.length === 0) return;
  const fix = "Ask for it in the build's own flags, or change the recipe.";
  throw new Failure('hardening-lost', `With this recipe, ${name} loses ${lost.join(' and ')}.`, fix);
}
