// The rules for applying ingredients that all families share. Each family supplies its own flags.
import type { Recipe } from '../ingredients/recipe.js';
import type { Job } from './family.js';
import { BY_RECIPE, compilesCode, linksImage, withLeadingFlags, withRecipeFlags } from './job.js';

/** Switches between -O2 and -O3. `given` is the command's level: any other, or one from an override, is deliberate. */
export function withLevel(job: Job, { level }: Recipe, given: string | undefined, prefix: string): Job {
  const isOverridden = job.changes.some(({ flags }) => flags.some((flag) => /^-O|opt-level/.test(flag)));
  // An LTO link with no level would use the level of its objects.
  const isOther = level && (given === undefined ? !compilesCode(job) : given === String(5 - level));
  return isOther && !isOverridden ? withRecipeFlags(job, [`${prefix}${level}`], 'the level') : job;
}

export function withLto(job: Job, { lto }: Recipe, flags: readonly string[]): Job {
  const own = job.args.findLast((word) => /^([-/]clang:)?-f(no-)?lto(=|$)/.test(word));
  const isWanted = compilesCode(job) && job.step.optimized && !own?.endsWith('-fno-lto');
  // Partial links are left alone, because they need extra flags to produce an ordinary object.
  if (!lto || !(linksImage(job) || isWanted)) return job;
  return { ...withRecipeFlags(job, flags, 'link-time optimization'), step: { ...job.step, lto: true } };
}

/** `noFma` disables the fused multiply-add instructions that the CPU level brings, since they round differently. */
export function withCpuLevel(job: Job, flag: string, noFma: string): Job {
  const unfused = withLeadingFlags(job, [noFma], 'keeps floating point as it was', BY_RECIPE);
  return withRecipeFlags(unfused, [flag], 'the CPU level');
}
