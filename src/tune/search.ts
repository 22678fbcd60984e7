// Which recipes to try next. It does no I/O, so it can be tested on simulated timings.
import {
  ALLOWANCES,
  recipeName,
  recipeWithout,
  type Allowance,
  type Recipe,
  type Switch,
} from '../toolchains/recipe.js';
import type { Extra } from './extras.js';
import { changeOf, movesOf, setting, type Move } from './moves.js';

/** What can be done with one compiler. */
export interface Branch {
  /** Undefined for the build's own. */
  compiler?: string;
  /** A newer version of its family is on the menu too. */
  isOutdated?: boolean;
  /** The one of levels 2 and 3 that the build does not use. */
  level?: 2 | 3;
  lto: ('thin' | 'full')[];
  hasRust: boolean;
  switches: Switch[];
  /** Those of them that help most programs. */
  usualSwitches: Switch[];
  keepsSwitchesUnderLto?: boolean;
  inContext: boolean;
}

/** What the config asks for. */
export interface Wishes {
  allowed: readonly Allowance[];
  /** Its own recipe, which a shorter search must not lose. */
  saved?: Recipe;
}

export interface Menu extends Wishes {
  /** The build's own compiler comes first. */
  branches: Branch[];
  bolt: boolean;
  /** How many of the sources are hot, and how many are not. */
  sources: { hot: number; other: number };
  extras: Extra[];
}

export interface Trial {
  recipe: Recipe;
  /** Its gain over plain PGO, as a log. Undefined if it was dropped, or is not allowed. */
  merit?: number;
}

export interface Standing {
  trials: readonly Trial[];
  /** The best recipe so far. */
  leader: Recipe;
  /** Whether the time that is left is enough for all of these. */
  fits(...recipes: Recipe[]): boolean;
}

/** A branch that trails the leader by more than this is unlikely to catch up by small moves. */
const WITHIN_REACH = 0.04;
/** Context-sensitive profiles can make up this much. */
const WITHIN_LONG_REACH = 0.12;
/** A move that gained this much on one recipe is tried again on a better one. */
const WORTH_REPEATING = 0.01;

/** The config's recipe allows only the very values that it has: one level of processor is no consent to a higher one. */
export const isAllowed = (recipe: Recipe, { allowed, saved }: Wishes): boolean =>
  ALLOWANCES.every((key) => !recipe[key] || allowed.includes(key) || recipe[key] === saved?.[key]);

/** Up to `most` recipes, none of which waits for another's result. None once nothing is left to try, or no time for it. */
export function nextRecipes(menu: Menu, standing: Standing, most: number): Recipe[] {
  const tried = new Set(standing.trials.map(({ recipe }) => recipeName(recipe)));
  const chosen = new Map<string, Recipe>();
  for (const group of proposals(menu, standing)) {
    if (chosen.size >= (group === RESULTS_NEEDED ? 1 : most)) break;
    for (const recipe of group === RESULTS_NEEDED ? [] : group)
      if (!tried.has(recipeName(recipe)) && standing.fits(recipe)) chosen.set(recipeName(recipe), recipe);
  }
  return [...chosen.values()].slice(0, most);
}

/** What follows this is pointless to build beside what came before it. */
const RESULTS_NEEDED = 'results needed';

