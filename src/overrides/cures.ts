// Converts cures, the per-file changes that make a failing build work, into overrides.
import { isDeepStrictEqual } from 'node:util';
import { overrideSchema, type Override } from '../config/override.js';
import { familyNamed } from '../toolchains/families.js';
import { BY_CURE } from '../toolchains/job.js';
import type { Cure, RemedyFlags } from '../ingredients/remedies.js';
import { rulesOf, type Rule } from './matching.js';
import { literalGlob, type NewOverride } from './writing.js';

export const remediesOf = (compiler: string): RemedyFlags => familyNamed(compiler)?.profiling?.remedies ?? {};

export const flagsOf = ({ remedy }: Cure): string[] => [
  ...((remedy && remediesOf(remedy.compiler)[remedy.name]) ?? []),
];

export function overrideFor(cure: Cure): NewOverride {
  const { against, remedy } = cure;
  const files = cure.files?.map(literalGlob) ?? ['**'];
  if (remedy) return { files, when: { compiler: remedy.compiler }, add: flagsOf(cure) };
  const isPgo = against === 'profile' || against === 'instrumentation';
  return { files, when: {}, ...(isPgo ? { pgo: false } : { spare: [against] }) };
}

/** The config's overrides followed by the cures. A cure that is already in the config is not applied twice. */
export function rulesWithCures(overrides: readonly Override[], cures: readonly Cure[]): Rule[] {
  const curing = cures.flatMap((cure): Rule[] => {
    const { data: override } = overrideSchema.safeParse(overrideFor(cure));
    if (!override || overrides.some((written) => isDeepStrictEqual(written, override))) return [];
    // A cure search may list thousands of files, and matching them as globs would take quadratic time.
    const files = cure.files && new Set(cure.files);
    return [{ ...override, label: BY_CURE, selects: ({ file }) => files?.has(file) ?? true }];
  });
  return [...rulesOf(overrides), ...curing];
}
