import { forClangCl, llvmOption } from '../clang/optimizer.js';
import type { Job, RecipeSupport } from '../family.js';
import { BY_RECIPE, compilesCode, linksImage, withLinkerWords, withRecipeFlags } from '../job.js';
import { llvmSwitches } from '../llvm/switches.js';
import { withLto } from '../recipe.js';
import type { Recipe } from '../../ingredients/recipe.js';

const switches = llvmSwitches(llvmOption);

/** /O2 means -O2 in older releases and -O3 in newer ones, so the recipe's level is always spelled out. */
function withLevel(job: Job, { level }: Recipe): Job {
  const own = job.args.findLast((word) => /^[-/](clang:-)?O.*(?<!b)[0-3dxstz]/.test(word)) ?? '';
  const isOverridden = job.changes.some(({ flags }) => flags.includes(own));
  return level && compilesCode(job) && /(?<!b)[23xt]/.test(own) && !isOverridden
    ? withRecipeFlags(job, [forClangCl(`-O${level}`)], 'the level')
    : job;
}

export const clangClRecipes: RecipeSupport = {
  ...switches,
  follow(job, recipe) {
    // Microsoft's linker cannot read LLVM bitcode.
    const needsLld = linksImage(job) && !job.args.some((word) => word.startsWith('-fuse-ld='));
    const flags = [`-flto=${recipe.lto}`, ...(needsLld ? ['-fuse-ld=lld'] : [])];
    return withLto(withLevel(job, recipe), recipe, flags);
  },
  addSwitch(job, spelled, name) {
    if (compilesCode(job)) return switches.addSwitch(job, spelled, name);
    const words = spelled.map((option) => `/mllvm:${option}`);
    return withLinkerWords(job, words, name, BY_RECIPE);
  },
  lto: ['thin', 'full'],
};
