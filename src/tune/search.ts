// Which recipe to try next, and which to keep. It does no I/O, so it can be tested on simulated timings.
import { ingredientsOf, recipeName, type Recipe, type Switch } from '../config/recipe.js';
import { halfWidth, speedupOf, type Estimate } from '../measure/statistics.js';

/** What can be done with one compiler. */
export interface Branch {
  /** Undefined for the build's own. */
  compiler?: string;
  /** The one of levels 2 and 3 that the build does not use. */
  level?: 2 | 3;
  lto: ('thin' | 'full')[];
  hasRust: boolean;
  switches: Switch[];
  contextSensitive: boolean;
}

export interface Menu {
  /** The build's own compiler comes first. */
  branches: Branch[];
  bolt: boolean;
}

export interface Trial {
  recipe: Recipe;
  /** Against the baseline. Undefined if it was dropped. */
  score?: Estimate;
}

/** A branch that trails the leader by more than this is unlikely to catch up by small steps. */
const WITHIN_REACH = 0.05;
/** Context-sensitive profiles and BOLT can each make up this much. */
const WITHIN_LONG_REACH = 0.15;

/** Undefined once there is nothing left to try. `leader` is the best recipe so far. */
export function nextRecipe(
  menu: Menu,
  trials: readonly Trial[],
  leader: Recipe | undefined,
): Recipe | undefined {
  const tried = new Set(trials.map(({ recipe }) => recipeName(recipe)));
  for (const recipe of proposals(menu, trials, leader)) if (!tried.has(recipeName(recipe))) return recipe;
  return undefined;
}

/** Most promising first. Each step builds on what has won. */
function* proposals(menu: Menu, trials: readonly Trial[], leader: Recipe | undefined): Generator<Recipe> {
  const scored = trials.flatMap(({ recipe, score }) => (score ? { recipe, mean: score.mean } : []));
  const top = Math.max(...scored.map(({ mean }) => mean));
  /** BOLT hides small differences in layout, and doubles a trial's cost, so it is added to a branch's best last. */
  const bestOf = ({ compiler }: Branch, reach: number): Recipe | undefined => {
    const own = scored.filter(({ recipe }) => recipe.compiler === compiler).sort((a, b) => b.mean - a.mean);
    if (!own[0] || own[0].mean < top - reach) return undefined;
    return leader && leader.compiler === compiler && !leader.bolt
      ? leader
      : own.find(({ recipe }) => !recipe.bolt)?.recipe;
  };
  const meanOf = ({ compiler }: Branch) =>
    Math.max(-1, ...scored.flatMap(({ recipe, mean }) => (recipe.compiler === compiler ? mean : [])));
  const ranked = menu.branches.toSorted((a, b) => meanOf(b) - meanOf(a));
  /** A step is taken once on a branch, even if the branch's best changes afterwards. */
  const isNew = (branch: Branch, has: (recipe: Recipe) => boolean | undefined) =>
    !trials.some(({ recipe }) => recipe.compiler === branch.compiler && has(recipe));

  yield {};
  for (const branch of menu.branches) yield everythingAtOnce(branch);
  // If the bold recipe did not build, a plain one may.
  for (const branch of menu.branches) if (meanOf(branch) === -1) yield { compiler: branch.compiler };
  for (const branch of ranked) {
    const best = bestOf(branch, WITHIN_LONG_REACH);
    if (best && branch.contextSensitive && isNew(branch, (recipe) => recipe.context_sensitive))
      yield { ...best, context_sensitive: true };
  }
  for (const branch of ranked) {
    const best = bestOf(branch, WITHIN_REACH);
    if (!best) continue;
    if (menu.bolt && isNew(branch, (recipe) => recipe.bolt)) yield { ...best, bolt: true };
    for (const name of branch.switches) {
      if (isNew(branch, (recipe) => recipe.switches?.includes(name)))
        yield { ...best, switches: [...(best.switches ?? []), name] };
    }
    yield* variations(best, branch).filter((recipe) =>
      isNew(branch, (other) => sameBuildSettings(recipe, other)),
    );
    if (menu.bolt) yield { ...best, bolt: true };
  }
}

function everythingAtOnce({ compiler, level, lto, hasRust }: Branch): Recipe {
  return {
    compiler,
    level: level === 3 ? 3 : undefined,
    lto: lto[0],
    ...(hasRust && { rust_lto: 'full', codegen_units: 1 }),
  };
}

/** One setting changed at a time, which also takes out what the bold start added for nothing. */
function variations(recipe: Recipe, { level, lto, hasRust }: Branch): Recipe[] {
  return [
    ...(level ? [{ ...recipe, level: recipe.level ? undefined : level }] : []),
    ...(lto.length > 0 ? [...lto, undefined] : []).map((kind) => ({ ...recipe, lto: kind })),
    ...(hasRust
      ? [
          { ...recipe, rust_lto: 'thin' as const },
          { ...recipe, codegen_units: recipe.codegen_units ? undefined : 1 },
        ]
      : []),
  ];
}

/** What a first profile depends on. Recipes that agree on it can share one. */
export const buildSettings = ({ compiler, level, lto, rust_lto, codegen_units }: Recipe): Recipe => ({
  compiler,
  level,
  lto,
  rust_lto,
  codegen_units,
});

const sameBuildSettings = (a: Recipe, b: Recipe) =>
  recipeName(buildSettings(a)) === recipeName(buildSettings(b));

/** Smaller differences are not worth another ingredient. */
const WORTHWHILE = 0.005;
/** A workload that is surely slower, and by more than this, vetoes a recipe. */
const REGRESSION = 0.02;

export type Ruling = { wins: true } | { wins: false; why: string };

/** `overall` and `workloads` compare the challenger with the leader. */
export function rule(
  challenger: Recipe,
  leader: Recipe,
  overall: Estimate,
  workloads: readonly { name: string; estimate: Estimate }[],
): Ruling {
  const { verdict } = speedupOf(overall);
  if (verdict === 'slower' && overall.mean < -WORTHWHILE)
    return { wins: false, why: 'slower than the leader' };
  const victim = workloads.find(
    ({ estimate }) => estimate.mean < -REGRESSION && speedupOf(estimate).verdict === 'slower',
  );
  if (victim)
    return {
      wins: false,
      why: `slows \`${victim.name}\` by ${(100 * (Math.exp(-victim.estimate.mean) - 1)).toFixed(1)}%`,
    };
  const isSimpler = ingredientsOf(challenger).length < ingredientsOf(leader).length;
  if (isSimpler ? overall.mean > -WORTHWHILE : verdict === 'faster' && overall.mean > WORTHWHILE)
    return { wins: true };
  return {
    wins: false,
    why: isSimpler ? 'probably slower than the leader' : 'no faster than the leader, and no simpler',
  };
}

/** A clear loser needs no narrow interval. */
export const isClearlyBehind = (against: Estimate): boolean =>
  against.degrees >= 3 && against.mean + halfWidth(against) < -WORTHWHILE;

/** The challenger against the baseline, by way of the leader. */
export const chain = (leader: Estimate, against: Estimate): Estimate => ({
  mean: leader.mean + against.mean,
  variance: leader.variance + against.variance,
  degrees: Math.min(leader.degrees, against.degrees),
});
