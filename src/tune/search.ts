// Chooses the recipes that `tune` tries next, from the results so far. It does no I/O, so it can be tested on simulated
// timings, and it keeps no state, so a resumed search goes on from its saved results.
//
// The order is: the config's recipe, the ingredients under `allow`, a bold recipe for each compiler, and then single
// moves from the best recipe of each compiler that is still within reach of the leader.
import {
  ALLOWANCES,
  ingredientNamed,
  ingredientsIn,
  isPlainRecipe,
  recipeKey,
  recipeWithOnly,
  recipeWithout,
  type Recipe,
} from '../ingredients/recipe.js';
import type { IngredientKey } from '../ingredients/table.js';
import { boldRecipe, keysTried, settingsOf, smallMoves, type Branch, type Move } from './moves.js';

/** What the config asks of a search. */
export interface SearchSettings {
  allowed: readonly IngredientKey[];
  /** The config's own recipe, which is tried first so that a shorter search does not lose it. */
  saved?: Recipe;
}

export interface SearchSpace extends SearchSettings {
  /** The build's own compiler comes first. */
  branches: [Branch, ...Branch[]];
}

export interface SearchState {
  /** `merit` is the log of the gain over plain PGO. It is undefined for a recipe that was dropped or is not allowed. */
  trials: readonly { recipe: Recipe; merit?: number }[];
  /** The best recipe so far. */
  leader: Recipe;
  /** Whether the time that is left is enough for all of these. */
  fits(...recipes: Recipe[]): boolean;
}

/** A branch that trails the leader by more than this is unlikely to catch up by small moves. */
const WITHIN_REACH = 0.04;
/** An ingredient that is tried `early` can make up this much. */
const WITHIN_LONG_REACH = 0.12;
/** A move that gained this much on one recipe is tried again on a better one. */
const WORTH_REPEATING = 0.01;

/** The config's recipe allows only the values that it has: one CPU level is no consent to a higher one. */
export const isAllowed = (recipe: Recipe, { allowed, saved }: SearchSettings): boolean =>
  ALLOWANCES.every((key) => !recipe[key] || allowed.includes(key) || recipe[key] === saved?.[key]);

/** Up to `most` recipes that can be built side by side. None once nothing is left to try, or no time to try it. */
export function nextRecipes(space: SearchSpace, state: SearchState, most: number): Recipe[] {
  const tried = new Set(state.trials.map(({ recipe }) => recipeKey(recipe)));
  const chosen = new Map<string, Recipe>();
  for (const group of proposals(space, state)) {
    if (chosen.size >= (group === RESULTS_NEEDED ? 1 : most)) break;
    for (const recipe of group === RESULTS_NEEDED ? [] : group)
      if (!tried.has(recipeKey(recipe)) && state.fits(recipe)) chosen.set(recipeKey(recipe), recipe);
  }
  return [...chosen.values()].slice(0, most);
}

/** The proposals after this marker depend on the results of those before it, so they are not built beside them. */
const RESULTS_NEEDED = 'results needed';

