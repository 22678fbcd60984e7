// The ingredients of a recipe that GCC and Clang spell alike.
import { compilesCode, linksImage, type Job } from '../job.js';
import { withLevel, withRecipeFlags, type Recipe } from '../recipe.js';

export function withLtoAndLevel(given: Job, recipe: Recipe, ltoFlags: readonly string[]): Job {
  const { step } = given;
  // A partial link would need flags of its own to stay an ordinary object.
  const isKeptOut = given.args.findLast((word) => /^-f(no-)?lto(=|$)/.test(word)) === '-fno-lto';
  const takesLto = recipe.lto && (linksImage(given) || (compilesCode(given) && step.optimized && !isKeptOut));
  const job = takesLto
    ? { ...withRecipeFlags(given, ltoFlags, 'link-time optimization'), step: { ...step, lto: true } }
    : given;
  const level = job.args.findLast((word) => word.startsWith('-O'))?.slice(2);
  return compilesCode(job) || (linksImage(job) && job.step.lto) ? withLevel(job, recipe, level, '-O') : job;
}

/** For a compiler that would fuse a multiplication and an addition where the one that it replaces does not. */
export function withStrictArithmetic(job: Job): Job {
  const isChosen = job.args.some((word) => /^-(ffp-contract|ffast-math|Ofast)/.test(word));
  return compilesCode(job) && !isChosen
    ? withRecipeFlags(job, ['-ffp-contract=off'], 'keeps floating point as strict as before')
    : job;
}
