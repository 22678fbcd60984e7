// Decides whether a recipe in a race takes the lead, and which recipes need more rounds. All gains are logs of speed-ups.
// No I/O.
import { sum, unique } from '../base/collections.js';
import { ingredientsIn, wordsFor, type Recipe } from '../ingredients/recipe.js';
import {
  halfWidth,
  pool,
  speedupOf,
  type Estimate,
  type GainBetween,
} from '../workload/measure/statistics.js';

/** Smaller differences are not worth another ingredient. */
const WORTHWHILE = 0.005;
/** A challenger that is behind gets no more rounds once it cannot gain more than this. */
const NEGLIGIBLE = 0.01;
/** A recipe cannot win if any workload is significantly slower than with plain PGO, and by more than this. */
const REGRESSION = 0.02;
/** Sizes that differ by less count as equal. */
const NOTICEABLE_SIZE = 0.02;
const ROUNDS = { toLose: 4, toWin: 8 };

const NO_DIFFERENCE: Estimate = { mean: 0, variance: 0, degrees: Number.MAX_SAFE_INTEGER };

/** One build against another, by the name of the workload. */
export type Gains = Record<string, Estimate>;

export interface Entrant {
  recipe: Recipe;
  size: number;
}

export interface Challenge {
  challenger: Entrant;
  leader: Entrant;
  /** How much of the best speed has already been given up in ties, so that many ties do not add up to a loss. */
  conceded: number;
}

/** `lead` is the challenger's merit less the leader's. `loss` says why it does not take the lead. */
export interface Ruling {
  lead: number;
  loss?: string;
}

/** The mean gain, less half of its mean absolute deviation. So 4% on two workloads beats 10% on only one of them. */
function meritOf(gains: Gains): number {
  const means = Object.values(gains).map(({ mean }) => mean);
  const average = (values: number[]) => sum(values, (value) => value) / (values.length || 1);
  const mean = average(means);
  return mean - average(means.map((each) => Math.abs(each - mean))) / 2;
}

const complexityOf = (recipe: Recipe) =>
  sum(ingredientsIn(recipe), (each) => wordsFor(recipe, each).length + (each.extraComplexity ?? 0));

/** A tie goes to the smaller build, or else to the simpler recipe. */
function winsTies({ challenger, leader }: Challenge): boolean {
  const growth = Math.log(challenger.size / leader.size);
  return Math.abs(growth) > NOTICEABLE_SIZE
    ? growth < 0
    : complexityOf(challenger.recipe) < complexityOf(leader.recipe);
}

/** What the challenger has to gain on the leader. */
const requiredGain = (challenge: Challenge) =>
  winsTies(challenge) ? Math.min(0, challenge.conceded - WORTHWHILE) : WORTHWHILE;

/** Takes the challenger's gains over the leader, and over plain PGO or what stands in for that. */
export function rule(challenge: Challenge, overLeader: Gains, overPlain: Gains, plain = 'plain PGO'): Ruling {
  const lead = meritOf(overPlain) - meritOf(difference(overPlain, overLeader));
  const pooled = poolOf(overLeader);
  const broad = { ...pooled, mean: lead };
  const isSlower = (gain: Estimate, by: number) => gain.mean < -by && speedupOf(gain).verdict === 'slower';
  if ([pooled, broad].every((each) => isSlower(each, WORTHWHILE)))
    return { lead, loss: 'slower than the leader' };
  const slowed = Object.entries(overPlain).find(([, gain]) => isSlower(gain, REGRESSION));
  if (slowed) {
    const [name, { mean }] = slowed;
    return {
      lead,
      loss: `slows \`${name}\` by ${(100 * (Math.exp(-mean) - 1)).toFixed(1)}% against ${plain}`,
    };
  }
  if (lead >= requiredGain(challenge) && (winsTies(challenge) || speedupOf(broad).verdict === 'faster'))
    return { lead };
  if (pooled.mean > WORTHWHILE && speedupOf(pooled).verdict === 'faster')
    return { lead, loss: 'faster on average, but only on some workloads' };
  return {
    lead,
    loss: winsTies(challenge) ? 'not as fast as the leader' : 'not significantly faster than the leader',
  };
}

/** A clear case needs no narrow interval. Past the usual time, only a challenger that is ahead gets more rounds. */
export function isSettled(challenge: Challenge, soFar: Estimate, isOvertime: boolean): boolean {
  const [rounds, lead] = [soFar.degrees + 1, soFar.mean - requiredGain(challenge)];
  if (rounds < ROUNDS.toLose) return isOvertime && lead < 0 && rounds > 2;
  if (lead < 0) return isOvertime || lead + halfWidth(soFar) < NEGLIGIBLE;
  return (isOvertime || rounds >= ROUNDS.toWin) && lead > halfWidth(soFar);
}

/**
 * The builds that need another round, by their numbers: 0 is the baseline, 1 the leader, and the rest are challengers.
 * The fastest so far has to settle its case against the leader, and every other challenger against the fastest. A preview
 * cannot win, so it has no case to settle, and gets only the rounds for a rough figure.
 */
export function stillRacing(
  entrants: readonly (Entrant & { isPreview?: boolean })[],
  conceded: number,
  gain: GainBetween,
  isOvertime: boolean,
): number[] {
  const numbered = entrants.map((entrant, at) => ({
    ...entrant,
    number: at + 1,
    ahead: gain(1, at + 1).mean,
  }));
  const [leader, ...challengers] = numbered;
  const [fastest] = numbered.filter(({ isPreview }) => !isPreview).sort((a, b) => b.ahead - a.ahead);
  if (!leader || !fastest) return [];
  const open = challengers.filter((challenger) => {
    if (challenger.isPreview) return !isOvertime && gain(1, challenger.number).degrees + 1 < ROUNDS.toWin;
    const rival = challenger === fastest ? leader : fastest;
    return !isSettled(
      { challenger, leader: rival, conceded },
      gain(rival.number, challenger.number),
      isOvertime,
    );
  });
  return open.length === 0 ? [] : unique([0, ...[leader, fastest, ...open].map(({ number }) => number)]);
}

export const poolOf = (gains: Gains): Estimate =>
  Object.keys(gains).length === 0 ? NO_DIFFERENCE : pool(Object.values(gains));

/** One build against another, from separate comparisons of each with a third. */
export const difference = (first: Gains, second: Gains): Gains =>
  Object.fromEntries(
    Object.entries(first).map(([name, { mean, variance, degrees }]) => {
      const other = second[name] ?? NO_DIFFERENCE;
      return [
        name,
        {
          mean: mean - other.mean,
          variance: variance + other.variance,
          degrees: Math.min(degrees, other.degrees),
        },
      ];
    }),
  );
