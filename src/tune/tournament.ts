// Builds the recipes that search.ts proposes, and races them, until the recipes or the time run out.
//
// A race runs the baseline, the leader and several challengers in the same rounds, so each challenger is compared directly
// with both. Once `open` has returned, there is always a verified leader. No build runs during a race. The candidate source
// does all the I/O, so this can be tested on simulated timings.
import { groupBy, sum } from '../base/collections.js';
import { Failure, isSystemError } from '../base/diagnostic.js';
import { failureKind, UnusableIngredient } from '../recipe/failure-kinds.js';
import type { Context } from '../context/context.js';
import { firstErrorLine } from '../system/logs.js';
import { isPlainRecipe, recipeName, type Recipe } from '../ingredients/recipe.js';
import type { IngredientKey } from '../ingredients/table.js';
import { speedupOf, type Limits, type Pair, type Speedup } from '../workload/measure/statistics.js';
import { difference, poolOf, rule, stillRacing, type Gains } from './ruling.js';
import { isAllowed, nextRecipes, type SearchSpace, type SearchState } from './search.js';

export interface RecipeResult {
  name: string;
  recipe: Recipe;
  outcome: 'won' | 'lost' | 'dropped';
  reason?: string;
  /** Over the baseline, on the workloads that chose the winner. */
  speedup?: Speedup;
  /** Of its artifacts, in bytes. */
  size?: number;
  /** The most that any of those workloads needed, in bytes. */
  peakMemory?: number;
  buildSeconds?: number;
}

/** A verified build of one recipe. */
export interface BuiltRecipe {
  /** As the search asked for it. */
  recipe: Recipe;
  /** Equal for two builds that differ at most in their debug info. */
  code: string;
  size: number;
  buildSeconds: number;
  /** No shortcut has changed it, so it can be delivered. */
  isClean: boolean;
  close(): void;
}

export interface CandidateSource<E extends BuiltRecipe> {
  /** How many builds would keep the cores busy. */
  width(): number;
  /** How many challengers a race has room for. */
  room(): number;
  expectedSeconds(recipe: Recipe): number;
  /** The time to reserve for building a winner again without shortcuts. */
  cleanSeconds(recipe: Recipe): number;
  /** The time that the workloads need for one build in a race, however short its limit is. */
  leastMeasuringSeconds(): number;
  /** Several calls may run at once. This and `makeClean` throw a `Failure` for a recipe that does not work. */
  make(recipe: Recipe, signal: AbortSignal): Promise<E>;
  makeClean(recipe: Recipe, signal: AbortSignal): Promise<E>;
  /** The limits are for all workloads together. */
  race(entrants: readonly E[], limits: Limits, signal: AbortSignal): Promise<Race>;
}

/** Builds go by their numbers: 0 for the baseline, and from 1 for the entrants. */
export interface Race {
  /** For each workload that can be measured. */
  gains(from: number, to: number): Gains;
  peakBytes(number: number): number | undefined;
}

/** All that a search knows of one recipe, and keeps for `--resume`. */
export interface RecipeRecord {
  row: RecipeResult;
  /** Its `gains` are over the baseline, and its `merit` is over the first recipe. Absent for a recipe that cannot lead. */
  standing?: { gains: Gains; merit: number; hasLed: boolean };
  /** For a recipe that is not allowed: what it would gain on the leader of that time. */
  preview?: { over: string; speedup: Speedup; peakMemory?: Pair };
  /** The deadline or an interruption stopped it, so a resumed search tries it again. */
  isUnfinished?: boolean;
  /** This machine lacks what it needs. That says nothing against it, and may have changed when the search is resumed. */
  isUnavailable?: boolean;
  /** The one ingredient that the project cannot have. */
  unusable?: IngredientKey;
}

/** The record of a recipe that was measured, and may lead. */
type RankedRecord = RecipeRecord & Required<Pick<RecipeRecord, 'standing'>>;

/** How much longer than usual a race may take while a promising challenger is in doubt. */
const OVERTIME = 3;

