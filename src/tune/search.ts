// Chooses the recipes that `tune` races next, from the results so far. It does no I/O, so it can be tested on simulated
// timings, and it keeps no state, so a resumed search goes on from its saved results.
//
// The order is: the given recipes, the link ingredients that change more than speed, a bold recipe for each compiler, and then single
// moves from the best recipe of each compiler that is still within reach of the leader. A bold recipe has all that usually
// helps and all that the sample points to, so most of the gain comes from the first few builds.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, unique } from '../base/collections.js';
import {
  ALLOWANCES,
  INGREDIENTS,
  ingredientsIn,
  keysWithScope,
  recipeKey,
  recipeWithOnly,
  recipeWithout,
  type Recipe,
} from '../ingredients/recipe.js';
import { INGREDIENT_TABLE, type IngredientKey } from '../ingredients/table.js';
import { additions, removals, usualRecipe, withoutNeedless, type Branch, type Move } from './moves.js';

/** What the config and the command line ask of a search. */
export interface SearchSettings {
  allowed: readonly IngredientKey[];
  /** The config's own recipe, or the winners of other searches. They come first, so that a short search does not lose them. */
  given: readonly Recipe[];
}

/** Part `index` of `count`, from 1. */
export interface Shard {
  index: number;
  count: number;
}

export interface SearchSpace extends SearchSettings {
  /** The build's own compiler comes first. */
  branches: Branch[];
  /** Set where several shards have the same compiler, and divide its single moves. */
  part?: Shard;
}

export interface SearchState {
  /** `merit` is the log of the gain over the first recipe. It is undefined for one that was dropped or is not allowed. */
  trials: readonly { recipe: Recipe; merit?: number; unusable?: IngredientKey }[];
  /** The best recipe so far. */
  leader: Recipe;
  /** Whether the time that is left is enough for all of these. */
  fits(...recipes: Recipe[]): boolean;
}

/** A branch that trails the leader by more than this is unlikely to catch up by single moves. */
const WITHIN_REACH = 0.04;
/** A move that changed the merit of one recipe by more than this is tried again on a better one. */
const WORTH_REPEATING = { addition: 0.01, removal: -0.005 };

/** A given recipe allows only the values that it has: one CPU level is no consent to a higher one. */
export const isAllowed = (recipe: Recipe, { allowed, given }: SearchSettings): boolean =>
  ALLOWANCES.every(
    (key) =>
      !recipe[key] ||
      INGREDIENT_TABLE[key].allow === 'for-memory' ||
      allowed.includes(key) ||
      given.some((each) => isDeepStrictEqual(each[key], recipe[key])),
  );

/** Deals out the compilers, so that each is trained by one shard. With more shards than compilers, each shard has one. */
export function shareOfShard<T>(
  compilers: readonly T[],
  { index, count }: Shard,
): { own: T[]; part?: Shard } {
  const kinds = Math.min(count, compilers.length);
  const own = compilers.filter((_, at) => at % kinds === (index - 1) % kinds);
  const sharers = Math.ceil((count - ((index - 1) % kinds)) / kinds);
  return { own, part: sharers > 1 ? { index: Math.ceil(index / kinds), count: sharers } : undefined };
}

/** Up to `most` recipes for one race. None once nothing is left to try, or no time to try it. */
export function nextRecipes(space: SearchSpace, state: SearchState, most: number): Recipe[] {
  const tried = new Set(state.trials.map(({ recipe }) => recipeKey(recipe)));
  const untried = (recipes: readonly Recipe[]) =>
    [...groupBy(recipes, recipeKey)].flatMap(([key, [recipe]]) => (tried.has(key) ? [] : recipe));
  for (const { recipes, reserve = [] } of proposals(space, state)) {
    const chosen: Recipe[] = [];
    const later = untried(reserve).filter((each) => state.fits(each));
    for (const recipe of untried(recipes))
      if (chosen.length < most && state.fits(...chosen, recipe, ...later)) chosen.push(recipe);
    if (chosen.length > 0) return chosen;
  }
  return [];
}

/** What is left to try of a recipe of which one ingredient cannot be used. */
const usableVariants = (recipe: Recipe, key: IngredientKey): Recipe[] =>
  [key, INGREDIENT_TABLE[key].mayFailWith ?? []].flat().map((left) => recipeWithout(recipe, [left]));

