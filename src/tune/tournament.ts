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
} from '../measure/statistics.js';
import { measureAgainst, measuredWorkloads } from '../pipeline/measuring.js';
import type { Reference } from '../pipeline/qualifying.js';
import type { RunBuilds } from '../pipeline/run-builds.js';
import type { Session } from '../pipeline/session.js';
import { Candidates, type Candidate } from './candidates.js';
import { chain, isClearlyBehind, nextRecipe, rule, type Menu, type Ruling, type Trial } from './search.js';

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

export class Tournament {
  /** The best verified build so far. */
  leader: { candidate: Candidate; score: Estimate; row: RecipeResult } | undefined;
  readonly rows: RecipeResult[] = [];
  private readonly trials: Trial[] = [];
  private readonly candidates: Candidates;
  private measuringSeconds = 0;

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
    await this.hold({}, interruption);
    const stop = AbortSignal.any([
      interruption,
      AbortSignal.timeout(Math.max(0, Math.round(deadline - performance.now()))),
    ]);
    let isWhole = true;
    for (let recipe = this.next(menu); recipe; recipe = this.next(menu)) {
      if (stop.aborted) return false;
      if (
        performance.now() + 1000 * (this.candidates.expectedSeconds(recipe) + this.measuringSeconds) >
        deadline
      ) {
        // A cheaper one may still fit.
        this.trials.push({ recipe });
        isWhole = false;
      } else await this.hold(recipe, stop).catch((cause: unknown) => this.drop(recipe, cause, stop));
    }
    return isWhole && !stop.aborted;
  }

  private next(menu: Menu): Recipe | undefined {
    return nextRecipe(menu, this.trials, this.leader?.candidate.recipe);
  }

  private drop(recipe: Recipe, cause: unknown, stop: AbortSignal): void {
    if (!(cause instanceof Failure) && !stop.aborted) throw cause;
    const { message = '', detail = '' } = cause instanceof Failure ? cause.diagnostic : {};
    const telling = detail.split('\n').find((line) => /error|undefined/i.test(line));
    // The next candidate writes over the log.
    const why = [message.replace(/ Its log is .*/, ''), ...(telling ? [telling.trim()] : [])].join(' ');
    this.trials.push({ recipe });
    this.rows.push({
      name: recipeName(recipe),
      recipe,
      outcome: 'dropped',
      reason: stop.aborted ? 'stopped before its end' : this.session.redact(why),
    });
    this.session.emit({ type: 'stage-finished', stage: `${recipeName(recipe)}: dropped`, seconds: 0 });
  }

  private async hold(recipe: Recipe, stop: AbortSignal): Promise<void> {
    const { session, leader, builds } = this;
    const slot =
      leader?.candidate.slot === builds.slots.profiled ? builds.slots.spare : builds.slots.profiled;
    // A leader has to outlive the end of the search, to be measured and delivered.
    const own = new AbortController();
    const abort = () => own.abort(stop.reason);
    stop.throwIfAborted();
    stop.addEventListener('abort', abort);
    try {
      await session.stage(recipeName(recipe), async () => {
        const candidate = await this.candidates.make(
          session,
          recipe,
          slot,
          AbortSignal.any([own.signal, session.signal]),
        );
        await this.challenge(candidate).finally(
          () => candidate === this.leader?.candidate || candidate.session.close(),
        );
      });
    } finally {
      stop.removeEventListener('abort', abort);
    }
  }

  private async challenge(candidate: Candidate): Promise<void> {
    const { leader, limits } = this;
    const { recipe, session, build, artifacts, buildSeconds } = candidate;
    const started = performance.now();
    const rival = leader?.candidate.build ?? this.reference.baseline;
    const trial = { giveUp: (soFar: Estimate) => leader !== undefined && isClearlyBehind(soFar) };
    const perWorkload = { ...limits, seconds: limits.seconds / measuredWorkloads(session).length, trial };
    const { measurements } = await measureAgainst(session, rival, build, perWorkload);
    this.measuringSeconds = (performance.now() - started) / 1000;

    const workloads = measurements.map(({ workload, samples }) => ({
      name: workload,
      estimate: estimate(samples),
    }));
    const against = pool(workloads.map((each) => each.estimate));
    const score = leader ? chain(leader.score, against) : against;
    const ruling: Ruling = leader
      ? rule(recipe, leader.candidate.recipe, against, workloads)
      : { wins: true };
    const row: RecipeResult = {
      name: recipeName(recipe),
      recipe,
      ...(ruling.wins ? { outcome: 'won' } : { outcome: 'lost', reason: ruling.why }),
      speedup: speedupOf(score),
      size: sum(artifacts, ({ size }) => size),
      buildSeconds,
    };
    this.trials.push({ recipe, score });
    this.rows.push(row);
    if (!ruling.wins) return;
    if (leader) Object.assign(leader.row, { outcome: 'lost', reason: 'led for a time' });
    leader?.candidate.session.close();
    this.leader = { candidate, score, row };
  }
}
