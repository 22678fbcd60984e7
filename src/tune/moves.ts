// The single changes that a search makes to a recipe, from what the table of ingredients offers. No I/O.
import { unique } from '../base/collections.js';
import { switchesWith, type Offer, type ProjectFacts } from '../ingredients/ingredient.js';
import {
  INGREDIENTS,
  ingredientNamed,
  ingredientsIn,
  recipeWithOnly,
  type ListedIngredient,
  type Recipe,
} from '../ingredients/recipe.js';
import type { IngredientKey } from '../ingredients/table.js';

export type Offers = Partial<Record<IngredientKey, Offer<unknown>>>;

/** What can be tried with one compiler. */
export interface Branch {
  /** Undefined for the build's own. */
  compiler?: string;
  /** A newer version of the same family has a branch too. */
  isOutdated?: boolean;
  /** It is the newest version of the build's own compiler. */
  isUpgrade?: boolean;
  offers: Offers;
  /** What the baseline's sample points to. A leader's sample no longer shows the time that its ingredients have removed. */
  indicated?: Recipe;
}

export interface Move {
  ingredient: ListedIngredient;
  isRemoval: boolean;
  apply(recipe: Recipe): Recipe;
}

/** An ingredient that reaches less of the time cannot gain enough to be measured. */
const LEAST_SHARE = 0.02;

/** `onObstacle` is called for each ingredient that gives a reason why it has nothing to offer. */
export function offersFor(
  project: ProjectFacts,
  onObstacle?: (key: IngredientKey, why: string) => void,
): Offers {
  return Object.fromEntries(
    INGREDIENTS.flatMap((ingredient) => {
      const offer = ingredient.offer?.(project);
      if (typeof offer === 'string') onObstacle?.(ingredient.key, offer);
      return typeof offer === 'object' ? [[ingredient.key, offer]] : [];
    }),
  );
}

const listIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** `focus` has no effect alone, so a recipe has it exactly when it has costly flags. */
function withValue({ offers }: Branch, recipe: Recipe, { key, isCostly }: ListedIngredient, value: unknown) {
  const changed: Recipe = { ...recipe, [key]: value };
  if (isCostly && offers.focus) changed.focus = ingredientsIn(changed).some((each) => each.isCostly);
  return withoutNeedless(changed);
}

export const withoutNeedless = (recipe: Recipe): Recipe =>
  recipeWithOnly(
    recipe,
    Object.keys(recipe).filter(
      (key) => !ingredientNamed(key)?.needlessWith?.some((other) => other in recipe),
    ),
  );

/** One move for each offered value: first for what the user has asked for, and then by the share of the time. */
export function additions(branch: Branch, allowed: readonly IngredientKey[]): Move[] {
  const reachOf = ({ key }: ListedIngredient) =>
    allowed.includes(key) ? 1 : (branch.offers[key]?.share ?? LEAST_SHARE);
  return INGREDIENTS.filter((each) => each.tried !== 'alongside' && reachOf(each) >= LEAST_SHARE)
    .sort((a, b) => reachOf(b) - reachOf(a))
    .flatMap((ingredient) =>
      (branch.offers[ingredient.key]?.values ?? []).map((value) => ({
        ingredient,
        isRemoval: false,
        apply(recipe: Recipe) {
          const all = Array.isArray(value)
            ? unique([...listIn(recipe[ingredient.key]), ...listIn(value)])
            : value;
          return withValue(branch, recipe, ingredient, all);
        },
      })),
    );
}

/** Takes out, one at a time, what a bold recipe may have added for nothing. Those that need no new training come first. */
export function removals(branch: Branch, best: Recipe): Move[] {
  const unprotective = (best.switches ?? []).filter((name) => !switchesWith('isProtective').includes(name));
  return ingredientsIn(best)
    .filter(({ scope }) => scope === 'compile')
    .sort((a, b) => Number(a.changesCounts === true) - Number(b.changesCounts === true))
    .flatMap((ingredient) =>
      (ingredient.key === 'switches' ? unprotective : [undefined]).map((name) => ({
        ingredient,
        isRemoval: true,
        apply: (recipe: Recipe) =>
          withValue(branch, recipe, ingredient, name && recipe.switches?.filter((each) => each !== name)),
      })),
    );
}

/** What usually helps, whatever the sample shows. */
export const usualRecipe = ({ compiler, offers }: Branch): Recipe => ({
  compiler,
  ...Object.fromEntries(
    Object.entries(offers).flatMap(([key, { bold, share }]) =>
      bold && share === undefined ? [[key, bold]] : [],
    ),
  ),
});

/** The ingredients for which a sample shows time and which change nothing but speed, each with its likeliest value. */
export const indicatedBy = (offers: Offers): Recipe =>
  Object.fromEntries(
    INGREDIENTS.flatMap(({ key, allow }) => {
      const { share = 0, values = [] } = offers[key] ?? {};
      return !allow && share >= LEAST_SHARE ? [[key, values[0]]] : [];
    }),
  );
