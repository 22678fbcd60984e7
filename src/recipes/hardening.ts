// The defences that a linked program shows, so that no recipe takes one away.
import type { Environment } from '../system/host.js';
import { ask } from '../system/processes.js';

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

/** The defences that `plain` has and `other` lacks. */
export async function lostDefences(
  plain: string,
  other: string,
  compilerChanged: boolean,
  env: Environment,
): Promise<string[]> {
  const describe = async (file: string) =>
    (await ask(['readelf', '-hldn', '--dyn-syms', '-W', file], { env: { ...env, LC_ALL: 'C' } })).stdout;
  const [before, after] = await Promise.all([describe(plain), describe(other)]);
  const defences = Object.entries({ ...OF_THE_LINK, ...(compilerChanged && OF_THE_COMPILER) });
  return defences.flatMap(([name, sign]) => (sign.test(before) && !sign.test(after) ? name : []));
}
