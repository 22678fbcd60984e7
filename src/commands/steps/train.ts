// `pgokit train`: workloads in place, in the build that `pgokit instrument` made.
import path from 'node:path';
import { Failure, note, UsageFailure } from '../../base/diagnostic.js';
import { workloadName, workloadSchema } from '../../config/schema.js';
import type { Build } from '../../engine/builder.js';
import type { Context } from '../../engine/context.js';
import { commandLine, InPlaceBuilder } from '../../engine/in-place-builder.js';
import { Tally, trainingItems, type TrainingItem } from '../../engine/tally.js';
import { combineProfiles } from '../../profile/combine.js';
import type { Profile } from '../../profile/profile.js';
import {
  holdsProfile,
  intactProfile,
  loadProfile,
  profileDestination,
  saveProfile,
} from '../../profile/saved.js';
import { buildDifference } from '../../profile/units.js';
import type { Terminal } from '../../system/terminal.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';

export interface TrainOptions extends Options {
  /** A program and its arguments, or one shell line. Default: the config's workloads. */
  command?: string[];
  /** Runs every `count`th workload, from number `index`, which starts at 1. */
  shard?: { index: number; count: number };
  /** The profile to add to. Default: `.pgokit/profile`. */
  profile?: string;
  /** Lets `command` use this process's terminal. */
  terminal?: Terminal;
}

export const train = ({
  command = [],
  shard,
  profile,
  terminal,
  ...options
}: TrainOptions = {}): Promise<Result> =>
  operate('train', options, async (context, result) => {
    const items = chooseWorkloads(context, command, shard, terminal);
    const build = await new InPlaceBuilder(context).reopen(context);
    result.workloads = (await addToProfile(context, build, items, profile)).workloads;
  });

function chooseWorkloads(
  context: Context,
  command: readonly string[],
  shard: TrainOptions['shard'],
  terminal: Terminal | undefined,
): TrainingItem[] {
  const echo = (stream: 'stdout' | 'stderr', data: Buffer) => context.emit({ type: 'output', stream, data });
  if (command.length > 0) {
    if (shard)
      throw new UsageFailure(
        'bad-usage',
        '--shard splits the configured workloads, so it takes no command.',
        'Leave one of the two out.',
      );
    const { argv, text } = commandLine(command);
    const workload = workloadSchema.parse({ run: text, cwd: context.cwd });
    return [
      {
        name: workloadName(workload),
        weight: undefined,
        workload,
        options: { argv, echo, stdin: 'inherit', terminal },
      },
    ];
  }
  const items = trainingItems(context.config).filter(({ workload }) => workload);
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

export async function addToProfile(
  context: Context,
  build: Build,
  items: TrainingItem[],
  named?: string,
): Promise<Profile> {
  const folder =
    named === undefined
      ? context.state.subfolder('profile')
      : profileDestination(path.resolve(context.cwd, named));
  const earlier =
    named !== undefined && holdsProfile(folder) ? loadProfile(folder) : intactProfile(folder, context.report);
  const tally = new Tally(context, items);
  await context.stage('training', () => tally.add(build, true));
  let profile = tally.complete();
  const difference = earlier && buildDifference(earlier, profile);
  if (earlier && difference === undefined) profile = combineProfiles([earlier, profile]);
  else if (difference !== undefined && named !== undefined) {
    throw new Failure(
      'different-builds',
      `The profile in ${folder} is of another build: ${difference}.`,
      'Remove it, or name another folder.',
    );
  } else if (difference !== undefined) {
    context.report(
      note(
        'profile-replaced',
        `The earlier profile was of another build (${difference}), so this one starts afresh.`,
        'Nothing to do.',
      ),
    );
  }
  saveProfile(profile, folder);
  return profile;
}
