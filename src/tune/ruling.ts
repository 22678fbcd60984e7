// Decides whether a recipe that was measured against the leader takes the lead, and when it has been measured enough.
// All gains are logs of speed-ups, so they add up along a chain of leaders. No I/O.
import { sum } from '../base/collections.js';
import { switchesWith, type Switch } from '../ingredients/ingredient.js';
import { ingredientsIn, wordsFor, type Recipe } from '../ingredients/recipe.js';
import { halfWidth, pool, speedupOf, type Estimate } from '../workload/measure/statistics.js';

/** Smaller differences are not worth another ingredient. */
const WORTHWHILE = 0.005;
/** A recipe cannot win if any workload is significantly slower than with plain PGO, and by more than this. */
const REGRESSION = 0.02;
/** Sizes that differ by less count as equal. */
const NOTICEABLE_SIZE = 0.02;
const ROUNDS = { toLose: 4, toWin: 8 };

const NO_DIFFERENCE: Estimate = { mean: 0, variance: 0, degrees: Number.MAX_SAFE_INTEGER };

/** One build against another, by the name of the workload. */
export type Gains = Record<string, Estimate>;

export interface Challenge {
  challenger: { recipe: Recipe; size: number };
  /** Its `gains` are over plain PGO. */
  leader: { recipe: Recipe; size: number; gains: Gains };
  /** How much of the best speed has already been given up in ties, so that many ties do not add up to a loss. */
  conceded: number;
}

export type Ruling = { wins: true } | { wins: false; why: string };

/** The mean gain, less half of its mean absolute deviation. So 4% on two workloads beats 10% on only one of them. */
export function meritOf(gains: Gains): number {
  const means = Object.values(gains).map(({ mean }) => mean);
  const average = (values: number[]) => sum(values, (value) => value) / (values.length || 1);
  const mean = average(means);
  return mean - average(means.map((each) => Math.abs(each - mean))) / 2;
}

const complexityOf = (recipe: Recipe) =>
  sum(ingredientsIn(recipe), (each) => wordsFor(recipe, each).length + (each.extraComplexity ?? 0));

/** A tie goes to the smaller build, or else to the simpler recipe. */
function winsTies({ challenger, leader }: Challenge): boolean {
  const isLost = (name: Switch) =>
    leader.recipe.switches?.includes(name) && !challenger.recipe.switches?.includes(name);
  if (challenger.recipe.compiler === leader.recipe.compiler && switchesWith('isProtective').some(isLost))
    return false;
  const growth = Math.log(challenger.size / leader.size);
  return Math.abs(growth) > NOTICEABLE_SIZE
    ? growth < 0
    : complexityOf(challenger.recipe) < complexityOf(leader.recipe);
}

/** What the challenger has to gain on the leader, as a log. */
const requiredGain = (challenge: Challenge) =>
  winsTies(challenge) ? Math.min(0, challenge.conceded - WORTHWHILE) : WORTHWHILE;

/** `against` compares the challenger with the leader. */
export function rule(challenge: Challenge, against: Gains): Ruling {
  const gains = chainEach(challenge.leader.gains, against);
  const pooled = poolOf(against);
  const broad = { ...pooled, mean: meritOf(gains) - meritOf(challenge.leader.gains) };
  const isSlower = ({ mean }: Estimate, by: number) => mean < -by;
  if ([pooled, broad].every((each) => isSlower(each, WORTHWHILE) && speedupOf(each).verdict === 'slower'))
    return { wins: false, why: 'slower than the leader' };
  const slowed = Object.entries(gains).find(
    ([, gain]) => isSlower(gain, REGRESSION) && speedupOf(gain).verdict === 'slower',
  );
  if (slowed) {
    const [name, { mean }] = slowed;
    return {
      wins: false,
      why: `slows \`${name}\` by ${(100 * (Math.exp(-mean) - 1)).toFixed(1)}% against plain PGO`,
    };
  }
  if (broad.mean >= requiredGain(challenge) && (winsTies(challenge) || speedupOf(broad).verdict === 'faster'))
    return { wins: true };
  if (pooled.mean > WORTHWHILE && speedupOf(pooled).verdict === 'faster')
    return { wins: false, why: 'faster on average, but only on some workloads' };
  return {
    wins: false,
    why: winsTies(challenge) ? 'not as fast as the leader' : 'not significantly faster than the leader',
  };
}

/** A clear case needs no narrow interval. Past the usual time, only a challenger that is ahead gets more rounds. */
export function isSettled(challenge: Challenge, soFar: Estimate, isOvertime: boolean): boolean {
  const [rounds, lead] = [soFar.degrees + 1, soFar.mean - requiredGain(challenge)];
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
