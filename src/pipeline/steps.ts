// The single steps, which work in place: instrument, train, optimize and exec.
import path from 'node:path';
import { Failure, note, UsageFailure, warning } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { unique } from '../base/collections.js';
import { workloadSchema } from '../config/schema.js';
import type { Pass } from '../phases/instrument.js';
import { settingsFor } from '../phases/modes.js';
import { combineProfiles } from '../profile/combine.js';
import { matchProfile } from '../profile/match.js';
import type { Profile } from '../profile/profile.js';
import { checkProfileDestination, holdsProfile, loadProfile, saveProfile } from '../profile/saved.js';
import { buildDifference, compilerOf } from '../profile/units.js';
import { makeFolder, writeJson } from '../system/files.js';
import { RawFolder } from '../training/raw-folder.js';
import { accountForProfile, reportSkipped, unitsOf } from './accounting.js';
import { lastingCompiles, type Build } from './build.js';
import { Training, trainingItems, type TrainingItem } from './counting.js';
import { commandLine, InPlace } from './in-place.js';
import { instrumenting, optimizing } from './layers.js';
import { checkInstrumentSettings } from './own-settings.js';
import { nothingToProfile } from './passes.js';
import type { Result } from './result.js';
import { operate, type Options, type Session } from './session.js';
import { openProfile } from './supplied-profile.js';
import { refuseInstrumented } from './verify.js';

export interface StepOptions extends Options {
  /** A program and its arguments, or one shell line. Default: what the config has. */
  command?: string[];
}

function requireCommand({ config }: Session, command: readonly string[]): void {
  if (command.length > 0 || config.build !== undefined) return;
  throw new UsageFailure(
    'bad-usage',
    'There is no build command.',
    'Give one after --, or set `build` in pgokit.toml.',
  );
}

export const exec = ({ command = [], ...options }: StepOptions = {}): Promise<Result> =>
  operate('exec', options, async (session) => {
    requireCommand(session, command);
    const place = new InPlace(session);
    const build = await place.prepare({ name: 'plain', identity: '' }, { layers: [] });
    await place.run(build, command);
  });

/** With no baseline to learn from, counters are atomic unless the config says otherwise. */
export function openPass(session: Session, group: string | undefined): Pass {
  const formats =
    group === undefined
      ? {}
      : group.startsWith('gcov')
        ? { gcov: group, llvm: null }
        : { llvm: group, gcov: null };
  return {
    rawFolder: session.state.rawFolder(),
    settings: settingsFor(session.config.instrument, () => true),
    formats,
    runtimes: {},
  };
}

export interface InstrumentOptions extends StepOptions {
  /** The one raw format to instrument, for a build whose compilers cannot share a pass. */
  group?: string;
}

export const instrument = ({ command = [], group, ...options }: InstrumentOptions = {}): Promise<Result> =>
  operate('instrument', options, async (session) => {
    requireCommand(session, command);
    const place = new InPlace(session);
    const fresh = openPass(session, group);
    const identity = shortDigest(fresh, session.config.recipe);
    const last = place.lastRecord();
    const pass = (last?.identity === identity && last.pass) || fresh;
    const build = await place.prepare(
      { name: 'instrumented', identity, pass },
      instrumenting(session, place.tree, pass),
    );
    new RawFolder(pass.rawFolder).clear();
    await place.run(build, command);
    place.refuseLeftovers(build);
    accountForPass(session, build, pass);
    const asWorkload = trainingItems(session).filter(({ workload }) => !workload);
    if (asWorkload.length > 0) await addCounts(session, build, pass, asWorkload, undefined);
  });

function accountForPass(session: Session, build: Build, pass: Pass): void {
  const compiles = lastingCompiles(build);
  const formats = Object.values(pass.formats);
  const waiting = compiles.filter(({ format }) => format !== undefined && !formats.includes(format));
  const isInstrumented = ({ format, skip }: (typeof compiles)[number]) =>
    skip === undefined && formats.includes(format ?? '');
  session.result.units = compiles.flatMap((entry) => {
    const skip = waiting.includes(entry) ? 'needs a pass of its own' : entry.skip;
    return unitsOf(
      session,
      { ...entry, skip },
      { profile: isInstrumented(entry) ? 'instrumented' : 'skipped' },
    );
  });
  reportSkipped(session, compiles);
  checkInstrumentSettings(session, compiles);
  for (const [compiler, format] of new Map(waiting.map((entry) => [compilerOf(entry), entry.format ?? '']))) {
    const fix = `After this training, run \`pgokit instrument --group '${format}'\` and train again. \`pgokit run\` does every pass itself.`;
    session.report(
      warning(
        'another-pass-needed',
        `Code from ${compiler} cannot be instrumented in the same program as the rest.`,
        fix,
      ),
    );
  }
  if (!compiles.some(isInstrumented)) throw nothingToProfile(compiles);
}

