// Implements `focus` and `hottest_only`: only the files that the training ran most get a recipe's costly flags.
import { sum } from '../base/collections.js';
import { namesOf } from '../intercept/recording.js';
import { countsBySource } from '../profile/match.js';
import type { Profile } from '../profile/profile.js';
import { isCompileJob, withSpared, type Layer } from '../toolchains/job.js';
import { switchesWith, type Switch } from '../ingredients/ingredient.js';
import { keysWithScope } from '../ingredients/recipe.js';
import { INGREDIENT_TABLE, type Sparable } from '../ingredients/table.js';
import type { Tree } from '../workspace/tree.js';

/** The hot files are the fewest that hold this share of the counts. */
const HOT_SHARE = 0.995;
const COSTLY = keysWithScope('compile').filter((key) => INGREDIENT_TABLE[key].isCostly);

/** The profile's sources, the hottest first, with how many are hot and how many ran. Empty if too many counts have no known file. */
export function rankSources(profile: Profile): { sources: string[]; hot: number; ran: number } {
  const { counts, unplacedShare } = countsBySource(profile);
  if (unplacedShare > 1 - HOT_SHARE) return { sources: [], hot: 0, ran: 0 };
  const ranked = [...counts].sort(([, a], [, b]) => b - a);
  let left = HOT_SHARE * sum(ranked, ([, count]) => count);
  return {
    sources: ranked.map(([source]) => source),
    hot: 1 + ranked.findIndex(([, count]) => (left -= count) <= 0),
    ran: ranked.filter(([, count]) => count > 0).length,
  };
}

/** Goes outside the recipe's layers. A file that ran keeps its level, because its counts would not fit another level. */
export function focusing(profile: Profile, tree: Tree): Layer[] {
  const { focus, hottest_only: confined = [] } = profile.recipe;
  if (!focus && confined.length === 0) return [];
  const { sources, hot, ran } = rankSources(profile);
  if (sources.length === 0) return [];
  const ranks = new Map(sources.map((source, rank) => [source, rank]));
  return [
    (job, next) => {
      if (!isCompileJob(job) || job.step.link) return next(job);
      // A file that has moved since, as a crate does when it is updated, may still be hot.
      const rank = ranks.get(namesOf(job, tree).file) ?? 0;
      const spared: (Sparable | Switch)[] = rank === 0 ? [] : [...confined];
      if (focus && rank >= ran) spared.push(...COSTLY);
      else if (focus && rank >= hot) spared.push(...switchesWith('growsCode'));
      return next(withSpared(job, spared));
    },
  ];
}