export class Tournament<E extends BuiltRecipe> {
  /** The best verified build so far. */
  leader: { candidate: E; record: RankedRecord } | undefined;
  readonly records: RecipeRecord[] = [];
  /** Set once it turns out that no workload can tell builds apart, which ends the search. */
  cannotMeasure = false;

  /** `limits` are for each challenger in a race. */
  constructor(
    private readonly source: CandidateSource<E>,
    private readonly progress: Pick<Context, 'stage' | 'emit'> & {
      onRecord(all: readonly RecipeRecord[]): void;
    },
    private readonly limits: Limits,
  ) {}

  /** Builds the last leader of an `earlier` search, or else the first of `openings` that works. If none does, the command fails. */
  async open(
    earlier: readonly RecipeRecord[],
    openings: readonly Recipe[],
    interruption: AbortSignal,
  ): Promise<E> {
    this.records.push(...earlier);
    const last = this.formerLeaders().at(-1);
    const [recipe = {}, ...others] = last ? [last.row.recipe] : openings;
    const name = recipeName(recipe);
    let candidate: E;
    try {
      candidate = await this.progress.stage(name, () =>
        stoppable(interruption, (signal) => this.source.make(recipe, signal)),
      );
    } catch (cause) {
      if (others.length === 0 || interruption.aborted) throw cause;
      this.add(dropped(recipe, cause, interruption));
      return this.open([], others, interruption);
    }
    if (last) {
      this.makeLeader(candidate, last);
      return candidate;
    }
    const limits = { ...this.limits, stillRacing: () => [0, 1] };
    const race = await this.progress.stage(`measure ${name}`, () =>
      this.source.race([candidate], limits, interruption),
    );
    const gains = race.gains(0, 1);
    this.cannotMeasure = Object.keys(gains).length === 0;
    const record = {
      row: rowOf(candidate, gains, race.peakBytes(1)),
      standing: { gains, merit: 0, hasLed: true },
    };
    this.makeLeader(candidate, record);
    this.add(record);
    return candidate;
  }

  /** `spaceFor` is asked again for each new leader. Returns whether every recipe was tried, and leaves time for `confirm`. */
  async run(
    spaceFor: (leader: E) => Promise<SearchSpace>,
    deadline: number,
    interruption: AbortSignal,
  ): Promise<boolean> {
    const { source } = this;
    const secondsLeft = (recipes: Recipe[]) => {
      const winners = [this.leader?.candidate.recipe ?? {}, ...recipes];
      return (
        (deadline - performance.now()) / 1000 -
        Math.max(...winners.map((recipe) => source.cleanSeconds(recipe)))
      );
    };
    const racing = ({ length }: Recipe[]) =>
      Math.max(this.limits.seconds * length, source.leastMeasuringSeconds() * (length + 2));
    let leftOut = 0;
    const fits = (...recipes: Recipe[]) => {
      const each = recipes.map((recipe) => source.expectedSeconds(recipe));
      const building = Math.max(...each, sum(each, (seconds) => seconds) / source.width());
      const isInTime = building + racing(recipes) <= secondsLeft(recipes);
      if (!isInTime) leftOut++;
      return isInTime;
    };
    let known: { leader: E; space: SearchSpace } | undefined;
    while (this.leader && !interruption.aborted && !this.cannotMeasure) {
      const { candidate: leader } = this.leader;
      if (known?.leader !== leader) known = { leader, space: await spaceFor(leader) };
      const trials = this.records.map(({ row, standing, unusable }) => ({
        recipe: row.recipe,
        merit: standing?.merit,
        unusable,
      }));
      leftOut = 0;
      const recipes = nextRecipes(known.space, { trials, leader: leader.recipe, fits }, source.room());
      if (recipes.length === 0) break;
      // Not AbortSignal.timeout, which Node 20 garbage-collects when only AbortSignal.any refers to it.
      const timeUp = new AbortController();
      const timer = setTimeout(() => timeUp.abort(), 1000 * (secondsLeft(recipes) - racing(recipes)));
      const stop = AbortSignal.any([interruption, timeUp.signal]);
      const built = await this.buildAll(recipes, stop, fits).finally(() => clearTimeout(timer));
      if (built.length > 0) await this.judge(built, known.space, interruption);
      for (const each of built) if (each !== this.leader.candidate) each.close();
    }
    return leftOut === 0 && !interruption.aborted && !this.records.some(({ isUnfinished }) => isUnfinished);
  }

