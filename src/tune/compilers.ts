// The compilers that a search can try in the place of the project's own.
import { Failure, note } from '../base/diagnostic.js';
import { installedCompilers, STAND_INS } from '../recipe/compilers.js';
import type { Context } from '../context/context.js';
import type { Toolchain } from '../toolchains/family.js';
import type { Target } from '../toolchains/target.js';

const majorOf = ({ version }: Toolchain) => parseInt(version);

/**
 * Each major version that passes the probe. The newest of each family come first, beginning with another family than `own`'s,
 * and those older than `own` last.
 */
export async function otherCompilers(
  context: Context,
  own: Toolchain | undefined,
  target: Target,
  needsCxx: boolean,
): Promise<{ name: string; toolchain: Toolchain; isOutdated: boolean }[]> {
  const ranked = [];
  for (const standIn of STAND_INS) {
    const ownMajor = own?.family.name === standIn.name ? majorOf(own) : undefined;
    const working = new Map<string, Toolchain>();
    for await (const { name, toolchain, cxx } of installedCompilers(context, standIn)) {
      if (working.has(name) || majorOf(toolchain) === ownMajor || (needsCxx && !cxx)) continue;
      if (await passesProbe(context, toolchain, target)) working.set(name, toolchain);
    }
    if (working.size === 0 && ownMajor === undefined) {
      const message = `There is no working ${standIn.name} to try. Either compiler can be 10% ahead of the other.`;
      context.report(
        note('tool-missing', message, `Install it: on Debian, the packages ${standIn.packages}.`),
      );
    }
    const newestFirst = [...working].sort(([, a], [, b]) => majorOf(b) - majorOf(a));
    for (const [rank, [name, toolchain]] of newestFirst.entries()) {
      const isOlder = majorOf(toolchain) < (ownMajor ?? 0);
      ranked.push({ name, toolchain, rank, isOlder, isOutdated: isOlder || rank > 0 });
    }
  }
  const isKin = ({ family }: Toolchain) => Number(family === own?.family);
  return ranked.sort(
    (a, b) =>
      Number(a.isOlder) - Number(b.isOlder) || a.rank - b.rank || isKin(a.toolchain) - isKin(b.toolchain),
  );
}

async function passesProbe(
  { probeCompiler }: Context,
  toolchain: Toolchain,
  target: Target,
): Promise<boolean> {
  try {
    return !('unusable' in (await probeCompiler(toolchain, { target, targetArgs: [] })));
  } catch (cause) {
    if (cause instanceof Failure) return false;
    throw cause;
  }
}
