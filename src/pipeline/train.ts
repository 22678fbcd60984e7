// `pgokit train`: workloads in place, in the build that `pgokit instrument` made.
import path from 'node:path';
import { Failure, note, UsageFailure } from '../base/diagnostic.js';
import { workloadName, workloadSchema } from '../config/schema.js';
import type { Pass } from '../phases/instrument.js';
import { combineProfiles } from '../profile/combine.js';
import type { Profile } from '../profile/profile.js';
import { checkProfileDestination, holdsProfile, loadProfile, saveProfile } from '../profile/saved.js';
import { buildDifference } from '../profile/units.js';
import { type Build } from './build.js';
import { Training, trainingItems, type TrainingItem } from './counting.js';
import { commandLine, InPlace } from './in-place.js';
import { instrumenting } from './layers.js';
import type { Result } from './result.js';
import { operate, type Options, type Session } from './session.js';

export interface TrainOptions extends Options {
  /** A program and its arguments, or one shell line. Default: the config's workloads. */
  command?: string[];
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
    return [
      {
        name: workloadName(workload),
        weight: undefined,
        workload,
        options: { argv, echo, stdin: 'inherit' },
      },
    ];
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

export async function addCounts(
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
