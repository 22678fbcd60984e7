// Builds the recipes that search.ts proposes, and measures each against the leader, until the recipes or the time run out.
//
// Once `open` has returned, there is always a verified leader, so an interruption still has a build to deliver. No build
// runs during a measurement. The candidate source does all the I/O, so this can be tested on simulated timings.
import { sum } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { failureKind } from '../recipe/failure-kinds.js';
import type { Context } from '../context/context.js';
import { firstErrorLine } from '../system/logs.js';
import { recipeName, type Recipe } from '../ingredients/recipe.js';
import {
  speedupOf,
  type Estimate,
  type Limits,
  type Pair,
  type Speedup,
} from '../workload/measure/statistics.js';
import { chain, chainEach, isSettled, meritOf, poolOf, rule, type Challenge, type Gains } from './ruling.js';
import { isAllowed, nextRecipes, type SearchSpace } from './search.js';

export interface RecipeResult {
  name: string;
  recipe: Recipe;
  outcome: 'won' | 'lost' | 'dropped';
  reason?: string;
  /** Over the baseline on the workloads that chose the winner, by way of the leader that it was measured against. */
  speedup?: Speedup;
  /** Of its artifacts, in bytes. */
  size?: number;
  /** The most that any of those workloads needed, in bytes. */
  peakMemory?: number;
  buildSeconds?: number;
}

/** A verified build of one recipe. */
export interface BuiltRecipe {
  /** Equal for two builds that differ at most in their debug info. */
  code: string;
  size: number;
  buildSeconds: number;
  /** It reused nothing from another build. */
  isClean: boolean;
  close(): void;
}

export interface CandidateSource<E extends BuiltRecipe> {
  /** How many builds would keep the cores busy. */
  width(): number;
  expectedSeconds(recipe: Recipe): number;
  /** The time to reserve for building the winner again from scratch. */
  cleanSeconds(): number;
  /** The time that the workloads need for one measurement, however short its limit is. */
  leastMeasuringSeconds(): number;
  /** Several calls may run at once. This and `makeClean` throw a `Failure` for a recipe that does not work. */
  make(recipe: Recipe, signal: AbortSignal): Promise<E>;
  /** `like` is an earlier build of the same recipe. */
  makeClean(recipe: Recipe, signal: AbortSignal, like?: E): Promise<E>;
  /** Against the leader, or the baseline if there is none yet. The limits are for all workloads together. */
  measure(candidate: E, leader: E | undefined, limits: Limits): Promise<RecipeComparison>;
}

export interface RecipeComparison {
  /** Of each workload that can be measured. */
  gains: Gains;
  peakMemory?: Pair;
}

/** All that a search knows of one recipe, and keeps for `--resume`. */
export interface RecipeRecord {
  row: RecipeResult;
  /** Over the baseline, and by workload over plain PGO. Absent for a recipe that cannot lead. */
  standing?: { score: Estimate; gains: Gains; hasLed: boolean };
  /** For a recipe that is not allowed: what it would gain on the leader of that time. */
  preview?: { over: string; speedup: Speedup; peakMemory?: Pair };
  /** The deadline or an interruption stopped it, so a resumed search tries it again. */
  isUnfinished?: boolean;
  /** This machine lacks what it needs. That says nothing against it, and may have changed when the search is resumed. */
  isUnavailable?: boolean;
}

/** The record of a recipe that was measured, and may lead. */
type RankedRecord = RecipeRecord & Required<Pick<RecipeRecord, 'standing'>>;

/** How much longer than usual a promising challenger may be measured. */
const OVERTIME = 3;

export class Tournament<E extends BuiltRecipe> {
  /** The best verified build so far. */
  leader: { candidate: E; record: RankedRecord } | undefined;
  readonly records: RecipeRecord[] = [];
  /** Set once it turns out that no workload can tell builds apart, which ends the search. */
  cannotMeasure = false;

  constructor(
    private readonly source: CandidateSource<E>,
    private readonly progress: Pick<Context, 'stage' | 'emit'> & {
      onRecord(all: readonly RecipeRecord[]): void;
    },
    private readonly limits: Limits,
  ) {}

  /** Builds plain PGO, or the last leader of an `earlier` search. If that fails, so does the command. */
  async open(earlier: readonly RecipeRecord[], interruption: AbortSignal): Promise<E> {
    this.records.push(...earlier);
    const last = this.formerLeaders().at(-1);
    const recipe = last?.row.recipe ?? {};
    return stoppable(interruption, async (signal) => {
      const candidate = await this.progress.stage(recipeName(recipe), () => this.source.make(recipe, signal));
      if (last) this.makeLeader(candidate, last);
      else this.add(await this.evaluate(recipe, candidate, true));
      return candidate;
    });
  }

