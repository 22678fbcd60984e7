// `pgokit run`: baseline, instrument, train, optimize, verify, measure, deliver. `tune` begins and ends the same way.
import path from 'node:path';
import { badUsage, Failure } from '../base/diagnostic.js';
import { matchOf, requireMatch, type AccountedBuild, type Accounts } from '../build/accounts.js';
import { checkArtifactGlobs } from '../build/artifacts.js';
import { forApplying } from '../build/probe-cache.js';
import { makeReference, type Candidate, type Reference } from '../verify/candidate.js';
import type { Context } from '../context/context.js';
import { CopyBuilder } from '../build/copy-builder.js';
import { makeCuredCandidate } from '../cure/cure.js';
import { accountForCures, writeCures } from '../recipe/cures.js';
import { deliver, requireRoom, unverified } from '../deliver/deliver.js';
import { requirePackageSyntax } from '../build/package-command.js';
import {
  isWorthDelivering,
  measuredWorkloads,
  measureSpeedup,
  type Measured,
} from '../workload/measure/speedup.js';
import { recipeEnvironment } from '../recipe/recipe.js';
import { openProfile, requireSampledProgram, requireUsableProfile } from '../train/supplied-profile.js';
import { requireTraining, thinTraining, trainProfile } from '../train/train.js';
import { claimFor, type Claim } from '../verify/claim.js';
import { projectCompiles } from '../intercept/ledger.js';
import { withHelpersMarked } from '../profile/match.js';
import { profileDestination, saveProfile } from '../profile/saved.js';
import { isInside, realPath, remove, writeJson } from '../system/files.js';
import type { Recipe } from '../ingredients/recipe.js';
import { Delivery } from '../workspace/delivery.js';
import { operate, type Options } from './operate.js';
import type { Result } from './result.js';

export interface RunOptions extends Options {
  /** Default: true. */
  measure?: boolean;
  minMatch?: number;
  minSpeedup?: number;
  /** A saved profile, a compiler's own or a recording, which takes the place of the training. */
  profile?: string;
  saveProfile?: string;
  /** The folder to deliver to. Default: `.pgokit/out`. */
  out?: string;
  /** Fails, and delivers nothing, where `verified` would be false. */
  requireVerified?: boolean;
  /** For `tune`, goes on from the last search. `run` accepts it, and always reuses what it can. */
  resume?: boolean;
  /** In seconds. With 0, a failure ends the run without a search for a cure. */
  cureBudget?: number;
  /** Saves the cures in the config. */
  write?: boolean;
  /** A file descriptor. If it is a regular file's, every run of a workload reads that file as its standard input. */
  stdin?: number;
}

export const run = (options: RunOptions = {}): Promise<Result> =>
  operate('run', options, async (given, result) => {
    const context = options.profile === undefined ? given : forApplying(given);
    const { time: seconds, precision } = context.config.measure;
    const delivery = await beginRun(context, result, options);
    const supplied =
      options.profile === undefined ? undefined : await openProfile(context, options.profile, delivery);
    const recipe = supplied?.recipe ?? context.config.recipe ?? {};
    // This fails if a tool of the recipe is missing or too old.
    await recipeEnvironment(context, recipe);
    const builder = await CopyBuilder.open(context, delivery);
    const baseline = await builder.build(context, { purpose: 'baseline' });
    if (supplied) requireUsableProfile(baseline, supplied);
    const reference = await makeReference(context, builder, baseline);
    if (supplied) requireSampledProgram(baseline, supplied);
    requireRoom(context, delivery, baseline);

    const budget = options.cureBudget ?? context.config.cure_budget;
    const candidate = await makeCuredCandidate(context, reference, {
      recipe,
      budget,
      retrainingBudget: supplied ? 0 : budget,
      async train(cured, known) {
        if (supplied) return { ...supplied, recipe: cured };
        const profile = await trainProfile(context, reference, cured, { known });
        thinTraining(profile).forEach(context.report);
        return profile;
      },
    });
    takeAccounts(context, result, candidate.build, candidate.accounts, options.minMatch);
    // The measurement is long, and cannot change the claim.
    if (options.requireVerified) earnedClaim(context, candidate, options);

    const measured =
      options.measure === false || measuredWorkloads(context).length === 0
        ? undefined
        : await context.stage('measure', () =>
            measureSpeedup(context, reference, candidate.build, { seconds, precision }),
          );
    await endRun(context, result, { delivery, reference, candidate, measured }, options);
    if (options.write) writeCures(context, candidate.profile.recipe, projectCompiles(candidate.build));
  });

