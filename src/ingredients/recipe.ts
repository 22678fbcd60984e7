// A recipe is a choice of ingredients. Its type, identity and name, and the lists of ingredients by property, are all
// derived here from the table.
import type { z } from 'zod';
import type { Ingredient, IngredientOption, IngredientScope } from './ingredient.js';
import type { Cure } from './remedies.js';
import { INGREDIENT_TABLE, OPTION_TABLE, type IngredientKey, type KeyWithScope } from './table.js';

type Tables = typeof INGREDIENT_TABLE & typeof OPTION_TABLE;

/** The keys are those of the config's [recipe]. A saved profile holds its recipe, so no value may depend on a checkout. */
export type Recipe = { [Key in keyof Tables]?: z.output<Tables[Key]['schema']> } & {
  /** What a search for a cure has found. The config holds these as overrides. */
  cures?: Cure[];
};

export type ListedIngredient = Ingredient & {
  key: IngredientKey;
  options: (IngredientOption & { key: keyof typeof OPTION_TABLE })[];
};

/** In the order of the table. */
export const INGREDIENTS = Object.entries(INGREDIENT_TABLE).map(([key, entry]) => ({
  ...entry,
  key,
  options: Object.entries(OPTION_TABLE).flatMap(([name, option]) =>
    option.of === key ? { ...option, key: name } : [],
  ),
})) as readonly ListedIngredient[];

export const ingredientNamed = (name: string): ListedIngredient | undefined =>
  INGREDIENTS.find(({ key }) => key === name);

export const keysWhere = (test: (ingredient: ListedIngredient) => unknown): IngredientKey[] =>
  INGREDIENTS.filter(test).map(({ key }) => key);

/** In the order in which a cure blames them. */
export const keysWithScope = <Scope extends IngredientScope>(...scopes: Scope[]) =>
  INGREDIENTS.filter(({ scope }) => scopes.includes(scope as Scope))
    .sort((a, b) => (a.blameRank ?? Infinity) - (b.blameRank ?? Infinity))
    .map(({ key }) => key as KeyWithScope<Scope>);

/** The ingredients that change more than speed, which the winner of a search may have only under `allow`. */
export const ALLOWANCES = keysWhere(({ allow }) => allow);

/** Compile flags that act after the first counts are taken. The build that takes those counts can omit them. */
export const AFTER_COUNTING = keysWithScope('compile').filter((key) => !INGREDIENT_TABLE[key].changesCounts);

const isSet = (value: unknown) => (Array.isArray(value) ? value.length > 0 : Boolean(value));

export const ingredientsIn = (recipe: Recipe): ListedIngredient[] =>
  INGREDIENTS.filter(({ key }) => isSet(recipe[key]));

export const isPlainRecipe = (recipe: Recipe): boolean => ingredientsIn(recipe).length === 0;

export const hasPostLinkOptimizer = (recipe: Recipe): boolean =>
  ingredientsIn(recipe).some(({ scope }) => scope === 'post-link');

export const recipeWithout = (recipe: Recipe, keys: readonly string[]): Recipe =>
  Object.fromEntries(Object.entries(recipe).filter(([key]) => !keys.includes(key)));

export const recipeWithOnly = (recipe: Recipe, keys: readonly string[]): Recipe =>
  Object.fromEntries(Object.entries(recipe).filter(([key, value]) => keys.includes(key) && isSet(value)));

/** Equal for two recipes with the same ingredients, whatever their cures and the order of their keys and lists. */
export function recipeKey(recipe: Recipe): string {
  const keys = ingredientsIn(recipe).flatMap(({ key, options }) => [
    key,
    ...options.flatMap((option) =>
      !option.listsCuredFunctions && isSet(recipe[option.key]) ? option.key : [],
    ),
  ]);
  return JSON.stringify(keys.map((key) => [key, [recipe[key]].flat().sort()]));
}

/** The words for one ingredient in a recipe's name. None if the recipe does not have it. */
export function wordsFor(recipe: Recipe, ingredient: ListedIngredient): string[] {
  const value = recipe[ingredient.key];
  let words = isSet(value) ? (ingredient.words?.(value) ?? [ingredient.title]) : [];
  for (const option of ingredient.options.filter(({ key }) => isSet(recipe[key])))
    words = words.map((each) => option.qualify?.(each, recipe[option.key]) ?? each);
  return words;
}

const IN_NAME_ORDER = INGREDIENTS.toSorted((a, b) => Number(a.scope === 'link') - Number(b.scope === 'link'));

export const recipeWords = (recipe: Recipe): string[] =>
  IN_NAME_ORDER.flatMap((ingredient) => wordsFor(recipe, ingredient));

/** For people to read. Code compares recipes by `recipeKey`. */
export const recipeName = (recipe: Recipe): string => ['PGO', ...recipeWords(recipe)].join(' + ');

/** What `recipe` has that `other` lacks, and the reverse, as in "with thin LTO, without focus". */
export function describeDifference(recipe: Recipe, other: Recipe): string {
  const [added, removed]: [string[], string[]] = [[], []];
  for (const ingredient of IN_NAME_ORDER) {
    const [own, others] = [wordsFor(recipe, ingredient), wordsFor(other, ingredient)];
    added.push(...own.filter((words) => !others.includes(words)));
    // A new value implies that the old one is gone.
    if (own.length === 0 || Array.isArray(recipe[ingredient.key]))
      removed.push(...others.filter((words) => !own.includes(words)));
  }
  return Object.entries({ with: added.join(' + '), without: removed.join(' or ') })
    .flatMap(([word, list]) => (list ? `${word} ${list}` : []))
    .join(', ');
}

export interface FunctionCure {
  against: KeyWithScope<'post-link'>;
  /** The symbols of the functions that do without that ingredient. */
  functions: string[];
}

const curedFunctionsKey = (against: string) =>
  ingredientNamed(against)?.options.find(({ listsCuredFunctions }) => listsCuredFunctions)?.key;

export const functionCuresIn = (recipe: Recipe): FunctionCure[] =>
  keysWithScope('post-link').flatMap((against) => {
    const key = curedFunctionsKey(against);
    return key && isSet(recipe[key]) ? { against, functions: recipe[key] as string[] } : [];
  });

export type AnyCure = Cure | FunctionCure;

export const curesIn = (recipe: Recipe): AnyCure[] => [...(recipe.cures ?? []), ...functionCuresIn(recipe)];

/** A cure that the recipe already has is not repeated. */
export function withCures(recipe: Recipe, added: readonly AnyCure[]): Recipe {
  let cured = recipe;
  for (const cure of added) {
    const [key, items] =
      'functions' in cure ? [curedFunctionsKey(cure.against), cure.functions] : (['cures', [cure]] as const);
    if (key === undefined) continue;
    const all = [...((cured[key] ?? []) as unknown[]), ...items];
    cured = { ...cured, [key]: [...new Map(all.map((each) => [JSON.stringify(each), each])).values()] };
  }
  return cured;
}

export const hasScope = <Scope extends IngredientScope>(
  name: string,
  scope: Scope,
): name is KeyWithScope<Scope> => ingredientNamed(name)?.scope === scope;