  /** Returns whether every recipe was tried. It leaves time for `confirm` before the deadline. */
  async run(space: SearchSpace, deadline: number, interruption: AbortSignal): Promise<boolean> {
    const secondsLeft = () => (deadline - performance.now()) / 1000 - this.source.cleanSeconds();
    let leftOut = 0;
    const fits = (...recipes: Recipe[]) => {
      const measuring = Math.max(this.limits.seconds, this.source.leastMeasuringSeconds());
      const seconds = sum(recipes, (recipe) => this.source.expectedSeconds(recipe) + measuring);
      const isInTime = seconds <= secondsLeft();
      if (!isInTime) leftOut++;
      return isInTime;
    };
    while (!interruption.aborted && !this.cannotMeasure) {
      const trials = this.records.map(({ row, standing }) => ({
        recipe: row.recipe,
        merit: standing && meritOf(standing.gains),
      }));
      const leader = this.leader?.record.row.recipe ?? {};
      const recipes = nextRecipes(space, { trials, leader, fits }, this.source.width());
      if (recipes.length === 0) break;
      // Not AbortSignal.timeout, which Node 20 garbage-collects when only AbortSignal.any refers to it.
      const timeUp = new AbortController();
      const timer = setTimeout(() => timeUp.abort(), 1000 * secondsLeft());
      const stop = AbortSignal.any([interruption, timeUp.signal]);
      await this.tryBatch(recipes, space, stop, interruption).finally(() => clearTimeout(timer));
    }
    return leftOut === 0 && !interruption.aborted && !this.records.some(({ isUnfinished }) => isUnfinished);
  }

  /** Builds the winner again with nothing reused. If that fails, the leader before it wins. */
  async confirm(interruption: AbortSignal): Promise<void> {
    for (const record of this.formerLeaders().toReversed()) {
      const like = record === this.leader?.record ? this.leader.candidate : undefined;
      if (like?.isClean) return;
      const { name, recipe } = record.row;
      try {
        const candidate = await stoppable(interruption, (signal) =>
          this.progress.stage(`${name}, from a clean copy`, () =>
            this.source.makeClean(recipe, signal, like),
          ),
        );
        this.makeLeader(candidate, record);
        return;
      } catch (cause) {
        const { row, isUnfinished } = dropped(recipe, cause, interruption);
        // The search's own build of the winner is verified too.
        if (isUnfinished && like) return;
        if (isUnfinished ?? record === this.records[0]) throw cause;
        Object.assign(record, { row, standing: undefined });
        this.announce(record);
      }
    }
  }

  private formerLeaders(): RankedRecord[] {
    return this.records.filter((record): record is RankedRecord => record.standing?.hasLed ?? false);
  }

  /** Builds all of them before it measures any. A build that finished in time is measured even after the deadline. */
  private async tryBatch(
    recipes: Recipe[],
    space: SearchSpace,
    stop: AbortSignal,
    interruption: AbortSignal,
  ): Promise<void> {
    const entries = recipes.map((recipe) => ({ recipe, own: new AbortController() }));
    let made: PromiseSettledResult<E>[] = [];
    const makeAll = async () => {
      const builds = entries.map(({ recipe, own }) =>
        stoppable(stop, (signal) => this.source.make(recipe, signal), own),
      );
      made = await Promise.allSettled(builds);
      // The stage is shown as done only if something came of it.
      await Promise.any(builds);
    };
    await this.progress.stage(recipes.map(recipeName).join(', beside '), makeAll).catch((cause: unknown) => {
      if (made.length === 0) throw cause;
    });
    for (const [index, { recipe, own }] of entries.entries()) {
      const outcome = made[index] as PromiseSettledResult<E>;
      const record =
        outcome.status === 'rejected'
          ? dropped(recipe, outcome.reason, stop)
          : await stoppable(
              interruption,
              () => this.evaluate(recipe, outcome.value, isAllowed(recipe, space)),
              own,
            )
              .catch((cause: unknown) => dropped(recipe, cause, interruption))
              .finally(() => outcome.value === this.leader?.candidate || outcome.value.close());
      this.add(record);
    }
  }