/** Most promising first. Each group builds on what has won, and fills the cores that earlier ones leave idle. */
function* proposals(menu: Menu, standing: Standing): Generator<Recipe[] | typeof RESULTS_NEEDED> {
  const { trials, leader } = standing;
  const merits = new Map(trials.map(({ recipe, merit }) => [recipeName(recipe), merit]));
  const scored = trials
    .flatMap(({ recipe, merit }) => (merit === undefined ? [] : { recipe, merit }))
    .sort((a, b) => b.merit - a.merit);
  const meritOf = ({ compiler }: Branch) =>
    scored.find(({ recipe }) => recipe.compiler === compiler)?.merit ?? -Infinity;
  /** Without BOLT, which would hide small differences in layout and double a trial's cost. */
  const bestOf = (branch: Branch, reach: number): Recipe[] => {
    if (meritOf(branch) < (scored[0]?.merit ?? 0) - reach) return [];
    const own = [leader, ...scored.map(({ recipe }) => recipe)];
    return own.filter(({ compiler, bolt }) => compiler === branch.compiler && !bolt).slice(0, 1);
  };
  /** What the same change made of earlier recipes. Plain PGO is too far from any best to tell. */
  const effectsOf = (best: Recipe, move: Move) =>
    scored.flatMap(({ recipe, merit }) => {
      const [from, to] = [recipeName(recipe), recipeName(move(recipe))];
      const isLike = recipe.compiler === best.compiler && changeOf(recipe, move) === changeOf(best, move);
      return isLike && merits.has(to) && ![from, to].includes(recipeName({}))
        ? (merits.get(to) ?? -Infinity) - merit
        : [];
    });
  const stepFrom = (best: Recipe, move: Move) =>
    effectsOf(best, move).every((effect) => effect > WORTH_REPEATING) ? [move(best)] : [];

  yield menu.saved ? [menu.saved] : [];
  yield RESULTS_NEEDED;

  // These only link again. An allocator is measured even where it is not allowed, to say what it would gain.
  const extras = menu.extras.filter(({ key, change }) => isAllowed(change, menu) || key === 'allocator');
  const isUntried = ({ key, change }: Extra) => !trials.some(({ recipe }) => recipe[key] === change[key]);
  for (const key of ALLOWANCES) {
    yield extras.flatMap((extra) =>
      extra.key === key && isUntried(extra) ? { ...leader, ...extra.change } : [],
    );
    if (menu.allowed.includes(key)) yield RESULTS_NEEDED;
  }

  const won = Object.fromEntries(ALLOWANCES.flatMap((key) => (leader[key] ? [[key, leader[key]]] : [])));
  const hasStarted = (branch: Branch) => trials.some(({ recipe }) => isBold(recipe, branch, menu));
  const starts = (isOutdated: boolean) =>
    menu.branches.flatMap((branch) =>
      Boolean(branch.isOutdated) !== isOutdated || hasStarted(branch)
        ? []
        : { ...boldRecipe(branch, menu), ...won },
    );
  yield starts(false);
  if (!menu.branches.some(hasStarted)) yield RESULTS_NEEDED;
  // If the bold recipe did not build, a plain one may.
  yield menu.branches.flatMap((branch) =>
    hasStarted(branch) && meritOf(branch) === -Infinity ? { compiler: branch.compiler, ...won } : [],
  );

  const ranked = menu.branches.toSorted((a, b) => meritOf(b) - meritOf(a));
  yield ranked.flatMap((branch) =>
    bestOf(branch, WITHIN_LONG_REACH).flatMap((best) =>
      branch.inContext && !best.context_sensitive ? stepFrom(best, setting('context_sensitive', true)) : [],
    ),
  );
  for (const branch of ranked) {
    const [best] = bestOf(branch, WITHIN_REACH);
    if (!best) continue;
    // BOLT comes last, but gains more than most moves, so they leave time for it.
    const last = menu.bolt
      ? stepFrom(best, setting('bolt', true)).filter((recipe) => standing.fits(recipe))
      : [];
    const isPlain = !(best.level ?? best.lto ?? best.switches);
    const start = isPlain && menu.sources.other > 0 ? { ...best, focus: true } : best;
    const moved = movesOf(branch, menu, start).flatMap((move) => stepFrom(start, move));
    yield moved.filter((recipe) => standing.fits(recipe, ...last));
    yield last;
  }
  yield RESULTS_NEEDED;
  yield leader.bolt ? [{ ...leader, bolt_compact: true }] : [];
  yield starts(true);
}

/** What usually helps, all at once. */
function boldRecipe({ compiler, level, lto, hasRust, usualSwitches }: Branch, { sources }: Menu): Recipe {
  return {
    compiler,
    level: level === 3 ? 3 : undefined,
    lto: lto[0],
    ...(hasRust && { rust_lto: 'full', codegen_units: 1 }),
    ...(usualSwitches.length > 0 && { switches: usualSwitches }),
    ...(sources.other > 0 && { focus: true }),
  };
}

const isBold = (recipe: Recipe, branch: Branch, menu: Menu) =>
  recipeName(recipeWithout(recipe, ALLOWANCES)) === recipeName(boldRecipe(branch, menu));
