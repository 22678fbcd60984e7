// Whether a challenger takes the lead, and when it has been measured enough to tell. No I/O.
import { ingredientsOf, type Recipe } from '../../toolchains/recipe.js';
import { halfWidth, speedupOf, type Estimate } from '../../workloads/measure/statistics.js';

/** Smaller differences are not worth another ingredient. */
const WORTHWHILE = 0.005;
/** A workload that is surely slower, and by more than this, vetoes a recipe. */
const REGRESSION = 0.02;
const ROUNDS = { toLose: 4, toWin: 8 };

export interface Challenge {
  challenger: Recipe;
  leader: Recipe;
  /** What simpler recipes have already given up of the best speed, so that many ties do not add up to a loss. */
  conceded: number;
}

export type Ruling = { wins: true } | { wins: false; why: string };

/** Another training is more to live with than a switch, and another compiler more still. */
const complexityOf = (recipe: Recipe) =>
  ingredientsOf(recipe).length +
  (recipe.compiler ? 3 : 0) +
  (recipe.context_sensitive ? 1 : 0) +
  (recipe.bolt ? 1 : 0);

const isSimpler = ({ challenger, leader }: Challenge) => complexityOf(challenger) < complexityOf(leader);

/** What the challenger has to gain on the leader, as a log. */
const hurdleOf = (challenge: Challenge) =>
  isSimpler(challenge) ? Math.min(0, challenge.conceded - WORTHWHILE) : WORTHWHILE;

/** `overall` and `workloads` compare the challenger with the leader. */
export function rule(
  challenge: Challenge,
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
  if (overall.mean >= hurdleOf(challenge) && (isSimpler(challenge) || verdict === 'faster'))
    return { wins: true };
  return {
    wins: false,
    why: isSimpler(challenge)
      ? 'probably slower than the leader'
      : 'no faster than the leader, and no simpler',
  };
}

/** A clear case needs no narrow interval. Past the usual time, only a challenger that is ahead gets more rounds. */
export function isSettled(challenge: Challenge, soFar: Estimate, isOvertime: boolean): boolean {
  const [rounds, lead] = [soFar.degrees + 1, soFar.mean - hurdleOf(challenge)];
  if (rounds < ROUNDS.toLose) return isOvertime && lead < 0 && rounds > 2;
  if (lead < 0) return isOvertime || -lead > halfWidth(soFar);
  return (isOvertime || rounds >= ROUNDS.toWin) && lead > halfWidth(soFar);
}

/** The challenger against the baseline, by way of the leader. */
export const chain = (leader: Estimate, against: Estimate): Estimate => ({
  mean: leader.mean + against.mean,
  variance: leader.variance + against.variance,
  degrees: Math.min(leader.degrees, against.degrees),
});