  private async evaluate(recipe: Recipe, candidate: E, mayLead: boolean): Promise<RecipeRecord> {
    const { leader } = this;
    const { size, buildSeconds } = candidate;
    const name = recipeName(recipe);
    const challenge = this.challengeBy(recipe, size);
    const isSame = candidate.code === leader?.candidate.code;
    const { gains: against, peakMemory } = isSame
      ? { gains: {} }
      : await this.progress.stage(`measure ${name}`, () =>
          this.source.measure(candidate, leader?.candidate, this.limitsFor(challenge)),
        );
    this.cannotMeasure = !isSame && Object.keys(against).length === 0;
    const score = leader ? chain(leader.record.standing.score, poolOf(against)) : poolOf(against);
    const speedup = this.cannotMeasure ? undefined : speedupOf(score);
    const measured = { speedup, size, peakMemory: peakMemory?.candidate, buildSeconds };
    const lost = (reason?: string): RecipeResult => ({ name, recipe, outcome: 'lost', reason, ...measured });
    if (!mayLead) {
      const preview = {
        over: leader?.record.row.name ?? '',
        speedup: speedupOf(poolOf(against)),
        peakMemory,
      };
      return { row: lost('not in `allow`'), preview: isSame || this.cannotMeasure ? undefined : preview };
    }
    const ruling = challenge && rule(challenge, against);
    const wins = !ruling || (ruling.wins && !this.cannotMeasure);
    let reason = ruling?.wins === false ? ruling.why : undefined;
    if (isSame) reason = 'the same code as the leader';
    if (this.cannotMeasure) reason = 'nothing can be measured';
    const record = {
      row: lost(reason),
      standing: { score, gains: challenge ? chainEach(challenge.leader.gains, against) : {}, hasLed: wins },
    };
    if (wins) this.makeLeader(candidate, record);
    return record;
  }

  private challengeBy(recipe: Recipe, size: number): Challenge | undefined {
    if (!this.leader) return undefined;
    const { candidate, record } = this.leader;
    const { gains } = record.standing;
    const peak = Math.max(...this.formerLeaders().map(({ standing }) => meritOf(standing.gains)));
    return {
      challenger: { recipe, size },
      leader: { recipe: record.row.recipe, size: candidate.size, gains },
      conceded: peak - meritOf(gains),
    };
  }

  private limitsFor(challenge: Challenge | undefined): Limits {
    const { seconds, precision } = this.limits;
    return {
      seconds: challenge ? seconds * OVERTIME : seconds,
      precision,
      trial: {
        isSettled: (soFar, spent) =>
          challenge !== undefined && isSettled(challenge, soFar, spent > 1 / OVERTIME),
      },
    };
  }

  private makeLeader(candidate: E, record: RankedRecord): void {
    const { leader } = this;
    if (leader?.record.row.outcome === 'won')
      Object.assign(leader.record.row, { outcome: 'lost', reason: 'led until a better recipe was found' });
    leader?.candidate.close();
    Object.assign(record.row, { outcome: 'won', reason: undefined });
    this.leader = { candidate, record };
  }

  private add(record: RecipeRecord): void {
    this.records.push(record);
    this.announce(record);
  }

  private announce({ row: { name, outcome, reason = 'leads', speedup } }: RecipeRecord): void {
    const isDropped = outcome === 'dropped';
    const figure = speedup ? `${speedup.ratio.toFixed(3)}x` : isDropped ? 'dropped' : 'not measured';
    this.progress.emit({ type: 'recipe-judged', recipe: name, isDropped, judgement: `${figure}: ${reason}` });
    this.progress.onRecord(this.records);
  }
}

/** `stop` aborts `own` only during the work, because a build keeps its signal, and the leader's outlives the deadline. */
async function stoppable<T>(
  stop: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
  own = new AbortController(),
): Promise<T> {
  const abort = () => own.abort(stop.reason);
  stop.throwIfAborted();
  stop.addEventListener('abort', abort);
  return work(own.signal).finally(() => stop.removeEventListener('abort', abort));
}

function dropped(recipe: Recipe, cause: unknown, stop: AbortSignal): RecipeRecord {
  const row = { name: recipeName(recipe), recipe, outcome: 'dropped' } as const;
  if (stop.aborted) return { row: { ...row, reason: 'stopped before it finished' }, isUnfinished: true };
  if (!(cause instanceof Failure)) throw cause;
  const { message, detail } = cause.diagnostic;
  return {
    row: { ...row, reason: detail === undefined ? message : `${message} ${firstErrorLine(detail)}` },
    ...(failureKind(cause) === 'unavailable' && { isUnavailable: true }),
  };
}
