// `pgokit tune`: `run`, with a search for the fastest recipe in the place of its one candidate.
import { note, UsageFailure } from '../../base/diagnostic.js';
import { duration } from '../../base/wording.js';
import { writeRecipe } from '../../config/write-recipe.js';
import { makeReference } from '../../engine/candidate.js';
import type { Context } from '../../engine/context.js';
import { CopyBuilder } from '../../engine/copy-builder.js';
import { writeCures } from '../../engine/cure/keeping.js';
import { measuredWorkloads, measureSpeedup, type Measured } from '../../engine/measure.js';
import { lastingCompiles } from '../../intercept/ledger.js';
import { recipeName, recipeWithout, type Recipe } from '../../toolchains/recipe.js';
import { operate } from '../operate.js';
import type { Result } from '../result.js';
import { beginRun, endRun, keepProfile, takeAccounts, type RunOptions } from '../run.js';
import { Candidates, type Contender } from './candidates.js';
import { menuFor } from './menu.js';
import { Tournament, type RecipeResult } from './tournament.js';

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
/** The share of the budget for curing one recipe. */
const CURING = 1 / 4;

export function tune(options: TuneOptions = {}): Promise<Result & Partial<Tuning>> {
  const interruption = options.signal ?? new AbortController().signal;
  // Once there is a verified build, an interruption ends only the search.
  const fatal = new AbortController();
  let tournament: Tournament<Contender> | undefined;
  const onInterruption = () => tournament?.leader ?? fatal.abort(interruption.reason);
  if (interruption.aborted) onInterruption();
  interruption.addEventListener('abort', onInterruption, { once: true });

  return operate<Tuning>('tune', { ...options, signal: fatal.signal }, async (context, result) => {
    const started = performance.now();
    const { config, report } = context;
    const benches = measuredWorkloads(context).length;
    const delivery = await beginRun(context, result, options);
    if (benches === 0)
      throw new UsageFailure('bad-usage', 'There is nothing to measure.', 'Add a [[bench]].');
    const builder = await CopyBuilder.open(context, delivery);
    const baseline = await builder.build(context, { purpose: 'baseline' });
    const plainSeconds = result.stages.at(-1)?.seconds ?? 0;
    const reference = await makeReference(context, builder, baseline);

    const usual = Math.min(Math.max(plainSeconds * BUDGET.inPlainBuilds, BUDGET.shortest), BUDGET.longest);
    const budget = options.budget ?? config.tune.budget ?? usual;
    const secondsFor = (share: number) => Math.min(budget * share, config.measure.time);
    const { precision } = config.measure;
    context.emit({ type: 'plan', lines: [`searches for up to ${duration(budget)}`] });
    const trialLimits = { seconds: secondsFor(MEASURING.trial) / benches, precision: precision / 2 };
    const cureBudget = options.cureBudget ?? config.cure_budget;
    const candidates = new Candidates(context, reference, {
      plain: cureBudget,
      other: Math.min(cureBudget ?? Infinity, budget * CURING),
    });
    tournament = new Tournament(candidates, context, trialLimits, benches);
    result.recipes = tournament.rows;
    // The last measurement may be checked by the other method, or repeated.
    const deadline = started + 1000 * (budget - 2 * secondsFor(MEASURING.final));
    if (
      !(await tournament.run(await menuFor(context, reference), deadline, interruption)) &&
      !interruption.aborted
    )
      report(
        note(
          'search-cut-short',
          `The budget of ${duration(budget)} did not reach every recipe.`,
          'Raise --budget to try the rest.',
        ),
      );
    const candidate = tournament.leader?.entrant;
    if (!candidate) throw new Error('the search ended with no leader');
    adopt(context, result, candidate, options.saveProfile);

    // The figure comes from fresh rounds, since the best of many measurements is likely to be a lucky one.
    const interruptible = {
      ...candidate.build,
      signal: AbortSignal.any([candidate.build.signal, interruption]),
    };
    const limits = { seconds: secondsFor(MEASURING.final) / benches, precision };
    let measured: Measured | undefined;
    try {
      interruption.throwIfAborted();
      measured = await context.stage('measure', () =>
        measureSpeedup(context, reference, interruptible, limits),
      );
    } catch (cause) {
      if (!interruption.aborted || options.minSpeedup !== undefined) throw cause;
      const message =
        'The search was interrupted. The best build so far is delivered, without a figure of its own.';
      report(note('search-cut-short', message, 'The table shows what the search measured.'));
    }
    await endRun(context, result, { delivery, reference, candidate, measured }, options);
    result.recipe = recipeWithout(candidate.profile.recipe, ['cures']);
    if (!options.write || result.delivered !== 'optimized') return;
    writeCures(context, candidate.profile.recipe, lastingCompiles(candidate.build));
    // A search that could measure nothing has found nothing to replace the config's recipe with.
    if (!tournament.isBlind) writeRecipe(context.configFile, result.recipe);
  }).finally(() => interruption.removeEventListener('abort', onInterruption));
}

/** Makes the winner's findings the command's own. */
function adopt(
  context: Context,
  result: Result,
  { build, profile, accounts, diagnostics }: Contender,
  saveProfile: string | undefined,
): void {
  diagnostics.forEach(context.report);
  keepProfile(context, profile, true, saveProfile);
  takeAccounts(context, result, build, accounts);
  build.ledger.writeTo(context.ledgerFile('optimized.jsonl'));
  const { compiler } = profile.recipe;
  if (compiler === undefined) return;
  const message = `The winner, ${recipeName(profile.recipe)}, is built by ${compiler} and not by the project's own compiler.`;
  context.report(
    note('compiler-replaced', message, 'To forbid that, set `change_compiler = false` under [tune].'),
  );
}
