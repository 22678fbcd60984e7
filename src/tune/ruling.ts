// Whether a challenger takes the lead, and when it has been measured enough to tell. No I/O.
import { sum } from '../base/collections.js';
import type { Switch } from '../ingredients/ingredient.js';
import { recipeWords, type Recipe } from '../ingredients/recipe.js';
import { halfWidth, pool, speedupOf, type Estimate } from '../workload/measure/statistics.js';

/** Smaller differences are not worth another ingredient. */
const WORTHWHILE = 0.005;
/** A workload that is surely slower than with plain PGO, and by more than this, vetoes a recipe. */
const REGRESSION = 0.02;
/** Sizes that differ by less count as equal. */
const NOTICEABLE_SIZE = 0.02;
/** What these guard against may show only on input that the search does not have. */
const PROTECTIVE: readonly Switch[] = ['warm', 'steady', 'unreached'];
const ROUNDS = { toLose: 4, toWin: 8 };

export const NO_DIFFERENCE: Estimate = { mean: 0, variance: 0, degrees: Number.MAX_SAFE_INTEGER };

/** One build against another, by the name of the workload. */
export type Gains = Record<string, Estimate>;

export interface Challenge {
  challenger: { recipe: Recipe; size: number };
  /** Its `gains` are over plain PGO. */
  leader: { recipe: Recipe; size: number; gains: Gains };
  /** What ties have already given up of the best speed, so that many of them do not add up to a loss. */
  conceded: number;
}

export type Ruling = { wins: true } | { wins: false; why: string };

/** The mean gain, less half of what a workload typically strays from it. So 4% on two beats 10% on one of them. */
export function meritOf(gains: Gains): number {
  const means = Object.values(gains).map(({ mean }) => mean);
  const average = (values: number[]) => sum(values, (value) => value) / (values.length || 1);
  const mean = average(means);
  return mean - average(means.map((each) => Math.abs(each - mean))) / 2;
}

/** Another training is more to live with than a switch, and another compiler more still. */
const complexityOf = (recipe: Recipe) =>
  recipeWords(recipe).length +
  (recipe.compiler ? 3 : 0) +
  (recipe.context_sensitive ? 1 : 0) +
  (recipe.bolt ? 1 : 0);

/** The smaller does, or else the simpler. */
function winsTies({ challenger, leader }: Challenge): boolean {
  const isLost = (name: Switch) =>
    leader.recipe.switches?.includes(name) && !challenger.recipe.switches?.includes(name);
  if (challenger.recipe.compiler === leader.recipe.compiler && PROTECTIVE.some(isLost)) return false;
  const growth = Math.log(challenger.size / leader.size);
  return Math.abs(growth) > NOTICEABLE_SIZE
    ? growth < 0
    : complexityOf(challenger.recipe) < complexityOf(leader.recipe);
}

/** What the challenger has to gain on the leader, as a log. */
const hurdleOf = (challenge: Challenge) =>
  winsTies(challenge) ? Math.min(0, challenge.conceded - WORTHWHILE) : WORTHWHILE;

/** `against` compares the challenger with the leader. */
export function rule(challenge: Challenge, against: Gains): Ruling {
  const gains = chainEach(challenge.leader.gains, against);
  const pooled = poolOf(against);
  const broad = { ...pooled, mean: meritOf(gains) - meritOf(challenge.leader.gains) };
  const isSlower = ({ mean }: Estimate, by: number) => mean < -by;
  if ([pooled, broad].every((each) => isSlower(each, WORTHWHILE) && speedupOf(each).verdict === 'slower'))
    return { wins: false, why: 'slower than the leader' };
  const victim = Object.entries(gains).find(
    ([, gain]) => isSlower(gain, REGRESSION) && speedupOf(gain).verdict === 'slower',
  );
  if (victim) {
    const [name, { mean }] = victim;
    return {
      wins: false,
      why: `slows \`${name}\` by ${(100 * (Math.exp(-mean) - 1)).toFixed(1)}% against plain PGO`,
    };
  }
  if (broad.mean >= hurdleOf(challenge) && (winsTies(challenge) || speedupOf(broad).verdict === 'faster'))
    return { wins: true };
  if (pooled.mean > WORTHWHILE && speedupOf(pooled).verdict === 'faster')
    return { wins: false, why: 'its gain is too narrow' };
  return {
    wins: false,
    why: winsTies(challenge) ? 'not as fast as the leader' : 'not surely faster than the leader',
  };
}

/** A clear case needs no narrow interval. Past the usual time, only a challenger that is ahead gets more rounds. */
export function isSettled(challenge: Challenge, soFar: Estimate, isOvertime: boolean): boolean {
  const [rounds, lead] = [soFar.degrees + 1, soFar.mean - hurdleOf(challenge)];
  if (rounds < ROUNDS.toLose) return isOvertime && lead < 0 && rounds > 2;
  if (lead < 0) return isOvertime || -lead > halfWidth(soFar);
  return (isOvertime || rounds >= ROUNDS.toWin) && lead > halfWidth(soFar);
}

export const poolOf = (gains: Gains): Estimate =>
  Object.keys(gains).length === 0 ? NO_DIFFERENCE : pool(Object.values(gains));

/** The challenger against an earlier build, by way of the leader. */
export const chain = (leader: Estimate, against: Estimate): Estimate => ({
  mean: leader.mean + against.mean,
  variance: leader.variance + against.variance,
  degrees: Math.min(leader.degrees, against.degrees),
});

export const chainEach = (leader: Gains, against: Gains): Gains =>
  Object.fromEntries(
    Object.keys({ ...leader, ...against }).map((name) => [
      name,
      chain(leader[name] ?? NO_DIFFERENCE, against[name] ?? NO_DIFFERENCE),
    ]),
  );
