// Leaves out of a search's builds the work that does not change how fast the search's workloads run. The winner is built
// again in full.
import type { TimeProfile } from '../base/time-profile.js';
import type { BuildObservers } from '../build/spec.js';
import { SWITCHES, switchesWith } from '../ingredients/ingredient.js';
import { namesOf } from '../intercept/recording.js';
import { countsBySource } from '../profile/match.js';
import type { Profile } from '../profile/profile.js';
import { rankSources } from '../recipe/focus.js';
import type { Job } from '../toolchains/family.js';
import { isCompileJob, linksImage, withSpared, type Layer } from '../toolchains/job.js';
import { withoutStripping } from '../toolchains/stripping.js';

/** What the recipes of one compiler differ in, and a file's counts do not depend on. */
const VARYING = ['lto', ...SWITCHES.filter((name) => !switchesWith('isProtective').includes(name))] as const;

/**
 * The files that have next to none of the training's counts, and none of the sampled time. A bench may run other code than
 * the training, so there are none unless the sample names the build's own functions.
 */
export function filesWithoutTime(profile: Profile, time: TimeProfile | undefined): Set<string> {
  // GCC calls a function's clones `name.isra.0` and the like.
  const own = time?.functions.flatMap(({ name, where }) => (where === 'own' ? name.replace(/\..*/, '') : []));
  const sampled = new Set(own);
  const { counts } = countsBySource(profile, ({ symbol }) => Number(sampled.has(symbol)));
  if (![...counts.values()].some(Boolean)) return new Set();
  const { sources, hot } = rankSources(profile);
  return new Set(sources.slice(hot).filter((source) => !counts.get(source)));
}

export interface TrialSettings {
  time: TimeProfile | undefined;
  /** A folder that lasts for the search. */
  ltoCache: string;
  /** The training takes much less time than a build, so it pays to optimize the instrumented build less. */
  isTrainingShort: boolean;
}

/** `onChange` is called for each step that differs from a full build's. */
export const cheapTrial =
  ({ time, ltoCache, isTrainingShort }: TrialSettings, onChange: () => void): BuildObservers[string] =>
  (tree, { spec, profile }) => {
    const changing =
      (change: (job: Job) => Job | undefined): Layer =>
      (job, next) => {
        const changed = (job.step.purpose ? undefined : change(job)) ?? job;
        if (changed !== job) onChange();
        return next(changed);
      };
    const varies = profile?.recipe.lto ?? profile?.recipe.switches;
    const idle = profile && varies ? filesWithoutTime(profile, time) : new Set<string>();
    // Such a file stays out of LTO, so it is compiled once for all the recipes that share its counts.
    const isIdle = (job: Job) => isCompileJob(job) && !job.step.link && idle.has(namesOf(job, tree).file);
    const onlyCounts = isTrainingShort && spec.purpose === 'instrumented' && !profile;
    return {
      outer: [
        changing((job) => (onlyCounts ? job.toolchain.family.recipes?.onlyForCounting?.(job) : undefined)),
        changing((job) => job.toolchain.family.recipes?.withoutDebugInfo?.(job)),
        // An ingredient that reads the symbols would otherwise link twice, with them and without.
        changing((job) =>
          linksImage(job) ? withoutStripping(job, 'a trial may keep its symbols') : undefined,
        ),
        changing((job) => (isIdle(job) ? withSpared(job, VARYING) : undefined)),
      ],
      inner: [
        changing((job) =>
          profile && linksImage(job)
            ? job.toolchain.family.recipes?.withLtoCache?.(job, ltoCache)
            : undefined,
        ),
      ],
    };
  };
