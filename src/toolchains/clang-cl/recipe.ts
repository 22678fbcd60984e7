import { forClangCl, llvmOption } from '../clang/optimizer.js';
import type { Job, RecipeSupport } from '../family.js';
import { BY_RECIPE, compilesCode, linksImage, withLinkerWords, withRecipeFlags } from '../job.js';
import { llvmSwitches } from '../llvm/switches.js';
import type { Recipe } from '../../ingredients/recipe.js';

const switches = llvmSwitches(llvmOption);

function withLto(job: Job, { lto }: Recipe): Job {
  const { step, args } = job;
  const isKeptOut = args.findLast((word) => /-f(no-)?lto(=|$)/.test(word))?.endsWith('-fno-lto');
  if (!lto || !(linksImage(job) || (compilesCode(job) && step.optimized && !isKeptOut))) return job;
  // Microsoft's linker cannot read LLVM bitcode.
  const linker =
    linksImage(job) && !args.some((word) => word.startsWith('-fuse-ld=')) ? ['-fuse-ld=lld'] : [];
  const changed = withRecipeFlags(job, [`-flto=${lto}`, ...linker], 'link-time optimization');
  return { ...changed, step: { ...step, lto: true } };
}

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
  follow: (job, recipe) => withLto(withLevel(job, recipe), recipe),
  addSwitch: (job, spelled, name) =>
    compilesCode(job)
      ? switches.addSwitch(job, spelled, name)
      : withLinkerWords(
          job,
          spelled.map((option) => `/mllvm:${option}`),
          name,
          BY_RECIPE,
        ),
  lto: ['thin', 'full'],
};