  /** Builds the winner again without shortcuts. If that fails, the leader before it wins. */
  async confirm(signal: AbortSignal): Promise<void> {
    const leaders = this.formerLeaders();
    for (const record of leaders.toReversed()) {
      if (record === this.leader?.record && this.leader.candidate.isClean) return;
      const { name, recipe } = record.row;
      try {
        const make = () => this.source.makeClean(recipe, signal);
        this.makeLeader(await this.progress.stage(`${name}, from a clean copy`, make), record);
        return;
      } catch (cause) {
        if (record === leaders[0]) throw cause;
        Object.assign(record, dropped(recipe, cause, signal), { standing: undefined });
        this.announce(record);
      }
    }
  }

  private formerLeaders(): RankedRecord[] {
    return this.records.filter((record): record is RankedRecord => record.standing?.hasLed ?? false);
  }

  /** Returns the builds that have passed, and records those that failed. It starts none that no longer `fits`. */
  private async buildAll(
    recipes: readonly Recipe[],
    stop: AbortSignal,
    fits: SearchState['fits'],
  ): Promise<E[]> {
    const batch = recipes.slice(0, this.source.width());
    if (batch.length === 0) return [];
    let made: PromiseSettledResult<E>[] = [];
    const makeAll = async () => {
      const builds = batch.map((recipe) => stoppable(stop, (signal) => this.source.make(recipe, signal)));
      made = await Promise.allSettled(builds);
      // The stage is shown as done only if something came of it.
      await Promise.any(builds);
    };
    await this.progress.stage(batch.map(recipeName).join(', beside '), makeAll).catch((cause: unknown) => {
      if (made.length === 0) throw cause;
    });
    const built = made.flatMap((outcome, at) => {
      if (outcome.status === 'fulfilled') return outcome.value;
      this.add(dropped(batch[at] as Recipe, outcome.reason, stop));
      return [];
    });
    const rest = stop.aborted ? [] : recipes.slice(batch.length).filter((recipe) => fits(recipe));
    return [...built, ...(await this.buildAll(rest, stop, fits))];
  }

  /** If a race fails, each challenger races alone, which shows whose fault it was. */
  private async judge(
    challengers: readonly E[],
    space: SearchSpace,
    interruption: AbortSignal,
  ): Promise<void> {
    const first = this.leader as NonNullable<typeof this.leader>;
    // Builds with the same code are one entrant.
    const byCode = groupBy([first.candidate, ...challengers], ({ code }) => code);
    const entrants = [...byCode.values()].map(([entrant]) => entrant);
    const numberOf = ({ code }: E) => 1 + [...byCode.keys()].indexOf(code);
    let race: Race;
    try {
      race = await this.race(entrants, first.record, space, interruption);
    } catch (cause) {
      for (const each of challengers)
        if (challengers.length > 1 && !interruption.aborted) await this.judge([each], space, interruption);
        else this.add(dropped(each.recipe, cause, interruption));
      return;
    }
    this.cannotMeasure = Object.keys(race.gains(0, 1)).length === 0;
    const aheadOf = (candidate: E) => poolOf(race.gains(1, numberOf(candidate))).mean;
    for (const candidate of challengers.toSorted((a, b) => aheadOf(b) - aheadOf(a)))
      this.add(
        isAllowed(candidate.recipe, space)
          ? this.challenge(candidate, race, numberOf)
          : previewOf(candidate, race, numberOf(candidate), first.record.row.name),
      );
  }

