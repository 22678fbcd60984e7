import { hasPostLinkOptimizer } from '../../ingredients/recipe.js';
import {
  withoutDebugInfo,
  withCommonIngredients,
  withStaticCxx,
  withStrictArithmetic,
} from '../gnu/recipe.js';
import { compilesCode, linksImage, withFlags, withRecipeFlags } from '../job.js';
import type { RecipeSupport, StandIn } from '../family.js';
import type { Switch } from '../../ingredients/ingredient.js';
import { withDefaultsOf } from './hardening.js';
import { fitToSystem } from './stand-in.js';

/** `warm` has none, because every profile brings its flags. */
const FLAGS: Partial<Record<Switch, string[]>> = {
  // Every profile brings this flag to the files that call memcpy. The switch extends it to copies of structs in the others.
  steady: ['-mstringop-strategy=libcall'],
  inlining: [
    '--param=max-inline-insns-auto=120',
    '--param=inline-unit-growth=150',
    '--param=large-function-growth=300',
  ],
  // An interpreter's branches predict better with one indirect jump per opcode handler than with a shared one.
  dispatch: ['-fno-gcse', '-fno-crossjumping'],
  alignment: ['-falign-functions=64', '-falign-jumps=32', '-falign-loops=32'],
  // Helps if real use takes branches that the training did not, and costs a little otherwise.
  unreached: ['-fprofile-partial-training'],
};

/**
 * Each of these turns off a pass that runs after the counters are placed, which leaves the counts as they are. Together they
 * save a quarter to a half of the compile time. The vectorizer stays on, because the lowering of `omp simd` depends on it.
 */
const WITHOUT_LATE_PASSES = [
  ...['--param=inline-unit-growth=0', '--param=large-unit-insns=0', '-fno-inline-functions-called-once'],
  ...['-fno-ipa-cp-clone', '-fno-unswitch-loops', '-fno-tree-pre', '-fno-code-hoisting'],
  ...['-fno-gcse', '-fno-gcse-after-reload', '-fno-rerun-cse-after-loop', '-fno-schedule-insns2'],
];

export const gccRecipes: RecipeSupport = {
  follow(given, recipe) {
    let job = withCommonIngredients(given, recipe, ['-flto=auto']);
    if (recipe.lto && linksImage(given) && !given.step.lto && given.args.includes('-Werror'))
      job = withRecipeFlags(
        job,
        ['-Wno-error'],
        'the link now optimizes, and warns of code that passed without',
      );
    return hasPostLinkOptimizer(recipe) && (compilesCode(job) || job.step.lto)
      ? withRecipeFlags(job, ['-fno-reorder-blocks-and-partition'], 'functions are split after the link')
      : job;
  },
  withStaticCxx,
  withoutDebugInfo,
  onlyForCounting: (job) =>
    compilesCode(job) || linksImage(job)
      ? withFlags(job, WITHOUT_LATE_PASSES, 'this build only has to count')
      : undefined,
  lto: ['full'],
  spell: (name, _toolchain, { arch }) =>
    (FLAGS[name] ?? []).filter((flag) => !flag.startsWith('-m') || arch.startsWith('x86')),
  addSwitch: withRecipeFlags,
  usualSwitches: ['steady', 'unreached', 'inlining'],
};

export const gccStandIn: StandIn = {
  cxxDriver: 'g++',
  packages: 'gcc and g++',
  archiver: (driver, tool) => driver.replace(/(gcc|g\+\+)(?=(-\d+)?$)/, `gcc-${tool}`),
  // GCC contracts into FMAs across statements, and Clang only within one.
  keepDefaults: (job, replaced) =>
    withDefaultsOf(replaced, replaced.family === job.toolchain.family ? job : withStrictArithmetic(job)),
  fitTo: fitToSystem,
};
