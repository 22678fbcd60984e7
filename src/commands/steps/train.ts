// `pgokit train`: runs workloads in the user's own tree, on the build that `pgokit instrument` made.
import path from 'node:path';
import { badUsage, Failure, note } from '../../base/diagnostic.js';
import { redact } from '../../base/redaction.js';
import { workloadName, workloadSchema } from '../../config/schema.js';
import { instrumentationOf, type Build } from '../../build/builder.js';
import type { Context } from '../../context/context.js';
import { originsOf } from '../../train/copied-counts.js';
import { commandLine, InPlaceBuilder } from '../../build/in-place-builder.js';
import { CountImporter } from '../../train/count-importer.js';
import { ProfileAccumulator, trainingItems, type TrainingItem } from '../../train/accumulator.js';
import { projectCompiles } from '../../intercept/ledger.js';
import { combineProfiles } from '../../profile/combine.js';
import type { Profile } from '../../profile/profile.js';
import {
  holdsProfile,
  intactProfile,
  loadProfile,
  profileDestination,
  saveProfile,
} from '../../profile/saved.js';
import { buildDifference, unitsOf } from '../../profile/units.js';
import type { Terminal } from '../../system/terminal.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';

export interface TrainOptions extends Options {
  /** A program and its arguments, or one shell command. Default: the config's workloads. */
  command?: string[];
  /** Folders of counts from other machines, to add instead of running workloads. */
  from?: string[];
  /** The share of `command`, or of each folder, in the profile. */
  weight?: number;
  /** Runs every `count`th workload, from number `index`, which starts at 1. */
  shard?: { index: number; count: number };
  /** The profile to add to. Default: `.pgokit/profile`. */
  profile?: string;
  /** Lets `command` use this process's terminal. */
  terminal?: Terminal;
}

export const train = ({
  command = [],
  from = [],
  weight,
  shard,
  profile,
  terminal,
  ...options
}: TrainOptions = {}): Promise<Result> =>
  operate('train', options, async (context, result) => {
    if (from.length > 0 && (command.length > 0 || shard))
      throw badUsage('--from runs nothing, so it takes no command and no --shard.', 'Use two commands.');
    if (weight !== undefined && (from.length + command.length === 0 || !(weight > 0 && weight < Infinity)))
      throw badUsage(
        '--weight takes a positive number, and goes with --from or a command.',
        'A configured workload has its `weight` in pgokit.toml.',
      );
    const chosen =
      from.length > 0 ? foldersToAdd(context, from) : chooseWorkloads(context, command, shard, terminal);
    const items = chosen.map((item) => ({ ...item, weight: weight ?? item.weight }));
    const build = await new InPlaceBuilder(context).reopen(context);
    result.workloads = (await addToProfile(context, build, items, profile)).workloads;
  });

const foldersToAdd = ({ cwd }: Context, folders: readonly string[]): TrainingItem[] =>
  folders.map((folder) => ({
    name: `counts from ${redact(folder)}`,
    weight: undefined,
    from: path.resolve(cwd, folder),
  }));

function chooseWorkloads(
  context: Context,
  command: readonly string[],
  shard: TrainOptions['shard'],
  terminal: Terminal | undefined,
): TrainingItem[] {
  const echo = (stream: 'stdout' | 'stderr', data: Buffer) => context.emit({ type: 'output', stream, data });
  if (command.length > 0) {
    if (shard)
      throw badUsage(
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
    throw badUsage(
      'There is nothing to train on.',
      'Give a command after --, or add a [[train]] to pgokit.toml.',
    );
  if (index > items.length)
    throw badUsage(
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
  const untrained = { settings: instrumentationOf(build).settings, units: [], counts: {} };
  const isKept =
    earlier &&
    !buildDifference(earlier, {
      ...earlier,
      ...untrained,
      units: unitsOf(untrained, projectCompiles(build)),
    });
  const accumulator = new ProfileAccumulator(
    context,
    items,
    'train',
    new CountImporter(context, originsOf(isKept ? earlier.workloads : [])),
  );
  await context.stage('training', () => accumulator.add(build, true));
  if (isKept && !accumulator.profile && items.every(({ from }) => from)) return earlier;
  let profile = accumulator.complete();
  const difference = earlier && buildDifference(earlier, profile);
  if (earlier && difference === undefined) profile = combineProfiles([earlier, profile]);
  else if (difference !== undefined && named !== undefined) {
    throw new Failure(
      'different-builds',
      `The profile in ${folder} was trained on a different build: ${difference}.`,
      'Remove it, or name another folder.',
    );
  } else if (difference !== undefined) {
    context.report(
      note(
        'profile-replaced',
        `The earlier profile was trained on a different build (${difference}), so it was replaced.`,
        'Train again on any earlier workloads that the profile should include.',
      ),
    );
  }
  saveProfile(profile, folder);
  return profile;
}
