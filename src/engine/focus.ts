// Keeps a recipe's costly flags for the files that the training found to hold the time.
import { sum } from '../base/collections.js';
import { namesOf } from '../intercept/recording.js';
import { countsBySource } from '../profile/match.js';
import type { Profile } from '../profile/profile.js';
import { isCompileJob, type Layer } from '../toolchains/job.js';
import type { Switch } from '../toolchains/recipe.js';
import type { Tree } from '../workspace/tree.js';

/** The hot files are the fewest that hold this share of the counts. */
const HOT_SHARE = 0.995;
const GROWS_CODE: readonly Switch[] = ['inlining', 'alignment'];

/** The sources that ran, the hottest first, and how many of them are hot. */
export function rankSources(profile: Profile): { ran: string[]; hot: number } {
  const ranked = [...countsBySource(profile)].filter(([, count]) => count > 0).sort(([, a], [, b]) => b - a);
  let left = HOT_SHARE * sum(ranked, ([, count]) => count);
  return {
    ran: ranked.map(([source]) => source),
    hot: 1 + ranked.findIndex(([, count]) => (left -= count) <= 0),
  };
}

/** Goes outside the recipe's layers. A file that ran keeps its level, because its counts fit no other. */
export function focusing(profile: Profile, tree: Tree): Layer[] {
  const { focus, hottest_only: confined = [] } = profile.recipe;
  if (!focus && confined.length === 0) return [];
  const { ran, hot } = rankSources(profile);
  const ranks = new Map(ran.map((source, rank) => [source, rank]));
  return [
    (job, next) => {
      if (!isCompileJob(job) || job.step.link) return next(job);
      const rank = ranks.get(namesOf(job, tree).file);
      const spared = [...(job.spared ?? []), ...(rank === 0 ? [] : confined)];
      if (focus && rank === undefined) spared.push('level', 'lto', 'switches');
      else if (focus && rank !== undefined && rank >= hot) spared.push(...GROWS_CODE);
      return next({ ...job, spared });
    },
  ];
}
