// The ingredients of a recipe that GCC and Clang spell alike.
import path from 'node:path';
import type { Job } from '../family.js';
import {
  BY_RECIPE,
  changed,
  compilesCode,
  linksImage,
  withFlags,
  withLeadingFlags,
  withRecipeFlags,
} from '../job.js';
import { withCpuLevel, withLevel, withLto } from '../recipe.js';
import type { Recipe } from '../../ingredients/recipe.js';
import { hasDebugInfo } from './flags.js';
import { withLibraryHeaders } from './library-headers.js';

const LOOSE_ARITHMETIC =
  /^-(Ofast|ffast-math|funsafe-math-optimizations|fassociative-math|ffp-model=(fast|aggressive)|fopenmp(-simd)?)(=|$)/;

export function withCommonIngredients(given: Job, recipe: Recipe, ltoFlags: readonly string[]): Job {
  const job = withLto(withLibraryHeaders(given, recipe), recipe, ltoFlags);
  const level = job.args.findLast((word) => word.startsWith('-O'))?.slice(2);
  return compilesCode(job) || (linksImage(job) && job.step.lto)
    ? withoutInterposition(withCpu(withLevel(job, recipe, level, '-O'), recipe), recipe)
    : job;
}

/** Clang inlines exported functions by default, and before version 13 this flag breaks its exported variables. */
function withoutInterposition(job: Job, { bind_locally }: Recipe): Job {
  const { args, step, toolchain } = job;
  const isPic = /^-fpic$/i.test(args.findLast((word) => /^-f(no-)?pi[ce]$/i.test(word)) ?? '');
  const isForLibrary = step.target.os === 'linux' && (compilesCode(job) ? isPic : step.link === 'shared');
  return bind_locally === 'inline' && isForLibrary && toolchain.family.name === 'gcc'
    ? withLeadingFlags(job, ['-fno-semantic-interposition'], 'inlines exported functions', BY_RECIPE)
    : job;
}

/** A file with its own -march keeps it. So does one with relaxed floating point, where wider vectors would change sums. */
function withCpu(job: Job, { cpu }: Recipe): Job {
  const own = job.args.findLast((word) => word.startsWith('-march='))?.slice('-march='.length);
  const isLoose = job.args.some((word) => LOOSE_ARITHMETIC.test(word));
  if (!cpu || !compilesCode(job) || isLoose || (own && !/^x86-64(-v2)?$/.test(own))) return job;
  // GCC's vectorizer emits FMAs even with -ffp-contract=off, so the instructions are disabled altogether.
  return withCpuLevel(job, `-march=${cpu}`, '-mno-fma');
}

/** libgcc stays shared: its archive would need a newer glibc, and exceptions propagate through other libraries. */
export function withStaticCxx(job: Job): Job | undefined {
  const why = 'the static C++ library';
  // Without --gc-sections, unused code such as random_device would need a newer glibc too.
  const flags = ['-static-libstdc++', '-Wl,--gc-sections'];
  if (!job.args.includes('-lstdc++'))
    return path.basename(job.toolchain.path).includes('++') ? withRecipeFlags(job, flags, why) : undefined;
  // -static-libstdc++ does not affect an explicit -lstdc++.
  const args = job.args.filter((word) => word !== '-lstdc++');
  const without = changed(job, args, { action: 'removed', flags: ['-lstdc++'], by: BY_RECIPE, why });
  return withRecipeFlags(without, [...flags, '-l:libstdc++.a', '-lm'], why);
}

/** Split debug info stays, because the build may expect its files. */
export function withoutDebugInfo(job: Job): Job | undefined {
  return hasDebugInfo(job.args) && !job.args.some((word) => word.startsWith('-gsplit-dwarf'))
    ? withFlags(job, ['-g0'], 'a trial needs no debug info')
    : undefined;
}

/** For a compiler that would contract into FMAs where the compiler that it replaces does not. */
export function withStrictArithmetic(job: Job): Job {
  const isChosen = job.args.some((word) => /^-(ffp-contract|ffast-math|Ofast)/.test(word));
  return compilesCode(job) && !isChosen
    ? withRecipeFlags(job, ['-ffp-contract=off'], 'keeps floating point as strict as before')
    : job;
}