  /** The leader is the first entrant. If it is the only one, its own figures stand for the race. */
  private race(
    entrants: readonly E[],
    { standing, row }: RankedRecord,
    space: SearchSpace,
    signal: AbortSignal,
  ): Promise<Race> {
    if (entrants.length === 1)
      return Promise.resolve({
        gains: (from) => (from === 0 ? standing.gains : {}),
        peakBytes: () => row.peakMemory,
      });
    const marked = entrants.map((each) => ({ ...each, isPreview: !isAllowed(each.recipe, space) }));
    const limits: Limits = {
      seconds: OVERTIME * this.limits.seconds * (entrants.length - 1),
      precision: this.limits.precision,
      stillRacing: (gain, spent) => stillRacing(marked, this.conceded(), gain, spent > 1 / OVERTIME),
    };
    const names = entrants.slice(1).map(({ recipe }) => recipeName(recipe));
    return this.progress.stage(`measure ${names.join(', beside ')}`, () =>
      this.source.race(entrants, limits, signal),
    );
  }

  /** The leader may by now be another challenger of the same race. */
  private challenge(candidate: E, race: Race, numberOf: (entrant: E) => number): RankedRecord {
    const {
      candidate: leader,
      record: { standing },
    } = this.leader as NonNullable<typeof this.leader>;
    const number = numberOf(candidate);
    const [gains, overLeader] = [race.gains(0, number), race.gains(numberOf(leader), number)];
    // A shard may have no plain PGO. The baseline then takes its place.
    const plain = this.records.find(({ row }) => isPlainRecipe(row.recipe))?.standing;
    const overPlain = plain === standing ? overLeader : difference(gains, plain?.gains ?? {});
    const ruling = rule(
      { challenger: candidate, leader, conceded: this.conceded() },
      overLeader,
      overPlain,
      plain ? undefined : 'the baseline',
    );
    let reason = ruling.loss;
    if (reason && candidate.code === leader.code) reason = 'the same code as the leader';
    if (this.cannotMeasure) reason = 'nothing can be measured';
    const record = {
      row: { ...rowOf(candidate, gains, race.peakBytes(number)), reason },
      standing: { gains, merit: standing.merit + ruling.lead, hasLed: !reason },
    };
    if (!reason) this.makeLeader(candidate, record);
    return record;
  }

  private conceded(): number {
    const merits = this.formerLeaders().map(({ standing }) => standing.merit);
    return Math.max(...merits) - (merits.at(-1) ?? 0);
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

/** `stop` aborts the signal only during the work, because a build keeps its signal, and the leader's outlives the deadline. */
async function stoppable<T>(stop: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const own = new AbortController();
  const abort = () => own.abort(stop.reason);
  stop.throwIfAborted();
  stop.addEventListener('abort', abort);
  return work(own.signal).finally(() => stop.removeEventListener('abort', abort));
}

function rowOf({ recipe, size, buildSeconds }: BuiltRecipe, gains: Gains, peakMemory?: number): RecipeResult {
  const speedup = Object.keys(gains).length > 0 ? speedupOf(poolOf(gains)) : undefined;
  return { name: recipeName(recipe), recipe, outcome: 'lost', speedup, size, peakMemory, buildSeconds };
}

function previewOf(candidate: BuiltRecipe, race: Race, number: number, over: string): RecipeRecord {
  const [before, after] = [race.peakBytes(1), race.peakBytes(number)];
  const row = { ...rowOf(candidate, race.gains(0, number), after), reason: 'not in `allow`' };
  if (number === 1 || !row.speedup) return { row };
  const peakMemory = before && after ? { baseline: before, candidate: after } : undefined;
  return { row, preview: { over, speedup: speedupOf(poolOf(race.gains(1, number))), peakMemory } };
}

function dropped(recipe: Recipe, cause: unknown, stop: AbortSignal): RecipeRecord {
  const row = { name: recipeName(recipe), recipe, outcome: 'dropped' } as const;
  if (stop.aborted) return { row: { ...row, reason: 'stopped before it finished' }, isUnfinished: true };
  if (isSystemError(cause)) return { row: { ...row, reason: cause.message }, isUnavailable: true };
  if (!(cause instanceof Failure)) throw cause;
  const { message, detail } = cause.diagnostic;
  return {
    row: { ...row, reason: detail === undefined ? message : `${message} ${firstErrorLine(detail)}` },
    ...(failureKind(cause) === 'unavailable' && { isUnavailable: true }),
    ...(cause instanceof UnusableIngredient && { unusable: cause.key }),
  };
}
