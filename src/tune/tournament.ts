// Each candidate in turn challenges the leader, until the recipes or the time run out.
import { sum } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { recipeName, type Recipe } from '../config/recipe.js';
import {
  estimate,
  pool,
  speedupOf,
  type Estimate,
  type Limits,
  type Speedup,
} from '../workloads/measure/statistics.js';
import { measureAgainst, measuredWorkloads } from '../pipeline/measuring.js';
import type { Reference } from '../pipeline/qualifying.js';
import type { RunBuilds } from '../pipeline/run-builds.js';
import type { Session } from '../pipeline/session.js';
import { Candidates, type Candidate } from './candidates.js';
import { chain, isSettled, rule, type Contest, type Ruling } from './ruling.js';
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
  buildSeconds?: number;
}

/** How much longer than usual a promising challenger may be measured. */
const OVERTIME = 3;
const NO_DIFFERENCE: Estimate = { mean: 0, variance: 0, degrees: Infinity };

export class Tournament {
  /** The best verified build so far. */
  leader: { candidate: Candidate; score: Estimate; row: RecipeResult } | undefined;
  readonly rows: RecipeResult[] = [];
  private readonly trials: Trial[] = [];
  private readonly candidates: Candidates;
  /** The highest score that any leader has had. */
  private peak = -Infinity;

  constructor(
    private readonly session: Session,
    private readonly builds: RunBuilds,
    private readonly reference: Reference,
    private readonly limits: Limits,
  ) {
    this.candidates = new Candidates(builds, reference);
  }

  /** Plain profile-guided optimization is always tried, and its failure is the command's. Says whether the search was whole. */
  async run(menu: Menu, deadline: number, interruption: AbortSignal): Promise<boolean> {
    this.announce(await this.hold({}, interruption));
    const stop = AbortSignal.any([
      interruption,
      AbortSignal.timeout(Math.max(0, Math.round(deadline - performance.now()))),
    ]);
    let isWhole = true;
    const fits = (...recipes: Recipe[]) => {
      const seconds = sum(recipes, (recipe) => this.candidates.expectedSeconds(recipe) + this.limits.seconds);
      const isInTime = performance.now() + 1000 * seconds <= deadline;
      isWhole &&= isInTime;
      return isInTime;
    };
    while (!stop.aborted) {
      const recipe = nextRecipe(menu, { trials: this.trials, leader: this.leader?.candidate.recipe, fits });
      if (!recipe) return isWhole;
      this.announce(await this.hold(recipe, stop).catch((cause: unknown) => this.drop(recipe, cause, stop)));
    }
    return false;
  }

  private drop(recipe: Recipe, cause: unknown, stop: AbortSignal): RecipeResult {
    if (!(cause instanceof Failure) && !stop.aborted) throw cause;
    const { message = '', detail = '' } = cause instanceof Failure ? cause.diagnostic : {};
    const telling =
      detail.match(/^line \d+, .*/gm) ?? /^.*(error|undefined).*/im.exec(detail)?.slice(0, 1) ?? [];
    // The next candidate writes over the log.
    const why = [message.replace(/ Its log is .*/, ''), telling.join('; ').trim()].join(' ').trim();
    const row: RecipeResult = {
      name: recipeName(recipe),
      recipe,
      outcome: 'dropped',
      reason: stop.aborted ? 'stopped before its end' : why,
    };
    this.trials.push({ recipe });
    this.rows.push(row);
    return row;
  }

  private announce({ name, outcome, reason = 'leads', speedup }: RecipeResult): void {
    const judgement = `${speedup ? `${speedup.ratio.toFixed(3)}x` : 'dropped'}: ${reason}`;
    this.session.emit({ type: 'recipe-judged', recipe: name, isDropped: outcome === 'dropped', judgement });
  }

  private async hold(recipe: Recipe, stop: AbortSignal): Promise<RecipeResult> {
    const { session, leader, builds } = this;
    const slot =
      leader?.candidate.slot === builds.slots.profiled ? builds.slots.spare : builds.slots.profiled;
    // A leader has to outlive the end of the search, to be measured and delivered.
    const own = new AbortController();
    const abort = () => own.abort(stop.reason);
    stop.throwIfAborted();
    stop.addEventListener('abort', abort);
    try {
      return await session.stage(recipeName(recipe), async () => {
        const candidate = await this.candidates.make(
          session,
          recipe,
          slot,
          AbortSignal.any([own.signal, session.signal]),
        );
        return this.challenge(candidate).finally(
          () => candidate === this.leader?.candidate || candidate.session.close(),
        );
      });
    } finally {
      stop.removeEventListener('abort', abort);
    }
  }

  /** The candidate against the leader on each bench, or against the baseline if it is the first. */
  private async measure({ session, build }: Candidate, contest: Contest | undefined) {
    const usual = this.limits.seconds / measuredWorkloads(session).length;
    const limits: Limits = {
      seconds: contest ? usual * OVERTIME : usual,
      precision: this.limits.precision,
      trial: {
        isSettled: (soFar, seconds) => contest !== undefined && isSettled(contest, soFar, seconds > usual),
      },
    };
    const rival = this.leader?.candidate.build ?? this.reference.baseline;
    const { measurements } = await measureAgainst(session, rival, build, limits);
    return measurements.map(({ workload, samples }) => ({ name: workload, estimate: estimate(samples) }));
  }

  private async challenge(candidate: Candidate): Promise<RecipeResult> {
    const { leader } = this;
    const { recipe, artifacts, buildSeconds } = candidate;
    const contest = leader && {
      challenger: recipe,
      leader: leader.candidate.recipe,
      conceded: this.peak - leader.score.mean,
    };
    const isSame = candidate.code === leader?.candidate.code;
    const workloads = isSame ? [] : await this.measure(candidate, contest);
    const against = isSame ? NO_DIFFERENCE : pool(workloads.map((each) => each.estimate));
    const score = leader ? chain(leader.score, against) : against;
    const ruling: Ruling = contest ? rule(contest, against, workloads) : { wins: true };
    const row: RecipeResult = {
      name: recipeName(recipe),
      recipe,
      ...(ruling.wins
        ? { outcome: 'won' }
        : { outcome: 'lost', reason: isSame ? 'the same code as the leader' : ruling.why }),
      speedup: speedupOf(score),
      size: sum(artifacts, ({ size }) => size),
      buildSeconds,
    };
    this.trials.push({ recipe, score });
    this.rows.push(row);
    if (!ruling.wins) return row;
    if (leader) Object.assign(leader.row, { outcome: 'lost', reason: 'led for a time' });
    leader?.candidate.session.close();
    this.leader = { candidate, score, row };
    this.peak = Math.max(this.peak, score.mean);
    return row;
  }
}
