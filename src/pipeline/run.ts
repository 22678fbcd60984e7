// `pgokit run`: baseline, instrument, train, optimize, verify, measure, deliver.
import path from 'node:path';
import { UsageFailure } from '../base/diagnostic.js';
import type { Profile } from '../profile/profile.js';
import { checkProfileDestination, saveProfile } from '../profile/saved.js';
import { writeJson } from '../system/files.js';
import { Delivery } from '../workspace/delivery.js';
import { checkArtifactGlobs } from './artifacts.js';
import { trainingItems } from './counting.js';
import { checkedArtifacts, deliver, runTests } from './deliver.js';
import { chooseFaster, measuredWorkloads } from './measuring.js';
import { verifyOptimized } from './qualifying.js';
import { RunBuilds } from './run-builds.js';
import type { Result } from './result.js';
import { operate, type Options, type Session } from './session.js';
import { openProfile } from './supplied-profile.js';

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
    const builds = await RunBuilds.start(session, delivery, options.resume ?? false);
    const { snapshot } = builds.copies;

    const baseline = await builds.buildBaseline();
    const expected = await builds.observeBaseline(baseline);
    const profile = supplied ?? (await builds.train(baseline));
    keepProfile(session, profile, !supplied, options.saveProfile);
    const { optimized, use } = await builds.buildOptimized(baseline, profile);

    const check = () =>
      verifyOptimized(
        session,
        { baseline, expected, snapshot },
        { optimized, use, profile },
        options.minMatch,
      );
    let artifacts = await session.stage('verify', () => check().finally(() => keepUnits(session)));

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

export function keepProfile(
  { state, cwd }: Session,
  profile: Profile,
  isNew: boolean,
  alsoIn: string | undefined,
): void {
  if (isNew) saveProfile(profile, state.subfolder('profile'));
  if (alsoIn !== undefined) saveProfile(profile, path.resolve(cwd, alsoIn));
}

/** For `explain`. */
export const keepUnits = ({ state, result }: Session): void =>
  writeJson(state.path('ledgers', 'copies', 'units.json'), result.units);

export function checkOptions(
  session: Session,
  { profile, saveProfile, measure, minSpeedup }: RunOptions,
): void {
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
