// `pgokit run`: baseline, instrument, train, optimize, verify, measure, deliver.
import path from 'node:path';
import { UsageFailure } from '../base/diagnostic.js';
import { checkProfileDestination, saveProfile } from '../profile/saved.js';
import { writeJson } from '../system/files.js';
import { Delivery } from '../workspace/delivery.js';
import { accountForProfile } from './accounting.js';
import { checkArtifactGlobs } from './artifacts.js';
import { Copies } from './copies.js';
import { trainingItems } from './counting.js';
import { checkedArtifacts, deliver, runTests } from './deliver.js';
import { chooseFaster, measuredWorkloads } from './measuring.js';
import { RunBuilds } from './run-builds.js';
import type { Result } from './result.js';
import { operate, type Options, type Session } from './session.js';
import { openProfile } from './supplied-profile.js';
import { refuseInstrumented, verifyBehaviour } from './verify.js';

export interface RunOptions extends Options {
  /** Default: true. */
  measure?: boolean;
  minMatch?: number;
  minSpeedup?: number;
  /** A saved profile or a .profdata file, which takes the place of the training. */
  profile?: string;
  saveProfile?: string;
  resume?: boolean;
}

export const run = (options: RunOptions = {}): Promise<Result> =>
  operate('run', options, async (session) => {
    const { config, result, state } = session;
    checkOptions(session, options);
    const delivery = new Delivery(state);
    result.earlierDelivery = delivery.markAsEarlier() || undefined;
    const supplied = options.profile === undefined ? undefined : await openProfile(session, options.profile);
    const builds = new RunBuilds(session, await Copies.take(session), delivery, options.resume ?? false);
    const { snapshot } = builds.copies;

    const baseline = await builds.buildBaseline();
    const expected = await builds.observeBaseline(baseline);
    const profile = supplied ?? (await builds.train(baseline));
    if (options.saveProfile !== undefined)
      saveProfile(profile, path.resolve(session.cwd, options.saveProfile));
    const { optimized, use } = await builds.buildOptimized(baseline, profile);

    let artifacts = await session.stage('verify', async () => {
      await runTests(session, optimized);
      const checked = await checkedArtifacts(session, optimized, snapshot, () =>
        verifyBehaviour(session, baseline, expected, optimized),
      );
      const files = checked.map((artifact) => optimized.tree.path(artifact.path));
      refuseInstrumented(session, files, (file) => baseline.tree.path(optimized.tree.name(file)));
      await accountForProfile(session, optimized, profile, {
        minMatch: options.minMatch,
        tookFlags: use.tookFlags(),
      }).finally(() => writeJson(state.path('ledgers', 'copies', 'units.json'), result.units));
      return checked;
    });

    let winner = optimized;
    if (options.measure !== false && measuredWorkloads(session).length > 0) {
      const limits = { seconds: config.measure.time, precision: config.measure.precision };
      winner = await session.stage('measure', () =>
        chooseFaster(session, baseline, optimized, limits, options.minSpeedup),
      );
    }
    if (winner === baseline)
      artifacts = await checkedArtifacts(session, baseline, snapshot, () => runTests(session, baseline));
    await session.stage('deliver', () => deliver(session, delivery, winner, artifacts));
    builds.discardAllBut(winner);
  });

function checkOptions(session: Session, { profile, saveProfile, measure, minSpeedup }: RunOptions): void {
  const { config } = session;
  if (config.build !== undefined && profile === undefined && trainingItems(session).length === 0) {
    throw new UsageFailure(
      'bad-usage',
      'There is nothing to train on.',
      'Pass --train or --profile, or add a [[train]] to pgokit.toml.',
    );
  }
  if (minSpeedup !== undefined && (measure === false || measuredWorkloads(session).length === 0)) {
    throw new UsageFailure(
      'bad-usage',
      '--min-speedup needs a measurement.',
      'Give a workload, and leave --no-measure out.',
    );
  }
  checkArtifactGlobs(config.artifacts);
  if (saveProfile !== undefined) checkProfileDestination(path.resolve(session.cwd, saveProfile));
}
