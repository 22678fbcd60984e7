// Turns a build's plan into the layers that each compile and link passes through, outermost first.
import { applying } from '../formats/application.js';
import { Instrumentation, type InstrumentationState } from '../formats/instrumentation.js';
import { whereProfilable } from '../formats/profilable.js';
import { RawFolder } from '../formats/raw-folder.js';
import { Savers } from '../formats/runtime/savers.js';
import type { LayerStack } from '../intercept/interception.js';
import type { Recipe } from '../ingredients/recipe.js';
import { rulesWithCures } from '../overrides/cures.js';
import { withOverrides } from '../overrides/layer.js';
import { unsupported } from '../toolchains/family.js';
import {
  compilesCode,
  isCompileJob,
  linksImage,
  skipping,
  withLinkerWords,
  type Layer,
} from '../toolchains/job.js';
import { Store } from '../store/store.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from './builder.js';
import type { BuildPlan } from './spec.js';
import type { Context } from '../context/context.js';
import { focusing } from '../recipe/focus.js';
import { linkLayers } from '../recipe/link-ingredients.js';
import { recipeLayers } from '../recipe/recipe.js';

export interface ReuseLayers {
  /** Skips work that a trial build does not need. Goes outside the recipe's layers. */
  lean: Layer;
  /** Caches compiles. Goes outside the profile's layers, whose flags name files that differ from one copy to the next. */
  compiles: Layer;
}

/** Where a build is made. */
export interface BuildSite {
  tree: Tree;
  /** Names its folder for raw counts. */
  slot: string;
  /** Where the profile is written in each compiler's own format. The objects to fold into programs are kept there too. */
  profileFolder: string;
  /** What an earlier command, which began this build, recorded of its instrumentation. */
  instrumentationState?: InstrumentationState;
  reuse?: ReuseLayers;
  /** The cache of compiles. Goes innermost, so that it sees each command as it would run. */
  cache?: Layer;
}

export function layersFor(
  context: Context,
  { spec, profile, observers }: BuildPlan,
  { tree, slot, profileFolder: folder, instrumentationState, reuse, cache }: BuildSite,
): Pick<Build, 'instrumentation' | 'tookFlags'> & { stack: LayerStack } {
  const { probeCompiler, state, toolchains } = context;
  const { recipe } = spec;
  const common = { tree, probeCompiler, recipe, place: { env: context.env, signal: context.signal } };
  let tookFlags = false;
  const application = profile && applying({ ...common, profile, folder }, () => (tookFlags = true));
  let instrumentation: Instrumentation | undefined;
  if (spec.purpose === 'instrumented') {
    const raw = new RawFolder(state.rawFolder(slot));
    const savers = new Savers(new Store(state.privateFolder('savers')), raw.path, toolchains);
    instrumentation = new Instrumentation(
      { ...common, group: spec.group, raw },
      savers,
      instrumentationState,
    );
  }
  const own = Object.values(observers).map((layersIn) => layersIn(tree, { spec, profile, observers }));
  const links = linkLayers(context, recipeForLinks(spec), tree, folder);
  const layers = [
    skippingNonUtf8,
    ...links.outer,
    ...own.flatMap(({ outer = [] }) => outer),
    ...(spec.purpose === 'baseline'
      ? [whereProfilable(probeCompiler, (job, _probed, next) => next(job))]
      : []),
    ...(profile ? focusing(profile, tree) : []),
    ...(reuse ? [reuse.lean] : []),
    ...recipeLayers(context, recipe),
    ...(reuse ? [reuse.compiles] : []),
    ...(application?.layers ?? []),
    ...(instrumentation?.stack.layers ?? []),
    ...(context.config.profiling_debug_info && spec.purpose !== 'instrumented'
      ? [addingProfilingDebugInfo]
      : []),
    ...links.inner,
    ...own.flatMap(({ inner = [] }) => inner),
    ...(cache ? [cache] : []),
  ];
  const stack: LayerStack = { ...application, ...instrumentation?.stack, layers };
  return {
    stack: {
      ...stack,
      flagsFor(toolchain, kind) {
        tookFlags ||= !application;
        return stack.flagsFor?.(toolchain, kind) ?? Promise.resolve([]);
      },
    },
    instrumentation,
    tookFlags: () => tookFlags,
  };
}

function recipeForLinks(spec: BuildPlan['spec']): Recipe {
  if (spec.purpose !== 'instrumented') return spec.recipe;
  // BOLT's instrumentation looks up the file that its code is mapped from, and code in huge pages has none.
  const recipe = { ...spec.recipe, huge_code: false };
  // The first counts belong to objects, whichever file those are linked into.
  return spec.group.refinement ? recipe : { ...recipe, fold_libraries: false };
}

/** Puts the config's overrides and the recipe's cures outside all other layers. */
export const withProjectOverrides = (
  { config, report }: Context,
  stack: LayerStack,
  recipe: Recipe,
  tree: Tree,
): LayerStack => withOverrides(stack, rulesWithCures(config.override, recipe.cures ?? []), tree, report);

/** Count files are named after the object file, and the broker cannot receive a name that is not UTF-8 intact. */
const skippingNonUtf8: Layer = (job, next) =>
  isCompileJob(job) && job.step.output.includes('\ufffd')
    ? next(skipping(job, unsupported('the name of its object is not UTF-8')))
    : next(job);

/** Implements `profiling_debug_info`. Goes inside the profile's layers, because its flags depend on theirs. */
const addingProfilingDebugInfo: Layer = (given, next) => {
  const { step, toolchain } = given;
  if (step.purpose || step.target.os !== 'linux') return next(given);
  const job = (compilesCode(given) && toolchain.family.samples?.withProfilingDebugInfo(given)) || given;
  const needsId = linksImage(job) && !job.args.some((word) => word.includes('--build-id'));
  return next(
    needsId ? withLinkerWords(job, ['--build-id'], 'a recording identifies the binary by it') : job,
  );
};
