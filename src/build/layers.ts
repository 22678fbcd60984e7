// Turns a spec into what its build does to each command, from the outside in.
import { applying } from '../formats/application.js';
import { Instrumentation, type Learned } from '../formats/instrumentation.js';
import { whereProfilable } from '../formats/proof.js';
import { RawFolder } from '../formats/raw-folder.js';
import { Savers } from '../formats/runtime/savers.js';
import type { LayerStack } from '../intercept/interception.js';
import { unsupported } from '../toolchains/family.js';
import { isCompileJob, skipping, type Layer } from '../toolchains/job.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { Tree } from '../workspace/tree.js';
import type { Build, BuildSpec } from './builder.js';
import type { Context } from '../context/context.js';
import { focusing } from '../recipe/focus.js';
import { linkLayers } from '../recipe/link-ingredients.js';
import { recipeLayers } from '../recipe/recipe.js';

/** Where a build is made. */
export interface Site {
  tree: Tree;
  /** Names its folder for raw counts. */
  slot: string;
  /** Where the compilers' own forms of a profile go. */
  profileFolder: string;
  /** From the record of an earlier command that began this build. */
  learned?: Learned;
}

export function layersFor(
  context: Context,
  spec: BuildSpec,
  site: Site,
): Pick<Build, 'instrumentation' | 'tookFlags'> & { stack: LayerStack } {
  const { prove, state, toolchains } = context;
  const { tree, slot, profileFolder: folder, learned } = site;
  const recipe = recipeOf(spec);
  const common = { tree, prove, recipe, place: { env: context.env, signal: context.signal } };
  const profile = 'profile' in spec ? spec.profile : undefined;
  let tookFlags = false;
  const application = profile && applying({ ...common, profile, folder }, () => (tookFlags = true));
  let instrumentation: Instrumentation | undefined;
  if (spec.purpose === 'instrumented') {
    const raw = new RawFolder(state.rawFolder(slot));
    const savers = new Savers(state.privateFolder('saver'), raw.path, toolchains);
    instrumentation = new Instrumentation({ ...common, group: spec.group, raw }, savers, learned);
  }
  const { outer = [], inner = [] } = spec.layers?.(tree) ?? {};
  const reusing = context.reuse?.layers(spec, tree);
  const layers = [
    sparingUnnameable,
    ...outer,
    ...(spec.purpose === 'baseline' ? [whereProfilable(prove, (job, _proof, next) => next(job))] : []),
    ...(profile ? focusing(profile, tree) : []),
    ...(reusing ? [reusing.lean] : []),
    ...recipeLayers(context, recipe),
    ...(reusing ? [reusing.compiles] : []),
    ...(application?.layers ?? []),
    ...(instrumentation?.stack.layers ?? []),
    ...linkLayers(context, recipe, tree),
    ...inner,
    ...(reusing ? [reusing.links] : []),
  ];
  return {
    stack: { ...application, ...instrumentation?.stack, layers },
    instrumentation,
    tookFlags: () => tookFlags,
  };
}

/** Counts and notes are named after the object, and bytes that are not UTF-8 do not survive the way to the broker. */
const sparingUnnameable: Layer = (job, next) =>
  isCompileJob(job) && job.step.output.includes('\ufffd')
    ? next(skipping(job, unsupported('the name of its object is not UTF-8')))
    : next(job);

/** A profile fits only the flags that it was made with. */
export const recipeOf = (spec: BuildSpec): Recipe =>
  spec.purpose === 'instrumented' ? spec.recipe : spec.purpose === 'optimized' ? spec.profile.recipe : {};