/** The most promising first. Each group builds on what has won, and fills the cores that earlier groups leave idle. */
function* proposals(space: SearchSpace, state: SearchState): Generator<Recipe[] | typeof RESULTS_NEEDED> {
  const { trials, leader } = state;
  const merits = new Map(trials.map(({ recipe, merit }) => [recipeKey(recipe), merit]));
  const scored = trials
    .flatMap(({ recipe, merit }) => (merit === undefined ? [] : { recipe, merit }))
    .sort((a, b) => b.merit - a.merit);
  const meritOf = ({ compiler }: Branch) =>
    scored.find(({ recipe }) => recipe.compiler === compiler)?.merit ?? -Infinity;
  const hasAny = (recipe: Recipe, keys: IngredientKey[]) => !isPlainRecipe(recipeWithOnly(recipe, keys));
  /** The recipe that further moves start from, if the branch is within reach. */
  const bestOf = (branch: Branch, reach: number): Recipe | undefined =>
    meritOf(branch) < (scored[0]?.merit ?? 0) - reach
      ? undefined
      : [leader, ...scored.map(({ recipe }) => recipe)].find(
          (recipe) => recipe.compiler === branch.compiler && !hasAny(recipe, keysTried('last')),
        );
  /** What the same change gained on earlier recipes. Plain PGO differs too much from any best recipe to count. */
  const effectsOf = (best: Recipe, move: Move) =>
    scored.flatMap(({ recipe, merit }) => {
      const moved = move.apply(recipe);
      const isLike = recipe.compiler === best.compiler && move.stateIn(recipe) === move.stateIn(best);
      return isLike && merits.has(recipeKey(moved)) && ![recipe, moved].some(isPlainRecipe)
        ? (merits.get(recipeKey(moved)) ?? -Infinity) - merit
        : [];
    });
  const stepsFrom = (best: Recipe, moves: Move[]) =>
    moves.flatMap((move) =>
      effectsOf(best, move).every((effect) => effect > WORTH_REPEATING) ? move.apply(best) : [],
    );

  yield space.saved ? [space.saved] : [];
  yield RESULTS_NEEDED;

  // Most of these only link again, and do not depend on the compiler.
  for (const key of keysTried('first')) {
    const isPreviewed = ingredientNamed(key)?.allow === 'previewed';
    yield (space.branches[0].offers[key]?.values ?? []).flatMap((value) =>
      (isPreviewed || isAllowed({ [key]: value }, space)) &&
      !trials.some(({ recipe }) => recipe[key] === value)
        ? { ...leader, [key]: value }
        : [],
    );
    if (space.allowed.includes(key)) yield RESULTS_NEEDED;
  }

  const won = recipeWithOnly(leader, ALLOWANCES);
  const hasStarted = (branch: Branch) =>
    trials.some(
      ({ recipe }) => recipeKey(recipeWithout(recipe, ALLOWANCES)) === recipeKey(boldRecipe(branch)),
    );
  const starts = (isOutdated: boolean) =>
    space.branches.flatMap((branch) =>
      Boolean(branch.isOutdated) !== isOutdated || hasStarted(branch)
        ? []
        : { ...boldRecipe(branch), ...won },
    );
  yield starts(false);
  if (!space.branches.some(hasStarted)) yield RESULTS_NEEDED;
  // If the bold recipe did not build, a plain one may.
  yield space.branches.flatMap((branch) =>
    hasStarted(branch) && meritOf(branch) === -Infinity ? { compiler: branch.compiler, ...won } : [],
  );

  const ranked = space.branches.toSorted((a, b) => meritOf(b) - meritOf(a));
  yield ranked.flatMap((branch) => {
    const best = bestOf(branch, WITHIN_LONG_REACH);
    const lacking = keysTried('early').filter((key) => !best?.[key]);
    return best ? stepsFrom(best, settingsOf(branch, lacking)) : [];
  });
  for (const branch of ranked) {
    const best = bestOf(branch, WITHIN_REACH);
    if (!best) continue;
    // These come last, but gain more than most small moves, so the moves leave time for them.
    const last = stepsFrom(best, settingsOf(branch, keysTried('last'))).filter((recipe) =>
      state.fits(recipe),
    );
    const start = hasAny(best, keysTried('move'))
      ? best
      : { ...best, ...recipeWithOnly(boldRecipe(branch), keysTried('alongside')) };
    yield stepsFrom(start, smallMoves(branch, start)).filter((recipe) => state.fits(recipe, ...last));
    yield last;
  }
  yield RESULTS_NEEDED;
  yield ingredientsIn(leader)
    .flatMap(({ options }) => options)
    .flatMap(({ key, finalTry }) => (finalTry === undefined ? [] : { ...leader, [key]: finalTry }));
  yield starts(true);
}
