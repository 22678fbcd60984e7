import type { Job, RecipeSupport } from '../family.js';
import { BY_RECIPE, compilesCode, linksImage, withLeadingFlags, withLevel, withRecipeFlags } from '../job.js';
import { llvmSwitches } from '../llvm/switches.js';
import type { Recipe } from '../../ingredients/recipe.js';
import { levelOf } from './optimizer.js';

const has = (job: Job, pattern: RegExp) => job.args.some((word) => pattern.test(word));

function withLto(job: Job, { lto }: Recipe): Job {
  const { step } = job;
  // The objects of a split command may be merged into one ordinary object.
  const takesLto = linksImage(job) || (compilesCode(job) && step.optimized && !step.partOf);
  if (!lto || !takesLto || has(job, /^--?flto/)) return job;
  return {
    ...withRecipeFlags(job, [`-flto=${lto}`], 'link-time optimization'),
    step: { ...step, lto: true },
  };
}

function withCpu(job: Job, { cpu }: Recipe): Job {
  if (!cpu || !compilesCode(job) || has(job, /^--?(mcpu|ffast-math|enable-unsafe-fp-math)/)) return job;
  const unfused = withLeadingFlags(job, ['-mattr=-fma'], 'keeps floating point as it was', BY_RECIPE);
  return withRecipeFlags(unfused, [`-mcpu=${cpu}`], 'the CPU level');
}

export const ldcRecipes: RecipeSupport = {
  ...llvmSwitches((option) => [option]),
  follow(given, recipe) {
    const job = withCpu(withLto(given, recipe), recipe);
    // With no level, LDC tells the linker not to optimize.
    const level = recipe.level ?? (compilesCode(job) || levelOf(job.args) ? undefined : 3);
    return compilesCode(job) || job.step.lto ? withLevel(job, { level }, levelOf(job.args), '-O') : job;
  },
  lto: ['thin', 'full'],
};
