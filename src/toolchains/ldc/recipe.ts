import type { RecipeSupport } from '../family.js';
import { compilesCode } from '../job.js';
import { llvmSwitches } from '../llvm/switches.js';
import { withCpuLevel, withLevel, withLto } from '../recipe.js';
import { levelOf } from './plan.js';

export const ldcRecipes: RecipeSupport = {
  ...llvmSwitches((option) => [option]),
  follow(given, recipe) {
    const has = (pattern: RegExp) => given.args.some((word) => pattern.test(word));
    // The objects of a split command may be merged into one ordinary object.
    let job = given.step.partOf || has(/^--?flto/) ? given : withLto(given, recipe, [`-flto=${recipe.lto}`]);
    if (recipe.cpu && compilesCode(job) && !has(/^--?(mcpu|ffast-math|enable-unsafe-fp-math)/))
      job = withCpuLevel(job, `-mcpu=${recipe.cpu}`, '-mattr=-fma');
    // With no level, LDC tells the linker not to optimize.
    const level = recipe.level ?? (compilesCode(job) || levelOf(job.args) ? undefined : 3);
    return compilesCode(job) || job.step.lto ? withLevel(job, { level }, levelOf(job.args), '-O') : job;
  },
  lto: ['thin', 'full'],
};
