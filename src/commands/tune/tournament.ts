// Each candidate in turn challenges the leader, until the recipes or the time run out. The arena does all the I/O.
import { sum } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import type { Context } from '../../engine/context.js';
import { gistOf } from '../../system/logs.js';
import { recipeName, type Recipe } from '../../toolchains/recipe.js';
import {
  pool,
  speedupOf,
  type Estimate,
  type Limits,
  type Speedup,
} from '../../workloads/measure/statistics.js';
import { chain, isSettled, rule, type Ruling } from './ruling.js';
import { nextRecipe, type Menu, type Trial } from './search.js';

export interface RecipeResult {
  name: string;
  recipe: Recipe;
  outcome: 'won' | 'lost' | 'dropped';
  reason?: string;
  /** Over the baseline, by way of the leader that it was measured against. */
  speedup?: Speedup;
  /** Of its artifacts, in bytes. */
  size?: number;
  /** The most that any bench needed, in bytes. */
  peakMemory?: number;
  buildSeconds?: number;
}

/** A verified build of one recipe. */
export interface Entrant {
  /** Equal for two builds that differ at most in their debug info. */
  code: string;
  size: number;
  buildSeconds: number;
  close(): void;
}

export interface Arena<E extends Entrant> {
  expectedSeconds(recipe: Recipe): number;
  /** Throws a `Failure` for a recipe that does not work. */
  make(recipe: Recipe, signal: AbortSignal): Promise<E>;
  /** Against the leader on each bench that can be measured, or against the baseline if there is none yet. */
  measure(entrant: E, leader: E | undefined, limits: Limits): Promise<BenchResult[]>;
}

interface BenchResult {
  name: string;
  estimate: Estimate;
  peakMemory?: number;
}

/** How much longer than usual a promising challenger may be measured. */
const OVERTIME = 3;
const NO_DIFFERENCE: Estimate = { mean: 0, variance: 0, degrees: Infinity };

export class Tournament<E extends Entrant> {
  /** The best verified build so far. */
  leader: { entrant: E; score: Estimate; row: RecipeResult } | undefined;
  readonly rows: RecipeResult[] = [];
  /** Set once it turns out that no bench can tell builds apart, which ends the search. */
  isBlind = false;
  private readonly trials: Trial[] = [];
  /** The highest score that any leader has had. */
  private peak = -Infinity;

  /** `limits` are for each of the `benches` workloads. */
  constructor(
    private readonly arena: Arena<E>,
    private readonly progress: Pick<Context, 'stage' | 'emit'>,
    private readonly limits: Limits,
    private readonly benches: number,
  ) {}

  /** Plain profile-guided optimization is always tried, and its failure is the command's. Says whether the search was whole. */
  async run(menu: Menu, deadline: number, interruption: AbortSignal): Promise<boolean> {
    this.record(await this.hold({}, interruption));
    // Not AbortSignal.timeout, which Node 20 collects when only AbortSignal.any holds it.
    const timeUp = new AbortController();
    const timer = setTimeout(() => timeUp.abort(), Math.max(0, deadline - performance.now()));
    const stop = AbortSignal.any([interruption, timeUp.signal]);
    let isWhole = true;
    const fits = (...recipes: Recipe[]) => {
      const seconds = sum(
        recipes,
        (recipe) => this.arena.expectedSeconds(recipe) + this.limits.seconds * this.benches,
      );
      const isInTime = performance.now() + 1000 * seconds <= deadline;
      isWhole &&= isInTime;
      return isInTime;
    };
    try {
      while (!stop.aborted) {
        const recipe = nextRecipe(menu, { trials: this.trials, leader: this.leader?.row.recipe, fits });
        if (!recipe || this.isBlind) return isWhole;
        this.record(await this.hold(recipe, stop).catch((cause: unknown) => dropped(recipe, cause, stop)));
      }
      return false;
    } finally {
      clearTimeout(timer);
    }
  }

  private record({ row, score }: Judged): void {
    const { name, recipe, outcome, reason = 'leads', speedup } = row;
    this.trials.push({ recipe, score });
    this.rows.push(row);
    const judgement = `${speedup ? `${speedup.ratio.toFixed(3)}x` : outcome === 'dropped' ? outcome : 'not measured'}: ${reason}`;
    this.progress.emit({ type: 'recipe-judged', recipe: name, isDropped: outcome === 'dropped', judgement });
  }

  private async hold(recipe: Recipe, stop: AbortSignal): Promise<Judged> {
    // A leader has to outlive the end of the search, to be measured and delivered.
    const own = new AbortController();
    const abort = () => own.abort(stop.reason);
    stop.throwIfAborted();
    stop.addEventListener('abort', abort);
    try {
      return await this.progress.stage(recipeName(recipe), async () => {
        const entrant = await this.arena.make(recipe, own.signal);
        return this.challenge(recipe, entrant).finally(
          () => entrant === this.leader?.entrant || entrant.close(),
        );
      });
    } finally {
      stop.removeEventListener('abort', abort);
    }
  }

  private async challenge(recipe: Recipe, entrant: E): Promise<Judged> {
    const { leader } = this;
    const { seconds: usual, precision } = this.limits;
    const challenge = leader && {
      challenger: recipe,
      leader: leader.row.recipe,
      conceded: this.peak - leader.score.mean,
    };
    const limits: Limits = {
      seconds: challenge ? usual * OVERTIME : usual,
      precision,
      trial: {
        isSettled: (soFar, seconds) =>
          challenge !== undefined && isSettled(challenge, soFar, seconds > usual),
      },
    };
    const isSame = entrant.code === leader?.entrant.code;
    const workloads = isSame ? [] : await this.arena.measure(entrant, leader?.entrant, limits);
    this.isBlind = !isSame && workloads.length === 0;
    const against = workloads.length === 0 ? NO_DIFFERENCE : pool(workloads.map((each) => each.estimate));
    const score = leader ? chain(leader.score, against) : against;
    const ruling: Ruling = !challenge
      ? { wins: true }
      : this.isBlind
        ? { wins: false, why: 'no bench can be measured' }
        : rule(challenge, against, workloads);
    const peaks = workloads.flatMap(({ peakMemory }) => peakMemory ?? []);
    const row: RecipeResult = {
      name: recipeName(recipe),
      recipe,
      ...(ruling.wins
        ? { outcome: 'won' }
        : { outcome: 'lost', reason: isSame ? 'the same code as the leader' : ruling.why }),
      speedup: this.isBlind ? undefined : speedupOf(score),
      size: entrant.size,
      peakMemory: peaks.length > 0 ? Math.max(...peaks) : undefined,
      buildSeconds: entrant.buildSeconds,
    };
    if (!ruling.wins) return { row, score };
    if (leader) Object.assign(leader.row, { outcome: 'lost', reason: 'led for a time' });
    leader?.entrant.close();
    this.leader = { entrant, score, row };
    this.peak = Math.max(this.peak, score.mean);
    return { row, score };
  }
}

interface Judged {
  row: RecipeResult;
  score?: Estimate;
}

function dropped(recipe: Recipe, cause: unknown, stop: AbortSignal): Judged {
  const row = { name: recipeName(recipe), recipe, outcome: 'dropped' } as const;
  if (stop.aborted) return { row: { ...row, reason: 'stopped before its end' } };
  if (!(cause instanceof Failure)) throw cause;
  const { message, detail } = cause.diagnostic;
  return { row: { ...row, reason: detail === undefined ? message : `${message} ${gistOf(detail)}` } };
}
