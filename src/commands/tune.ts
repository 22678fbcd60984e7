// `pgokit tune`: `run`, with a search for the fastest recipe in the place of its one candidate.
import { badUsage, note, type Diagnostic } from '../base/diagnostic.js';
import { describeBytes, duration, ratioWithInterval } from '../base/wording.js';
import { writeRecipe } from '../config/write-recipe.js';
import { requireRoom } from '../deliver/deliver.js';
import { makeReference } from '../verify/candidate.js';
import type { Context } from '../context/context.js';
import { CopyBuilder } from '../build/copy-builder.js';
import { writeCures } from '../recipe/cures.js';
import { measuredWorkloads, measureSpeedup, type Measured } from '../workload/measure/speedup.js';
import { claimFor } from '../verify/claim.js';
import { projectCompiles } from '../intercept/ledger.js';
import { recipeKey, recipeName, recipeWithout, type Recipe } from '../ingredients/recipe.js';
import { ADD_A_METRIC } from '../workload/measure/advice.js';
import { thinTraining } from '../train/train.js';
import { operate } from './operate.js';
import type { Result } from './result.js';
import { beginRun, endRun, takeAccounts, type RunOptions } from './run.js';
import { Candidates, stoppedBy, type TuneCandidate } from '../tune/candidates.js';
import { SearchWorkloads } from '../tune/search-workloads.js';
import { configuredRecipe, planSearch } from '../tune/search-space.js';
import type { Shard } from '../tune/search.js';
import { openProfile } from '../train/supplied-profile.js';
import { SearchRecord } from '../tune/search-record.js';
import { Tournament, type RecipeResult, type RecipeRecord } from '../tune/tournament.js';

export interface TuneOptions extends Omit<RunOptions, 'measure' | 'profile' | 'minMatch'> {
  /** In seconds, for the whole command. */
  budget?: number;
  /** Saves the winner in the config, as `[recipe]`. */
  write?: boolean;
  /** Searches only this part of the recipes. */
  shard?: Shard;
  /** The saved profiles of other searches' winners, which race in place of a search. */
  from?: readonly string[];
}

export interface Tuning {
  /** The winner. */
  recipe: Recipe;
  recipes: RecipeResult[];
}

const BUDGET = { inPlainBuilds: 100, shortest: 120, longest: 12 * 3600 };
/** The shares of the budget for measuring one candidate, and for measuring the winner. */
const MEASURING = { trial: 1 / 50, final: 1 / 12 };
/** The winner's measurement takes this much longer, because a second method cross-checks it. */
const WITH_CROSS_CHECK = 4 / 3;
/** The share of the budget for curing one recipe. */
const CURING = 1 / 4;