/** Reports wrong usage before the long builds begin. */
export async function beginRun(context: Context, result: Result, options: RunOptions): Promise<Delivery> {
  if (options.profile === undefined) requireTraining(context, ' or --profile');
  if (
    options.minSpeedup !== undefined &&
    (options.measure === false || measuredWorkloads(context).length === 0)
  )
    throw badUsage('--min-speedup needs a measurement.', 'Give a workload, and leave --no-measure out.');
  checkArtifactGlobs(context.config.artifacts);
  if (options.saveProfile !== undefined) checkProfileFolder(context, options.saveProfile);
  remove(context.state.subfolder('damaged'));
  const { out } = options;
  if (out?.trim() === '') throw badUsage('--out is empty.', 'Check its quoting.');
  const delivery = new Delivery(context.state, out && realPath(path.resolve(context.cwd, out)));
  result.out = delivery.out && out;
  result.earlierDelivery = delivery.markAsEarlier() || undefined;
  await requirePackageSyntax(context);
  return delivery;
}

function checkProfileFolder({ cwd, state }: Context, named: string): void {
  if (isInside(realPath(state.path('out')), realPath(profileDestination(path.resolve(cwd, named)))))
    throw new Failure(
      'bad-destination',
      `Cannot save the profile in ${named}: each delivery replaces all of .pgokit/out.`,
      'Name another place.',
    );
}

/** Puts the accounts into the result, and saves them for `explain`, before a low match can fail the command. */
export function takeAccounts(
  { ledgerFile, report }: Context,
  result: Result,
  build: AccountedBuild & { spec: { recipe: Recipe } },
  accounts: Accounts,
  minMatch?: number,
): void {
  Object.assign(result, accounts);
  result.cures = accountForCures(report, build.spec.recipe, projectCompiles(build));
  writeJson(ledgerFile('units.json'), accounts.units);
  requireMatch(build, accounts, minMatch);
}

function earnedClaim(
  { config, report }: Context,
  { findings, build }: Candidate,
  { profile, requireVerified }: RunOptions,
): Claim {
  const { diagnostics, ...claim } = claimFor(
    findings,
    build.inventory,
    profile === undefined ? config.train : [],
  );
  if (requireVerified && !claim.verified)
    throw unverified(claim.verification, diagnostics.at(-1)?.fix ?? 'Add a workload or a `test`.');
  diagnostics.forEach(report);
  return claim;
}

/** Delivers the candidate, or the baseline if that measured faster, and saves the profile. */
export async function endRun(
  context: Context,
  result: Result,
  {
    delivery,
    reference,
    candidate,
    measured,
  }: { delivery: Delivery; reference: Reference; candidate: Candidate; measured?: Measured },
  options: RunOptions,
): Promise<void> {
  const { minSpeedup, profile, saveProfile: destination } = options;
  const { builder, baseline } = reference;
  Object.assign(result, measured, { reuse: builder.cache.totals });
  const { build } =
    !measured || isWorthDelivering(measured, context.report, minSpeedup)
      ? candidate
      : reference.baselineRuns.tested;
  const earned = earnedClaim(context, candidate, options);
  const handed = await context.stage('deliver', () =>
    deliver(context, delivery, { baseline, build }, earned, options.requireVerified),
  );
  Object.assign(result, { delivered: build.spec.purpose, ...handed, earlierDelivery: undefined });
  const passed = withHelpersMarked(candidate.profile, await matchOf(candidate.build, candidate.profile));
  // Only now has the profile passed every check, so only now may it replace one that the user relies on.
  if (profile === undefined) saveProfile(passed, context.state.subfolder('profile'));
  if (destination !== undefined)
    saveProfile(passed, profileDestination(path.resolve(context.cwd, destination)));
  // The baseline stays too, so that the next run copies only what has changed.
  await builder.discardAllBut([baseline, build], context.signal);
}
