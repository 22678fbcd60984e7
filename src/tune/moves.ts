// The single changes that a search makes to its best recipe, from what the table of ingredients offers. No I/O.
import { switchesWith, type Offer, type ProjectFacts, type Switch } from '../ingredients/ingredient.js';
import { INGREDIENTS, keysWhere, type ListedIngredient, type Recipe } from '../ingredients/recipe.js';
import type { IngredientKey } from '../ingredients/table.js';

export type Offers = { [Key in IngredientKey]?: Offer<NonNullable<Recipe[Key]>> };

/** What can be tried with one compiler. */
export interface Branch {
  /** Undefined for the build's own. */
  compiler?: string;
  /** A newer version of the same family has a branch too. */
  isOutdated?: boolean;
  offers: Offers;
  /** When a switch for the hottest file alone differs from one for all files. */
  confinesSwitches?: 'always' | 'without-lto';
}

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

export interface Move {
  /** Applied twice, a move undoes itself. */
  apply(recipe: Recipe): Recipe;
  /** The part of a recipe that it changes. On two recipes with the same state, it makes the same change. */
  stateIn(recipe: Recipe): unknown;
}

const setting = (key: IngredientKey, value: unknown): Move => ({
  apply: (recipe) => ({ ...recipe, [key]: recipe[key] === value ? undefined : value }),
  stateIn: (recipe) => recipe[key],
});

/** Turns a switch on, for every file or for the hottest alone, or off if it is already on in that way. */
function toggling(name: Switch, isConfined = false): Move {
  const stateIn = ({ switches, hottest_only }: Recipe) =>
    switches?.includes(name) ? (hottest_only?.includes(name) ? 'confined' : 'on') : 'off';
  const listed = (names: Switch[] | undefined, has: boolean) => {
    const all = [...(names ?? []).filter((each) => each !== name), ...(has ? [name] : [])];
    return all.length > 0 ? all : undefined;
  };
  return {
    stateIn,
    apply(recipe) {
      const isOn = stateIn(recipe) !== (isConfined ? 'confined' : 'on');
      return {
        ...recipe,
        switches: listed(recipe.switches, isOn),
        hottest_only: listed(recipe.hottest_only, isOn && isConfined),
      };
    },
  };
}

type Timing = NonNullable<ListedIngredient['tried']> | 'first' | 'move';

export const keysTried = (timing: Timing): IngredientKey[] =>
  keysWhere(({ tried, allow }) => (tried ?? (allow ? 'first' : 'move')) === timing);

/** One move for each value that is offered for these ingredients. */
export const settingsOf = ({ offers }: Branch, keys: readonly IngredientKey[]): Move[] =>
  keys.flatMap((key) => offers[key]?.values.map((value) => setting(key, value)) ?? []);

/** Everything that usually helps, at once. */
export const boldRecipe = ({ compiler, offers }: Branch): Recipe => ({
  compiler,
  ...Object.fromEntries(Object.entries(offers).flatMap(([key, { bold }]) => (bold ? [[key, bold]] : []))),
});

/** The moves that add something come first. Those that take out what the bold recipe added for nothing come last. */
export function smallMoves(branch: Branch, best: Recipe): Move[] {
  const { offers, confinesSwitches } = branch;
  const switches = offers.switches?.values.flat() ?? [];
  const isOn = (name: Switch) => best.switches?.includes(name);
  const canConfine =
    (best.lto ?? best.rust_lto) ? confinesSwitches === 'always' : confinesSwitches !== undefined;
  const confinable = switchesWith('suitsOneFile').filter((name) => canConfine && switches.includes(name));
  return [
    ...switches.filter((name) => !isOn(name)).map((name) => toggling(name)),
    ...confinable.map((name) => toggling(name, true)),
    // An ingredient's first value is that of the bold recipe, so its move is the one that removes the ingredient.
    ...keysTried('move').flatMap((key) => (key === 'switches' ? [] : settingsOf(branch, [key]).toReversed())),
    ...switches
      .filter(isOn)
      .toReversed()
      .map((name) => toggling(name, best.hottest_only?.includes(name))),
    ...keysTried('alongside').flatMap((key) => (best[key] ? setting(key, best[key]) : [])),
  ];
}