export function tune(options: TuneOptions = {}): Promise<Result & Partial<Tuning>> {
  const interruption = options.signal ?? new AbortController().signal;
  // Once there is a verified build, an interruption ends only the search.
  const fatal = new AbortController();
  let tournament: Tournament<TuneCandidate> | undefined;
  const onInterruption = () => tournament?.leader ?? fatal.abort(interruption.reason);
  if (interruption.aborted) onInterruption();
  interruption.addEventListener('abort', onInterruption, { once: true });

  return operate<Tuning>('tune', { ...options, signal: fatal.signal }, async (context, result) => {
    const started = performance.now();
    const { config, report } = context;
    const { shard, from = [] } = options;
    if (shard && (from.length > 0 || options.write))
      throw badUsage(
        '--shard searches only a part of the recipes, so it takes neither --from nor --write.',
        'Give each shard --save-profile, and pass those folders to `pgokit tune --from`.',
      );
    const delivery = await beginRun(context, result, options);
    // A finalist is expected to have another recipe than the config.
    const withNoRecipe = { ...context, config: { ...config, recipe: undefined } };
    const finalists = await Promise.all(from.map((folder) => openProfile(withNoRecipe, folder)));
    if (measuredWorkloads(context).length === 0)
      throw badUsage('There is nothing to measure.', 'Add a [[bench]].');
    const builder = await CopyBuilder.open(context, delivery, options.resume);
    const baseline = await builder.build(context, { purpose: 'baseline' });
    const reference = await makeReference(context, builder, baseline, { isForSearch: true });
    requireRoom(context, delivery, baseline);

    const usual = Math.min(
      Math.max(baseline.seconds * BUDGET.inPlainBuilds, BUDGET.shortest),
      BUDGET.longest,
    );
    const budget = options.budget ?? config.tune.budget ?? usual;
    const secondsFor = (share: number) => Math.min(budget * share, config.measure.time);
    const { precision } = config.measure;
    context.emit({ type: 'plan', lines: [`searches for up to ${duration(budget)}`] });
    const trialLimits = { seconds: secondsFor(MEASURING.trial), precision: precision / 2 };
    // The shards have tried the config's recipe, but only a race against it lets the winner replace it.
    const configured = from.length === 0 || options.write ? configuredRecipe(config) : undefined;
    const given = [...finalists.map(({ recipe }) => recipe), ...(configured ? [configured] : [])];
    const settings = { allowed: config.tune.allow, given, shard, finalists };
    const { openings, spaceFor } = await planSearch(context, reference, settings);
    const savedSearch = new SearchRecord(context, baseline, settings, options.resume);
    const searchWorkloads = new SearchWorkloads(
      context,
      reference,
      2 * trialLimits.seconds,
      savedSearch.earlier?.workloads,
    );
    const cureBudget = options.cureBudget ?? config.cure_budget;
    const candidates = new Candidates(context, reference, searchWorkloads, savedSearch.profiles, {
      plain: cureBudget,
      other: Math.min(cureBudget ?? Infinity, budget * CURING),
    });
    function onRecord(records: readonly RecipeRecord[]): void {
      result.recipes = records.map(({ row }) => row);
      savedSearch.save(records, searchWorkloads.names());
    }
    tournament = new Tournament(candidates, { ...context, onRecord }, trialLimits);
    const { findings, build } = await tournament.open(
      savedSearch.earlier?.records ?? [],
      openings,
      interruption,
    );
    // The user should hear of a workload that runs the wrong program before the long search, not after it.
    claimFor(findings, build.inventory, config.train)
      .diagnostics.filter(({ id }) => id === 'workload-ran-nothing')
      .forEach(report);
    const lastMeasuring = Math.max(
      WITH_CROSS_CHECK * secondsFor(MEASURING.final),
      searchWorkloads.leastSeconds().final,
    );
    const deadline = started + 1000 * (budget - lastMeasuring);
    const isWhole = await tournament.run(
      (leader) => spaceFor(leader, () => searchWorkloads.sample(stoppedBy(interruption, leader.build))),
      deadline,
      interruption,
    );
    if (!isWhole && !interruption.aborted)
      report(
        note(
          'search-cut-short',
          `The budget of ${duration(budget)} did not reach every recipe.`,
          '`pgokit tune --resume` tries the rest.',
        ),
      );
    tournament.records.flatMap(previewNote).forEach(report);
    if (interruption.aborted && !tournament.leader?.candidate.isClean)
      context.emit({
        type: 'finding',
        text: 'The search is over, and its leader is built for delivery. Another Ctrl-C stops at once.',
      });
    await tournament.confirm(context.signal);
    onRecord(tournament.records);
    if (!tournament.leader) throw new Error('the search ended with no leader');
    const { candidate, record } = tournament.leader;
    adopt(context, result, candidate);

    // The reported speed-up is measured again, because the best of many measurements is biased upwards.
    const interruptible = stoppedBy(interruption, candidate.build);
    const limits = { seconds: secondsFor(MEASURING.final) / searchWorkloads.final.length, precision };
    let measured: Measured | undefined;
    try {
      interruption.throwIfAborted();
      measured = await context.stage('measure', () =>
        measureSpeedup(context, { ...reference, benches: searchWorkloads.final }, interruptible, limits),
      );
      const wasChosen = tournament.records.filter(({ standing }) => standing).length > 1;
      if (measured.speedup && wasChosen) searchWorkloads.caveats().forEach(report);
    } catch (cause) {
      if (!interruption.aborted || options.minSpeedup !== undefined) throw cause;
      // The best build so far may be the baseline.
      const { speedup } = record.row;
      if (speedup?.verdict === 'slower') measured = { speedup, measurements: [], unmeasured: [] };
      const message =
        'The search was interrupted, so the best build so far is delivered without fresh rounds.';
      report(note('search-cut-short', message, 'The table shows what the search measured.'));
    }
    await endRun(context, result, { delivery, reference, candidate, measured }, options);
    result.recipe = recipeWithout(candidate.profile.recipe, ['cures']);
    if (!options.write) return;
    const obstacle = obstacleToWriting(result, tournament, configured);
    if (obstacle) {
      report(note('recipe-not-written', `The config stays as it is, because ${obstacle.why}.`, obstacle.fix));
      return;
    }
    writeCures(context, candidate.profile.recipe, projectCompiles(candidate.build));
    writeRecipe(context.configFile, result.recipe);
  }).finally(() => interruption.removeEventListener('abort', onInterruption));
}