/** The most promising first. Each group builds on what has won before it. A recipe has to leave time for those of `reserve`. */
function* proposals(
  space: SearchSpace,
  { trials, leader }: SearchState,
): Generator<{ recipes: readonly Recipe[]; reserve?: Recipe[] }> {
  const { branches, allowed, part = { index: 1, count: 1 } } = space;
  const merits = new Map(trials.map(({ recipe, merit }) => [recipeKey(recipe), merit]));
  const scored = trials
    .flatMap(({ recipe, merit }) => (merit === undefined ? [] : { recipe, merit }))
    .sort((a, b) => b.merit - a.merit);
  /** A move is made unless it has already failed to pay. What a link ingredient gains does not depend on the compiler. */
  const mayPay = (best: Recipe, move: Move) =>
    scored.every(({ recipe, merit }) => {
      const moved = recipeKey(move.apply(recipe));
      const { scope, gainDependsOn = scope === 'link' ? undefined : 'compiler' } = move.ingredient;
      const isLike =
        !gainDependsOn || recipe[gainDependsOn as IngredientKey] === best[gainDependsOn as IngredientKey];
      if (!isLike || moved === recipeKey(recipe) || !merits.has(moved)) return true;
      return (
        (merits.get(moved) ?? -Infinity) - merit > WORTH_REPEATING[move.isRemoval ? 'removal' : 'addition']
      );
    });
  const stepsFrom = (best: Recipe, moves: Move[]) =>
    moves.flatMap((move) => {
      const { key, allow } = move.ingredient;
      const moved = move.apply(best);
      const mayTry = allow === 'previewed' || isAllowed(recipeWithOnly(moved, [key]), space);
      return mayTry && mayPay(best, move) ? moved : [];
    });

  const won = recipeWithOnly(leader, [...keysWithScope('link'), ...ALLOWANCES]);
  /** What has won changes with the leader, so a bold recipe is recognized by its usual part. */
  function hasBold(branch: Branch, among = trials): boolean {
    const usual = usualRecipe(branch);
    return among.some(
      ({ recipe }) => recipeKey(recipeWithOnly(recipe, Object.keys(usual))) === recipeKey(usual),
    );
  }
  const boldRecipes = (among: readonly Branch[]) =>
    among
      .filter((branch) => !hasBold(branch))
      .map((branch) => withoutNeedless({ ...branch.indicated, ...usualRecipe(branch), ...won }));
  const current = branches.filter(({ isOutdated }) => !isOutdated);
  // The build's own compiler seldom beats its newest version, so it waits until the end unless that has failed to lead.
  const upgrade = current.find(
    (branch) => branch.isUpgrade && (!hasBold(branch) || branch.compiler === leader.compiler),
  );
  const firstBoldRecipes = boldRecipes(
    upgrade ? unique([upgrade, ...current.filter(({ compiler }) => compiler !== undefined)]) : current,
  );

  yield { recipes: space.given };

  // These are judged before LTO, with which each link would compile the whole program again.
  const linking = branches
    .slice(0, 1)
    .flatMap((branch) => additions(branch, allowed))
    .filter(({ ingredient }) => ingredient.scope === 'link');
  const linkSteps = (isMeant: (ingredient: Move['ingredient']) => unknown) =>
    stepsFrom(
      leader,
      linking.filter(({ ingredient }) => isMeant(ingredient)),
    );
  yield { recipes: linkSteps(({ key }) => allowed.includes(key)), reserve: firstBoldRecipes.slice(0, 1) };
  yield { recipes: linkSteps(({ allow }) => allow), reserve: firstBoldRecipes };
  yield { recipes: firstBoldRecipes };
  yield {
    recipes: (branches.length > 0 ? trials : []).flatMap(({ recipe, unusable }) =>
      unusable ? usableVariants(recipe, unusable) : [],
    ),
  };
  yield { recipes: linkSteps(({ allow }) => !allow) };

  // If a bold recipe did not build, it may without what the sample pointed to, or else the compiler may alone.
  const bestOf = ({ compiler }: Branch) => scored.find(({ recipe }) => recipe.compiler === compiler)?.merit;
  const failed = branches.filter((branch) => hasBold(branch) && !hasBold(branch, scored));
  yield { recipes: failed.map((branch) => ({ ...usualRecipe(branch), ...won })) };
  yield {
    recipes: failed.flatMap((branch) =>
      bestOf(branch) === undefined ? { compiler: branch.compiler, ...won } : [],
    ),
  };

  const isLast = ({ tried }: Move['ingredient']) => tried === 'last';
  const steps = branches
    .map((branch) => ({ branch, merit: bestOf(branch) ?? -Infinity }))
    .filter(({ merit }) => merit >= (scored[0]?.merit ?? 0) - WITHIN_REACH)
    .sort((a, b) => b.merit - a.merit)
    .flatMap(({ branch }) => {
      const ranked = [leader, ...scored.map(({ recipe }) => recipe)].filter(
        ({ compiler }) => compiler === branch.compiler,
      );
      const [top, best] = [ranked[0], ranked.find((recipe) => !ingredientsIn(recipe).some(isLast))];
      if (!top || !best) return [];
      const moves = [...additions(branch, allowed), ...removals(branch, best)].filter(
        ({ ingredient }) =>
          ingredient.scope !== 'link' && INGREDIENTS.indexOf(ingredient) % part.count === part.index - 1,
      );
      const taken = (last: boolean) =>
        stepsFrom(
          last ? top : best,
          moves.filter(({ ingredient }) => isLast(ingredient) === last),
        );
      return { small: taken(false), last: taken(true) };
    });
  yield { recipes: steps.flatMap(({ small }) => small), reserve: steps[0]?.last };
  yield { recipes: steps.flatMap(({ last }) => last) };

  const options = ingredientsIn(leader).flatMap((ingredient) => ingredient.options);
  const finalTries = options.flatMap(({ key, finalTry }) =>
    finalTry === undefined ? [] : { ...leader, [key]: finalTry },
  );
  yield { recipes: [...(branches.length > 0 ? finalTries : []), ...boldRecipes(branches)] };
}
