// Which recipe to try next. It does no I/O, so it can be tested on simulated timings.
import { recipeName, type Recipe, type Switch } from '../../toolchains/recipe.js';
import type { Estimate } from '../../workloads/measure/statistics.js';

/** What can be done with one compiler. */
export interface Branch {
  /** Undefined for the build's own. */
  compiler?: string;
  /** The one of levels 2 and 3 that the build does not use. */
  level?: 2 | 3;
  lto: ('thin' | 'full')[];
  hasRust: boolean;
  switches: Switch[];
  /** Those of them that help most programs. */
  usualSwitches: Switch[];
  inContext: boolean;
}

export interface Menu {
  /** The build's own compiler comes first. */
  branches: Branch[];
  bolt: boolean;
  /** The config's own, which a shorter search must not lose. */
  saved?: Recipe;
}

export interface Trial {
  recipe: Recipe;
  /** Against the baseline. Undefined if it was dropped. */
  score?: Estimate;
}

export interface Standing {
  trials: readonly Trial[];
  /** The best recipe so far. */
  leader: Recipe | undefined;
  /** Whether the time that is left is enough for all of these. */
  fits(...recipes: Recipe[]): boolean;
}

/** A branch that trails the leader by more than this is unlikely to catch up by small moves. */
const WITHIN_REACH = 0.04;
/** Context-sensitive profiles can make up this much. */
const WITHIN_LONG_REACH = 0.12;

/** Undefined once there is nothing left to try, or no time for it. */
export function nextRecipe(menu: Menu, standing: Standing): Recipe | undefined {
  const tried = new Set(standing.trials.map(({ recipe }) => recipeName(recipe)));
  for (const recipe of proposals(menu, standing, tried))
    if (!tried.has(recipeName(recipe)) && standing.fits(recipe)) return recipe;
  return undefined;
}

/** Most promising first. Each move builds on what has won. */
function* proposals(menu: Menu, standing: Standing, tried: ReadonlySet<string>): Generator<Recipe> {
  const { trials, leader } = standing;
  const scored = trials
    .flatMap(({ recipe, score }) => (score ? { recipe, mean: score.mean } : []))
    .sort((a, b) => b.mean - a.mean);
  const meanOf = ({ compiler }: Branch) =>
    scored.find(({ recipe }) => recipe.compiler === compiler)?.mean ?? -1;
  const ranked = menu.branches.toSorted((a, b) => meanOf(b) - meanOf(a));
  /** Without BOLT, which would hide small differences in layout and double a trial's cost. */
  const bestOf = (branch: Branch, reach: number): Recipe | undefined => {
    if (meanOf(branch) < (scored[0]?.mean ?? 0) - reach) return undefined;
    const own = [...(leader ? [leader] : []), ...scored.map(({ recipe }) => recipe)];
    return own.find(({ compiler, bolt }) => compiler === branch.compiler && !bolt);
  };
  /** A move is taken once on a branch, even if its best changes. Plain PGO is too far from that best to tell. */
  const isNew = (branch: Branch, move: Move) =>
    !trials.some(({ recipe }) => {
      const ends = new Set([recipe, move(recipe)].map(recipeName));
      const wasTaken = ends.size === 2 && [...ends].every((name) => tried.has(name));
      return wasTaken && recipe.compiler === branch.compiler && !ends.has(recipeName({}));
    });

  yield {};
  if (menu.saved) yield menu.saved;
  for (const branch of menu.branches) yield everythingAtOnce(branch);
  // If the bold recipe did not build, a plain one may.
  for (const branch of menu.branches) if (meanOf(branch) === -1) yield { compiler: branch.compiler };
  for (const branch of ranked) {
    const best = bestOf(branch, WITHIN_LONG_REACH);
    if (best && branch.inContext && isNew(branch, inContext)) yield inContext(best);
  }
  for (const branch of ranked) {
    const best = bestOf(branch, WITHIN_REACH);
    if (!best || !isNew(branch, withBolt)) continue;
    // BOLT comes last, but gains more than most moves, so they leave time for it.
    const last = menu.bolt && standing.fits(withBolt(best)) ? [withBolt(best)] : [];
    for (const move of movesOf(branch, best))
      if (isNew(branch, move) && standing.fits(move(best), ...last)) yield move(best);
    yield* last;
  }
}

function everythingAtOnce({ compiler, level, lto, hasRust, usualSwitches }: Branch): Recipe {
  return {
    compiler,
    level: level === 3 ? 3 : undefined,
    lto: lto[0],
    ...(hasRust && { rust_lto: 'full', codegen_units: 1 }),
    ...(usualSwitches.length > 0 && { switches: usualSwitches }),
  };
}

type Move = (recipe: Recipe) => Recipe;

const inContext: Move = (recipe) => ({ ...recipe, context_sensitive: true });
const withBolt: Move = (recipe) => ({ ...recipe, bolt: true });

const toggling =
  (name: Switch): Move =>
  (recipe) => {
    const { switches: before = [] } = recipe;
    const switches = before.includes(name) ? before.filter((each) => each !== name) : [...before, name];
    return { ...recipe, switches: switches.length > 0 ? switches : undefined };
  };

/** One change at a time. Those that only take out what the bold start may have added for nothing come last. */
function movesOf({ level, lto, hasRust, switches }: Branch, best: Recipe): Move[] {
  const setting =
    <Key extends keyof Recipe>(key: Key, value: Recipe[Key]): Move =>
    (recipe) => ({ ...recipe, [key]: recipe[key] === value ? undefined : value });
  const isOn = (name: Switch) => best.switches?.includes(name);
  return [
    ...switches.filter((name) => !isOn(name)).map(toggling),
    ...(level ? [setting('level', level)] : []),
    ...lto.toReversed().map((kind) => setting('lto', kind)),
    ...(hasRust
      ? [setting('rust_lto', 'thin'), setting('codegen_units', 1), setting('rust_lto', 'full')]
      : []),
    ...switches.filter(isOn).map(toggling),
  ];
}