/** The config's recipe is replaced only by one that was measured against it. */
function obstacleToWriting(
  { delivered }: Result,
  { cannotMeasure, records }: Tournament<TuneCandidate>,
  saved: Recipe | undefined,
): { why: string; fix: string } | undefined {
  if (delivered !== 'optimized')
    return {
      why: 'the baseline is faster than the winner',
      fix: 'Keep using the baseline, or train on workloads that are closer to the measured ones.',
    };
  if (cannotMeasure) return { why: 'no workload can tell recipes apart', fix: ADD_A_METRIC };
  const own = saved && records.find(({ row }) => recipeKey(row.recipe) === recipeKey(saved));
  if (own?.isUnavailable)
    return {
      why: 'its [recipe] could not be tried here, for the reason in the table',
      fix: 'Correct that, or remove [recipe], and run `pgokit tune --resume --write`.',
    };
  if (!saved || (own && !own.isUnfinished)) return undefined;
  return {
    why: 'the search ended before it had tried its [recipe]',
    fix: 'Run `pgokit tune --resume --write`.',
  };
}

function previewNote({ row: { recipe }, preview }: RecipeRecord): Diagnostic[] {
  if (!preview) return [];
  const { over, speedup, peakMemory } = preview;
  const memory = peakMemory
    ? `, and took the peak memory from ${describeBytes(peakMemory.baseline)} to ${describeBytes(peakMemory.candidate)}`
    : '';
  const message = `In malloc's place, ${String(recipe.allocator)} measured ${ratioWithInterval(speedup)} over ${over}${memory}.`;
  const fix =
    speedup.verdict === 'faster'
      ? 'To let the winner have it, set `allow = ["allocator"]` under [tune]. It changes the hardening of the heap too.'
      : 'Keep the system allocator, since this one is not clearly faster.';
  return [note('allocator-measured', message, fix)];
}

/** Reports the winner's diagnostics and accounts as the command's. */
function adopt(
  context: Context,
  result: Result,
  { build, profile, accounts, diagnostics }: TuneCandidate,
): void {
  diagnostics.forEach(context.report);
  thinTraining(profile).forEach(context.report);
  takeAccounts(context, result, build, accounts);
  build.ledger.writeTo(context.ledgerFile('optimized.jsonl'));
  const { compiler } = profile.recipe;
  if (compiler === undefined) return;
  const message = `The winner, ${recipeName(profile.recipe)}, is built by ${compiler} and not by the project's own compiler.`;
  context.report(
    note('compiler-replaced', message, 'To forbid that, set `change_compiler = false` under [tune].'),
  );
}
