// The baseline that builds are held against, and all that an optimized build must pass before it is measured or delivered.
import { REFINEMENTS } from '../formats/formats.js';
import { lastingCompiles } from '../intercept/ledger.js';
import { hasCounts, type Profile } from '../profile/profile.js';
import { binaryKind } from '../binary/binaries.js';
import { isElfImage, linkageOf } from '../binary/linkage.js';
import { isPlainRecipe, type Recipe } from '../ingredients/recipe.js';
import type { MeasuredWorkload } from '../workload/measure/measured-workload.js';
import { cameWithSnapshot } from '../workspace/snapshot.js';
import { accountFor, reportSkipped, type Accounts } from '../build/accounts.js';
import { requireCompiles } from '../build/build.js';
import type { Build } from '../build/builder.js';
import type { BuildObservers } from '../build/spec.js';
import type { Context } from '../context/context.js';
import type { CopyBuilder } from '../build/copy-builder.js';
import { blamed } from '../build/fault.js';
import { requirePackageCommands } from '../build/package-command.js';
import { requireHardening } from '../recipe/hardening.js';
import { benchesFor, measuredWorkloads } from '../workload/measure/speedup.js';
import { needsIn, requireSameCalls, requireSameNeeds, withHostsNeeds } from '../recipe/needs.js';
import { describeUnseen, unseenInputs } from '../build/provenance.js';
import { verifyBehaviour } from './behaviour.js';
import type { Findings } from './claim.js';
import { refuseInstrumented } from './instrumented.js';
import type { Products } from './products.js';
import { BaselineRuns } from './baseline-runs.js';

export interface Reference {
  builder: CopyBuilder;
  baseline: Build;
  baselineRuns: BaselineRuns;
  benches: readonly MeasuredWorkload[];
}

export interface Candidate {
  profile: Profile;
  build: Build;
  products: Products;
  findings: Findings;
  accounts: Accounts;
}

/** For a command that only looks. */
export async function buildBaseline(
  context: Context,
  builder: CopyBuilder,
  observers?: BuildObservers,
): Promise<Build> {
  const baseline = await builder.build(context, { purpose: 'baseline' }, observers);
  requireCompiles(baseline);
  return baseline;
}

/** A workload may be what compiles, so the baseline's compiles are judged only after the workloads. */
export async function makeReference(
  context: Context,
  builder: CopyBuilder,
  baseline: Build,
): Promise<Reference> {
  const { report } = context;
  const { snapshot } = builder;
  const baselineRuns = await BaselineRuns.observe(context, builder, baseline);
  builder.refuseStrays(baseline);
  const isOld = (file: string) => cameWithSnapshot(snapshot, baseline.root, baseline.tree.name(file));
  describeUnseen(baseline, unseenInputs(baseline, isOld)).forEach(report);
  requireCompiles(baseline);
  reportSkipped(report, lastingCompiles(baseline));
  // A misspelled artifact or `package` should not cost two more builds.
  const { products } = baselineRuns.tested;
  await products.finish(report);
  await requirePackageCommands(context, baseline, [...products.madeLater.keys()]);
  return { builder, baseline, baselineRuns, benches: benchesFor(context, measuredWorkloads(context)) };
}

export async function makeCandidate(
  context: Context,
  reference: Reference,
  profile: Profile,
): Promise<Candidate> {
  const build = await reference.builder.build(context, { purpose: 'optimized', profile });
  try {
    return await context.stage('verify', async () => {
      const { products, findings } = await verifyCandidate(context, reference, build, profile);
      const accounts = await accountFor(context, build, profile);
      return { profile, build, products, findings, accounts };
    });
  } catch (cause) {
    build.close();
    throw blamed(cause, build);
  }
}

async function verifyCandidate(
  context: Context,
  { builder, baseline, baselineRuns }: Reference,
  build: Build,
  profile: Profile,
): Promise<Pick<Candidate, 'products' | 'findings'>> {
  const tested = baselineRuns.underTest(context, build, builder.snapshot);
  const { products } = tested;
  const findings = await verifyBehaviour(context, baselineRuns, tested);
  // The baseline has already given the same warnings.
  await products.finish(() => undefined);
  const files = products.artifacts.map(({ path: label }) => ({ label, file: products.fileOf(label) }));
  const plainFiles = new Map(baselineRuns.tested.products.delivered.map(({ label, file }) => [label, file]));
  // The members of packages are among these.
  const suspects = products.delivered.map(({ label, file }) => ({
    label,
    file,
    plain: plainFiles.get(label) ?? baseline.tree.path(label),
  }));
  const prebuilt = products.artifacts.flatMap(({ path: label }) =>
    products.isOld(label) ? { label, file: build.tree.path(label) } : [],
  );
  refuseInstrumented(context, [...suspects, ...prebuilt]);
  if (!isPlainRecipe(profile.recipe)) await requireNoLoss(context, baseline, build, profile.recipe, suspects);
  for (const format of REFINEMENTS.filter((each) => hasCounts(profile, each)))
    format.advice?.(files, context.env).forEach(context.report);
  products.dropUnpacked();
  return { products, findings };
}

/** Holds each delivered file against its `plain` twin in the baseline, for what no recipe may take away. */
async function requireNoLoss(
  { env }: Context,
  baseline: Build,
  build: Build,
  recipe: Recipe,
  twins: readonly { label: string; file: string; plain: string }[],
): Promise<void> {
  const images = [];
  for (const { label, file, plain } of twins) {
    if ([plain, file].every((each) => binaryKind(each) === 'archive')) requireSameCalls(plain, file, label);
    if (![plain, file].every(isElfImage)) continue;
    const read = (each: string) => linkageOf(each, env, `The hardening of ${label}`);
    const [before, after] = await Promise.all([read(plain), read(file)]);
    requireHardening(before, after, label, recipe);
    images.push({ label, before, after, isProgram: binaryKind(plain) === 'program' });
  }
  const programs = images.flatMap(({ isProgram, before }) => (isProgram ? before : []));
  for (const { label, before, after, isProgram } of images) {
    const needs = withHostsNeeds(before, isProgram ? [] : programs);
    requireSameNeeds(needsIn(baseline.tree, needs), needsIn(build.tree, after), label);
  }
}
