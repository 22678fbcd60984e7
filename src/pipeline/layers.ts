// What each kind of build does to a command, from the outside in.
import type { Recipe } from '../config/recipe.js';
import type { Phase } from '../intercept/interception.js';
import { withLeadingFlags, type Layer } from '../intercept/job.js';
import { instrumentPhase, type Pass } from '../phases/instrument.js';
import { optimizePhase } from '../phases/optimize.js';
import { whereProfilable } from '../phases/proof.js';
import { saverCompiler, type SaverSource } from '../phases/runtimes.js';
import type { Profile } from '../profile/profile.js';
import { boltRearrangingLayer } from '../recipes/bolt.js';
import { recipeLayer } from '../recipes/flags.js';
import { otherCompilerLayer } from '../recipes/other-compiler.js';
import { recipeEnvironment, requireBolt } from '../recipes/tools.js';
import { emptyFolder } from '../system/files.js';
import { PROFILED_LANGUAGES, type PathMapping } from '../toolchains/family.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from './build.js';
import { sparingHostTools } from './cross-builds.js';
import { sparingFreestanding } from './passes.js';
import type { Session } from './session.js';

export const withOuterLayers = (layers: readonly Layer[], phase: Phase): Phase => ({
  ...phase,
  layers: [...layers, ...phase.layers],
});

/** Leaves alone what the baseline showed cannot be profiled. */
export const sparingAsLearned = (baseline: Build, tree: Tree, phase: Phase): Phase =>
  withOuterLayers([sparingHostTools(baseline), sparingFreestanding(baseline, tree)], phase);

/** Changes no command, but probes each compiler when it first appears, so that a missing part shows at once. */
export const baselinePhase = (session: Session): Phase => ({
  layers: [whereProfilable(session.prove, (job, _proof, next) => next(job))],
});

function following({ env }: Session, recipe: Recipe | undefined, phase: Phase): Phase {
  if (!recipe) return phase;
  const replacing = recipe.compiler === undefined ? [] : [otherCompilerLayer(recipe.compiler, env)];
  return {
    ...withOuterLayers([...replacing, recipeLayer(recipe)], phase),
    environment: (buildEnv) => recipeEnvironment(recipe, buildEnv),
  };
}

export const saverOf = ({ state, toolchains }: Session): SaverSource =>
  saverCompiler(state.privateFolder('saver'), toolchains);

export function instrumenting(session: Session, tree: Tree, pass: Pass): Phase {
  const saver = saverOf(session);
  return following(
    session,
    session.config.recipe,
    instrumentPhase({ pass, tree, prove: session.prove, saver }),
  );
}

export interface ProfileUse {
  phase: Phase;
  /** Whether the build asked for the flags, and so may have compiled past the shims. */
  tookFlags(): boolean;
}

export function optimizing(session: Session, tree: Tree, profile: Profile, folder: string): ProfileUse {
  let taken = false;
  const { prove, env, signal } = session;
  const phase = optimizePhase({
    profile,
    tree,
    prove,
    folder,
    place: { env, signal },
    onFlagsTaken: () => (taken = true),
  });
  const bolt =
    profile.bolt &&
    boltRearrangingLayer({ tools: requireBolt(env), tree, place: { env, signal } }, profile.bolt, folder);
  // A profile fits only the flags that it was made with.
  const recipe = profile.recipe ?? session.config.recipe;
  return {
    phase: following(session, recipe, withOuterLayers(bolt ? [bolt] : [], phase)),
    tookFlags: () => taken,
  };
}

export const freshUseFolder = (session: Session, slot = ''): string =>
  emptyFolder(session.state.privateFolder(`use${slot}`));

/** Makes debug info and `__FILE__` name the user's own tree. The flags go first, so that the project's own maps win. */
export const reproducing =
  (mapping: PathMapping, epoch: number): Layer =>
  (job, next) => {
    const { toolchain, step } = job;
    const compiles = step.sources.some(({ language }) => PROFILED_LANGUAGES.includes(language)) || step.lto;
    // sccache may refuse to cache a crate with a mapped path, and without debug info there is little to map.
    const isBetterCached =
      job.caches.includes('sccache') &&
      step.sources[0]?.crate !== undefined &&
      !job.args.some((word) => /^-g$|debuginfo=[^0n]/.test(word));
    if (!compiles || step.purpose || isBetterCached) return next(job);
    const flags = toolchain.family.reproduce?.(toolchain, mapping, epoch) ?? [];
    // On the other machine the source is already preprocessed, and -Werror would reject the map for macros.
    if (toolchain.family.name === 'clang' && job.caches.includes('distcc')) flags.push('-Qunused-arguments');
    return next(withLeadingFlags(job, flags, 'names your own sources, not the private copy'));
  };
