// What a build is asked to be. Its spec is plain JSON.
import { shortDigest } from '../base/digest.js';
import type { ProfileGroup } from '../formats/format.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { Profile } from '../profile/profile.js';
import type { Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';

/** `name` names the build's stage, log and ledger. By default its purpose does. A trial is never delivered. */
export type BuildRequest = { name?: string; isTrial?: boolean } & (
  | {
      /** A baseline also probes each compiler when it first appears, so that a missing tool is reported early. */
      purpose: 'baseline' | 'plain';
    }
  | {
      purpose: 'instrumented';
      recipe: Recipe;
      group: ProfileGroup;
      /** The counts of the earlier training cycles. */
      profile?: Profile;
    }
  | { purpose: 'optimized'; profile: Profile }
);

/** A command's own layers, by name. They go outside or inside the layers that apply the recipe and the profile. */
export type BuildObservers = Record<
  string,
  (tree: Tree, plan: BuildPlan) => { outer?: Layer[]; inner?: Layer[] }
>;

export type BuildSpec = Readonly<
  { name: string; isTrial?: boolean; recipe: Recipe } & (
    { purpose: 'baseline' | 'plain' | 'optimized' } | { purpose: 'instrumented'; group: ProfileGroup }
  )
>;

/** A spec, with the parts that are not plain JSON. */
export interface BuildPlan {
  spec: BuildSpec;
  profile: Profile | undefined;
  observers: BuildObservers;
}

export function planBuild(request: BuildRequest, observers: BuildObservers = {}): BuildPlan {
  const profile = 'profile' in request ? request.profile : undefined;
  const spec: BuildSpec = {
    name: buildName(request),
    isTrial: request.isTrial,
    // A profile fits only the flags that it was trained with.
    recipe: 'recipe' in request ? request.recipe : (profile?.recipe ?? {}),
    ...(request.purpose === 'instrumented'
      ? { purpose: request.purpose, group: request.group }
      : { purpose: request.purpose }),
  };
  return { spec, profile, observers };
}

export const buildName = (request: BuildRequest): string =>
  request.name ?? request.purpose + (request.purpose === 'instrumented' ? request.group.suffix : '');

/** Counts never change once they are read, and hashing those of a large program takes a second. */
const digests = new WeakMap<object, string>();

export function countsDigest(counts: unknown): string {
  if (typeof counts !== 'object' || !counts) return shortDigest(counts);
  if (!digests.has(counts)) digests.set(counts, shortDigest(counts));
  return digests.get(counts) as string;
}
