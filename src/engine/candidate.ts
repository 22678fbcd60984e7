// The baseline that builds are held against, and all that an optimized build must pass before it is measured or delivered.
import { REFINEMENTS } from '../formats/formats.js';
import { lastingCompiles } from '../intercept/ledger.js';
import { hasCounts, type Profile } from '../profile/profile.js';
import type { Bench } from '../workloads/measure/bench.js';
import type { Artifact } from '../workspace/delivery.js';
import { cameWithSnapshot } from '../workspace/snapshot.js';
import { accountFor, reportSkipped, type Accounts } from './accounts.js';
import { findArtifacts } from './artifacts.js';
import { requireCompiles } from './build.js';
import type { Build, BuildSpec } from './builder.js';
import type { Context } from './context.js';
import type { CopyBuilder } from './copy-builder.js';
import { blamed } from './cure/fault.js';
import { checkedArtifacts, runTests } from './deliver.js';
import { requireHardening } from './hardening.js';
import { benchesFor, measuredWorkloads } from './measure.js';
import { describeUnseen, unseenInputs } from './provenance.js';
import { observeBaseline, refuseInstrumented, verifyBehaviour, type Expectation } from './verify.js';

export interface Reference {
  builder: CopyBuilder;
  baseline: Build;
  expected: readonly Expectation[];
  benches: readonly Bench[];
}

export interface Candidate {
  profile: Profile;
  build: Build;
  artifacts: Artifact[];
  accounts: Accounts;
  buildSeconds: number;
}

/** For a command that only looks. */
export async function buildBaseline(
  context: Context,
  builder: CopyBuilder,
  layers?: BuildSpec['layers'],
): Promise<Build> {
  const baseline = await builder.build(context, { purpose: 'baseline', layers });
  requireCompiles(baseline);
  return baseline;
}

/** A workload may be what compiles, so the baseline's compiles are judged only after the workloads. */
export async function makeReference(
  context: Context,
  builder: CopyBuilder,
  baseline: Build,
): Promise<Reference> {
  const { config, report } = context;
  const { snapshot, resumption } = builder;
  const expected = await resumption.stage<Expectation[]>(context, {
    name: 'baseline workloads',
    place: 'observations',
    inputs: () => ({ 'the workloads': [config.train, config.bench] }),
    make: () => observeBaseline(context, baseline),
    save: (product) => product,
    restore: (saved) => Promise.resolve(saved as Expectation[]),
  });
  builder.refuseStrays(baseline);
  const isOld = (file: string) => cameWithSnapshot(snapshot, baseline.root, baseline.tree.name(file));
  describeUnseen(unseenInputs(baseline, isOld)).forEach(report);
  requireCompiles(baseline);
  reportSkipped(report, lastingCompiles(baseline));
  // A misspelled artifact should not cost two more builds. One that `test` makes is not there yet.
  if (config.test === undefined) findArtifacts(baseline, snapshot, config.artifacts);
  return { builder, baseline, expected, benches: benchesFor(context, measuredWorkloads(context)) };
}

export async function makeCandidate(
  context: Context,
  reference: Reference,
  profile: Profile,
): Promise<Candidate> {
  const started = performance.now();
  const build = await reference.builder.build(context, { purpose: 'optimized', profile });
  const buildSeconds = (performance.now() - started) / 1000;
  try {
    return await context.stage('verify', async () => {
      const artifacts = await verifyCandidate(context, reference, build, profile);
      return { profile, build, buildSeconds, artifacts, accounts: await accountFor(context, build, profile) };
    });
  } catch (cause) {
    build.close();
    throw blamed(cause, build.spec);
  }
}

async function verifyCandidate(
  context: Context,
  { builder, baseline, expected }: Reference,
  build: Build,
  profile: Profile,
): Promise<Artifact[]> {
  await runTests(context, build);
  const artifacts = await checkedArtifacts(context, build, builder.snapshot, () =>
    verifyBehaviour(context, baseline, expected, build),
  );
  const files = artifacts.map((artifact) => build.tree.path(artifact.path));
  const plainTwin = (file: string) => baseline.tree.path(build.tree.name(file));
  refuseInstrumented(context, files, plainTwin);
  for (const file of files)
    await requireHardening(plainTwin(file), file, build.tree.name(file), profile.recipe, context.env);
  for (const format of REFINEMENTS.filter((each) => hasCounts(profile, each)))
    format.advice?.(files, build.tree, context.env).forEach(context.report);
  return artifacts;
}
