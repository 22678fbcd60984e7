// The single changes that a search makes to its best recipe.
import type { Switch } from '../ingredients/ingredient.js';
import { recipeWords, type Recipe } from '../ingredients/recipe.js';
import type { Branch, Menu } from './search.js';

/** Made twice, a move undoes itself. */
export type Move = (recipe: Recipe) => Recipe;

export const setting =
  <Key extends keyof Recipe>(key: Key, value: Recipe[Key]): Move =>
  (recipe) => ({ ...recipe, [key]: recipe[key] === value ? undefined : value });

/** Turns a switch on, for every file or for the hottest alone, or off if it is already on in that way. */
const toggling =
  (name: Switch, isConfined = false): Move =>
  (recipe) => {
    const { switches = [], hottest_only: confined = [] } = recipe;
    const isOn = !(switches.includes(name) && confined.includes(name) === isConfined);
    const listed = (names: Switch[], has: boolean) => {
      const all = [...names.filter((each) => each !== name), ...(has ? [name] : [])];
      return all.length > 0 ? all : undefined;
    };
    return {
      ...recipe,
      switches: listed(switches, isOn),
      hottest_only: listed(confined, isOn && isConfined),
    };
  };

/** Equal for two recipes from which the move takes the same ingredients, and to which it adds the same. */
export function changeOf(recipe: Recipe, move: Move): string {
  const [before, after] = [recipeWords(recipe), recipeWords(move(recipe))];
  const only = (these: string[], others: string[]) => these.filter((each) => !others.includes(each));
  return JSON.stringify([only(before, after), only(after, before)]);
}

/** Those that only take out what the bold start may have added for nothing come last. */
export function movesOf(branch: Branch, { sources }: Menu, best: Recipe): Move[] {
  const { level, lto, hasRust, switches, keepsSwitchesUnderLto } = branch;
  const isOn = (name: Switch) => best.switches?.includes(name);
  const canConfine = sources.hot > 1 && (!(best.lto ?? best.rust_lto) || keepsSwitchesUnderLto);
  return [
    ...switches.filter((name) => !isOn(name)).map((name) => toggling(name)),
    // An interpreter's loop is in one file, and what suits it costs the others.
    ...(canConfine && switches.includes('dispatch') ? [toggling('dispatch', true)] : []),
    ...(level ? [setting('level', level)] : []),
    ...lto.toReversed().map((kind) => setting('lto', kind)),
    ...(hasRust
      ? [setting('rust_lto', 'thin'), setting('codegen_units', 1), setting('rust_lto', 'full')]
      : []),
    ...switches
      .filter(isOn)
      .toReversed()
      .map((name) => toggling(name, best.hottest_only?.includes(name))),
    ...(best.focus ? [setting('focus', true)] : []),
  ];
}