export interface TrainOptions extends StepOptions {
  /** Runs every `count`th workload, from number `index`, which starts at 1. */
  shard?: { index: number; count: number };
  /** The profile to add to. Default: `.pgokit/profile`. */
  profile?: string;
}

export const train = ({ command = [], shard, profile, ...options }: TrainOptions = {}): Promise<Result> =>
  operate('train', options, async (session) => {
    const items = chooseWorkloads(session, command, shard);
    const place = new InPlace(session);
    const record = place.lastRecord();
    if (record?.name !== 'instrumented' || record.pass?.rawFolder !== session.state.rawFolder()) {
      throw new Failure(
        'not-instrumented',
        'The last build here was not an instrumented one by this user.',
        'Run `pgokit instrument` first.',
      );
    }
    place.record(record);
    const build = await place.open('instrumented', instrumenting(session, place.tree, record.pass));
    await addCounts(session, build, record.pass, items, profile);
  });

function chooseWorkloads(
  session: Session,
  command: readonly string[],
  shard: TrainOptions['shard'],
): TrainingItem[] {
  const echo = (stream: 'stdout' | 'stderr', data: Buffer) => session.emit({ type: 'output', stream, data });
  if (command.length > 0) {
    if (shard)
      throw new UsageFailure(
        'bad-usage',
        '--shard splits the configured workloads, so it takes no command.',
        'Leave one of the two out.',
      );
    const { argv, text } = commandLine(command);
    const workload = workloadSchema.parse({ run: text, cwd: session.cwd });
    return [{ name: text, weight: undefined, workload, options: { argv, echo, stdin: 'inherit' } }];
  }
  const items = trainingItems(session).filter(({ workload }) => workload);
  const { index, count } = shard ?? { index: 1, count: 1 };
  if (items.length === 0)
    throw new UsageFailure(
      'bad-usage',
      'There is nothing to train on.',
      'Give a command after --, or add a [[train]] to pgokit.toml.',
    );
  if (index > items.length)
    throw new UsageFailure(
      'bad-usage',
      `Shard ${index} of ${count} is empty: there are only ${items.length} workloads.`,
      'Use fewer shards.',
    );
  return items.filter((_, position) => position % count === index - 1);
}

async function addCounts(
  session: Session,
  build: Build,
  pass: Pass,
  items: TrainingItem[],
  named: string | undefined,
): Promise<void> {
  const folder = named === undefined ? session.state.subfolder('profile') : path.resolve(session.cwd, named);
  checkProfileDestination(folder);
  const earlier = holdsProfile(folder) ? loadProfile(folder) : undefined;
  const training = new Training(session, items);
  await session.stage('training', () => training.runPass(build, pass, true));
  let profile: Profile = training.result();
  const difference = earlier && buildDifference(earlier, profile);
  if (earlier && difference === undefined) profile = combineProfiles(earlier, profile);
  else if (difference !== undefined && named !== undefined) {
    throw new Failure(
      'different-builds',
      `The profile in ${folder} is of another build: ${difference}.`,
      'Remove it, or name another folder.',
    );
  } else if (difference !== undefined) {
    session.report(
      note(
        'profile-replaced',
        `The earlier profile was of another build (${difference}), so this one starts afresh.`,
        'Nothing to do.',
      ),
    );
  }
  saveProfile(profile, folder);
  session.result.workloads = profile.workloads;
}

export interface OptimizeOptions extends StepOptions {
  /** A saved profile or a .profdata file. Default: `.pgokit/profile`. */
  profile?: string;
  minMatch?: number;
}

/** Its files are named after what they hold, and stay: cargo lists them among a crate's inputs. */
export const inPlaceUseFolder = (session: Session): string =>
  makeFolder(session.state.privateFolder('in-place-caches', 'use'));

export const optimize = ({ command = [], minMatch, ...options }: OptimizeOptions = {}): Promise<Result> =>
  operate('optimize', options, async (session) => {
    requireCommand(session, command);
    const profile = await openProfile(session, options.profile);
    const place = new InPlace(session);
    const use = optimizing(session, place.tree, profile, inPlaceUseFolder(session));
    const build = await place.prepare(
      { name: 'optimized', identity: shortDigest(profile, session.config.recipe) },
      use.phase,
    );
    await place.run(build, command);
    place.refuseLeftovers(
      build,
      matchProfile(profile, build.ledger.compiles()).unbuilt.map(({ output }) => output),
    );
    const links = build.ledger.succeeded().filter(({ link }) => link);
    refuseInstrumented(session, unique(links.map(({ output }) => place.tree.path(output))));
    await accountForProfile(session, build, profile, { minMatch, tookFlags: use.tookFlags() }).finally(() =>
      writeJson(place.file('units.json'), session.result.units),
    );
  });
