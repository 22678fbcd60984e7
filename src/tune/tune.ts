// `pgokit tune`: `run`, with a search for the fastest recipe in the place of its one optimized build.
import { note, UsageFailure } from '../base/diagnostic.js';
import { duration } from '../base/wording.js';
import { recipeName, type Recipe } from '../config/recipe.js';
import { writeRecipe } from '../config/write-recipe.js';
import { checkedArtifacts, deliver, runTests } from '../pipeline/deliver.js';
import { chooseFaster, measuredWorkloads } from '../pipeline/measuring.js';
import type { Reference } from '../pipeline/qualifying.js';
import type { Result } from '../pipeline/result.js';
import { RunBuilds } from '../pipeline/run-builds.js';
import { checkOptions, keepProfile, keepUnits, type RunOptions } from '../pipeline/run.js';
import { operate, type Session } from '../pipeline/session.js';
import { Delivery } from '../workspace/delivery.js';
import type { Candidate } from './candidates.js';
import { menuFor } from './menu.js';
import { Tournament, type RecipeResult } from './tournament.js';

export type { RecipeResult };

export interface TuneOptions extends Omit<RunOptions, 'measure' | 'profile' | 'resume' | 'minMatch'> {
  /** In seconds, for the whole command. */
  budget?: number;
  /** Saves the winner in the config, as `[recipe]`. */
  write?: boolean;
}

export interface Tuning {
  /** The winner. */
  recipe: Recipe;
  recipes: RecipeResult[];
}

const BUDGET = { inPlainBuilds: 100, shortest: 120, longest: 12 * 3600 };
/** Shares of the budget: for measuring one candidate, and the winner. */
const MEASURING = { trial: 1 / 50, final: 1 / 12 };

export function tune(options: TuneOptions = {}): Promise<Result & Partial<Tuning>> {
  const interruption = options.signal ?? new AbortController().signal;
  // Once there is a verified build, an interruption ends only the search.
  const fatal = new AbortController();
  let tournament: Tournament | undefined;
  const onInterruption = () => tournament?.leader ?? fatal.abort(interruption.reason);
  if (interruption.aborted) onInterruption();
  interruption.addEventListener('abort', onInterruption, { once: true });

  return operate<Tuning>('tune', { ...options, signal: fatal.signal }, async (session) => {
    const started = performance.now();
    const { config, result, report } = session;
    checkOptions(session, options);
    if (measuredWorkloads(session).length === 0)
      throw new UsageFailure('bad-usage', 'There is nothing to measure.', 'Add a [[bench]].');
    const delivery = new Delivery(session.state);
    result.earlierDelivery = delivery.markAsEarlier() || undefined;
    const builds = await RunBuilds.start(session, delivery, false);
    const baseline = await builds.buildBaseline();
    const plainSeconds = result.stages.at(-1)?.seconds ?? 0;
    const reference = {
      baseline,
      expected: await builds.observeBaseline(baseline),
      snapshot: builds.copies.snapshot,
    };

    const usual = Math.min(Math.max(plainSeconds * BUDGET.inPlainBuilds, BUDGET.shortest), BUDGET.longest);
    const budget = options.budget ?? config.tune.budget ?? usual;
    const [trialSeconds = 0, finalSeconds = 0] = [MEASURING.trial, MEASURING.final].map((share) =>
      Math.min(budget * share, config.measure.time),
    );
    session.emit({ type: 'plan', lines: [`searches for up to ${duration(budget)}`] });
    tournament = new Tournament(session, builds, reference, {
      seconds: trialSeconds,
      precision: config.measure.precision / 2,
    });
    Object.assign(result, { recipes: tournament.rows });
    // The last measurement may be checked by the other method, or repeated.
    const deadline = started + 1000 * (budget - 2 * finalSeconds);
    if (
      !(await tournament.run(await menuFor(session, reference), deadline, interruption)) &&
      !interruption.aborted
    ) {
      report(
        note(
          'search-cut-short',
          `The budget of ${duration(budget)} did not reach every recipe.`,
          'Raise --budget to try the rest.',
        ),
      );
    }
    const winner = tournament.leader?.candidate;
    if (!winner) return undefined;

    adopt(session, builds, winner, options.saveProfile);
    const isDelivered = await deliverWinner(session, delivery, reference, winner, {
      seconds: finalSeconds,
      interruption,
      minSpeedup: options.minSpeedup,
    });
    builds.discardAllBut(isDelivered ? winner.build : baseline);
    if (options.write && isDelivered) writeRecipe(session.project.configFile, winner.recipe);
    return { recipe: winner.recipe, recipes: tournament.rows };
  }).finally(() => interruption.removeEventListener('abort', onInterruption));
}

/** Makes the winner's findings the command's own. */
function adopt(
  session: Session,
  builds: RunBuilds,
  winner: Candidate,
  saveProfile: string | undefined,
): void {
  const { match, units, languages, hottest, lost, workloads, diagnostics } = winner.session.result;
  Object.assign(session.result, { match, units, languages, hottest, lost, workloads });
  diagnostics.filter(({ id }) => id !== 'wide-interval').forEach(session.report);
  keepProfile(session, winner.profile, true, saveProfile);
  keepUnits(session);
  winner.build.ledger.writeTo(builds.copies.ledgerFile('optimized'));
  const { compiler } = winner.recipe;
  if (compiler === undefined) return;
  const message = `The winner, ${recipeName(winner.recipe)}, is built by ${compiler} and not by the project's own compiler.`;
  session.report(
    note('compiler-replaced', message, 'To forbid that, set `change_compiler = false` under [tune].'),
  );
}

/** The figure comes from fresh rounds, since the best of many measurements is likely to be a lucky one. False if the baseline wins. */
async function deliverWinner(
  session: Session,
  delivery: Delivery,
  { baseline, snapshot }: Reference,
  winner: Candidate,
  {
    seconds,
    interruption,
    minSpeedup,
  }: { seconds: number; interruption: AbortSignal; minSpeedup: number | undefined },
): Promise<boolean> {
  const limits = {
    seconds: seconds / measuredWorkloads(session).length,
    precision: session.config.measure.precision,
  };
  const interruptible = { ...winner.build, signal: AbortSignal.any([winner.build.signal, interruption]) };
  let chosen = interruptible;
  try {
    interruption.throwIfAborted();
    chosen = await session.stage('measure', () =>
      chooseFaster(session, baseline, interruptible, limits, minSpeedup),
    );
  } catch (cause) {
    if (!interruption.aborted || minSpeedup !== undefined) throw cause;
    session.report(
      note(
        'search-cut-short',
        'The search was interrupted. The best build so far is delivered, without a figure of its own.',
        'The table shows what the search measured.',
      ),
    );
  }
  const isWinner = chosen !== baseline;
  const artifacts = isWinner
    ? winner.artifacts
    : await checkedArtifacts(session, baseline, snapshot, () => runTests(session, baseline));
  await session.stage('deliver', () =>
    deliver(session, delivery, isWinner ? winner.build : baseline, artifacts),
  );
  return isWinner;
}
