// Makes the reference (the baseline with its recorded runs) and candidates (optimized builds that have passed every check
// against it). Only a candidate or the baseline is ever measured or delivered.
import type { TimeProfile } from '../base/time-profile.js';
import { REFINEMENTS } from '../formats/formats.js';
import { projectCompiles } from '../intercept/ledger.js';
import { hasCounts, type Profile } from '../profile/profile.js';
import type { MeasuredWorkload } from '../workload/measure/measured-workload.js';
import { accountFor, reportSkipped, type Accounts } from '../build/accounts.js';
import { requireCompiles } from '../build/build.js';
import type { Build } from '../build/builder.js';
import type { BuildObservers } from '../build/spec.js';
import type { Context } from '../context/context.js';
import type { CopyBuilder } from '../build/copy-builder.js';
import { blamed } from '../build/fault.js';
import { requirePackageCommands } from '../build/package-command.js';
import { benchesFor, measuredWorkloads } from '../workload/measure/speedup.js';
import { timeElsewhereNote } from '../workload/sampling/advice.js';
import { describeUnseen, unseenInputs } from '../build/provenance.js';
import { verifyBehaviour } from './behaviour.js';
import type { Verification } from './claim.js';
import { checkBinaries } from './binary-checks.js';
import { verifiedWorkloads } from './build-under-test.js';
import { BaselineRuns } from './baseline-runs.js';

export interface Reference {
  builder: CopyBuilder;
  baseline: Build;
  baselineRuns: BaselineRuns;
  benches: readonly MeasuredWorkload[];
  /** Where the baseline's time goes, or why that is unknown. */
  time: TimeProfile | string;
}

export interface Candidate {
  profile: Profile;
  build: Build;
  findings: Verification;
  accounts: Accounts;
}

/** For a command that only analyses the build, and verifies nothing. */
export async function buildBaseline(
  context: Context,
  builder: CopyBuilder,
  observers?: BuildObservers,
): Promise<Build> {
  const baseline = await builder.build(context, { purpose: 'baseline' }, observers);
  requireCompiles(baseline);
  return baseline;
}

/** A workload may be what compiles, so the baseline's compiles are checked only after the workloads. */
export async function makeReference(
  context: Context,
  builder: CopyBuilder,
  baseline: Build,
  { isForSearch = false } = {},
): Promise<Reference> {
  const { report } = context;
  await baseline.inventory.list();
  const baselineRuns = await BaselineRuns.observe(context, baseline);
  builder.refuseStrays(baseline);
  const isOld = (file: string) => baseline.inventory.isOld(baseline.tree.name(file));
  describeUnseen(baseline, unseenInputs(baseline, isOld)).forEach(report);
  requireCompiles(baseline);
  reportSkipped(report, projectCompiles(baseline));
  // A misspelled artifact or `package` should not cost two more builds.
  await baseline.inventory.finish(report);
  await requirePackageCommands(context, baseline, [...baseline.inventory.lateArtifacts.keys()]);
  const benches = benchesFor(context, measuredWorkloads(context));
  return { builder, baseline, baselineRuns, benches, time: reportTime(context, baselineRuns, isForSearch) };
}

/** Takes the workloads that are measured, and the training too if those alone give no profile. */
function reportTime(
  context: Context,
  baselineRuns: BaselineRuns,
  isForSearch: boolean,
): TimeProfile | string {
  const workloads = measuredWorkloads(context);
  const time = baselineRuns.timeIn(context, workloads);
  if (typeof time === 'string') return baselineRuns.timeIn(context, verifiedWorkloads(context));
  const records = workloads.map((workload) => baselineRuns.firstRunOf(context, workload));
  const hasHelpers =
    workloads.some(({ serve }) => serve !== undefined) || records.some(({ compiles }) => compiles);
  // A workload that runs none of the build's code here gets a warning of its own.
  if (records.every(({ loaded }) => loaded?.ranOwnCode && !loaded.ranElsewhere))
    timeElsewhereNote(time, hasHelpers, isForSearch ? context.config.tune.allow : undefined).forEach(
      context.report,
    );
  return time;
}

/** `build` was optimized with `profile`. It is closed if it fails a check. */
export async function makeCandidate(
  context: Context,
  reference: Reference,
  build: Build,
  profile: Profile,
): Promise<Candidate> {
  try {
    return await context.stage('verify', async () => {
      const findings = await verifyCandidate(context, reference, build, profile);
      const accounts = await accountFor(context, build, profile, reference.time);
      return { profile, build, findings, accounts };
    });
  } catch (cause) {
    build.close();
    throw blamed(cause, build);
  }
}

async function verifyCandidate(
  context: Context,
  { baseline, baselineRuns }: Reference,
  build: Build,
  profile: Profile,
): Promise<Verification> {
  const tested = baselineRuns.underTest(context, build);
  const { inventory } = build;
  await inventory.list();
  const findings = await verifyBehaviour(context, baselineRuns, tested);
  // The baseline has already given the same warnings.
  await inventory.finish(() => undefined);
  const files = inventory.artifacts.map(({ path: label }) => ({ label, file: inventory.fileOf(label) }));
  checkBinaries(context, baseline, build, profile.recipe);
  for (const format of REFINEMENTS.filter((each) => hasCounts(profile, each)))
    format.advice?.(files, context.env).forEach(context.report);
  return findings;
}
