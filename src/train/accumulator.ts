// Runs the training workloads in instrumented builds, and adds their counts into one weighted profile.
// If a process ends without saving its counts, its workload runs again with counts saved periodically.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure, note, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { workloadName, type Config, type Workload } from '../config/schema.js';
import type { ProfileFormat, Trained } from '../formats/format.js';
import { COMPILER_FORMATS } from '../formats/formats.js';
import type { RawFolder } from '../formats/raw-folder.js';
import { projectCompiles } from '../intercept/ledger.js';
import { combineProfiles } from '../profile/combine.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { unitsOf } from '../profile/units.js';
import { writeWhole } from '../system/files.js';
import { ProcessRunner } from '../workload/process-runner.js';
import type { WorkloadOptions } from '../workload/runner.js';
import { headCommit } from '../workspace/git.js';
import { generatedSources } from '../build/generated-sources.js';
import { instrumentationOf, type Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import { CountImporter } from './count-importer.js';
import { loadGenerators } from './load-generators.js';
import { ignoreFailedWorkload, noSamples, wasSampled, withEnoughSamples } from './sampling.js';

export interface TrainingItem {
  name: string;
  weight: number | undefined;
  /** Absent for `train_on_build`, whose counts the build has already written. */
  workload?: Workload;
  options?: Pick<WorkloadOptions, 'echo' | 'stdin' | 'terminal'> & { argv?: readonly string[] };
  /** A folder of counts from another machine, instead of a workload. */
  from?: string;
}

/** If any workload has a weight, all get one, so that a shard is weighted the same as in an unsharded run. */
export function trainingItems({
  train,
  train_on_build,
}: Pick<Config, 'train' | 'train_on_build'>): TrainingItem[] {
  const usual = train.some(({ weight }) => weight !== undefined) ? 1 : undefined;
  return [
    ...(train_on_build ? [{ name: 'the build', weight: usual }] : []),
    ...train.map((workload) => ({
      name: workloadName(workload),
      weight: workload.weight ?? usual,
      workload,
    })),
  ];
}

/** The counts of one training cycle, over all of its profile groups. */
export class ProfileAccumulator {
  /** Undefined until some workload has produced counts. */
  profile: Profile | undefined;
  /** Counts that await other profile groups. A workload is weighted only once it has run in all of them. */
  private readonly unfinished = new Map<TrainingItem, Profile>();
  private readonly silent: string[] = [];

  constructor(
    private readonly context: Context,
    private readonly items: readonly TrainingItem[],
    private readonly role: 'train' | 'bench' = 'train',
    private readonly importer = new CountImporter(context),
  ) {}

  /** Runs every workload in `build`. `onCounts` receives the unweighted counts of each. */
  async add(build: Build, isLast: boolean, onCounts?: (counts: Profile) => void): Promise<void> {
    const { context, items } = this;
    const { formats, raw } = instrumentationOf(build);
    const commit = await headCommit(context.root, context.env);
    for (const [index, item] of items.entries()) {
      const log = context.logFile(`${build.name}-${this.role}-${index + 1}`);
      // A command that the user typed is not repeated, because it may read stdin and its output is shown.
      const mayRepeat = item.workload !== undefined && !item.options?.stdin;
      const taken =
        item.from === undefined ? undefined : await this.importer.takeFolder(build, item, item.from);
      if (item.from !== undefined && !taken) continue;
      const trained = await withEnoughSamples(
        { name: item.name, mayRepeat, report: context.report },
        async () => taken ?? this.count(build, item, log),
      );
      const units = unitsOf(trained, projectCompiles(build));
      const counted = {
        ...trained,
        units,
        recipe: build.spec.recipe,
        workloads: [],
        commit,
        generated: generatedSources(build),
      };
      onCounts?.(counted);
      const earlier = this.unfinished.get(item);
      const all = earlier ? combineProfiles([earlier, counted], formats) : counted;
      if (isLast) this.weigh(item, all, formats);
      else this.unfinished.set(item, all);
      context.emit({ type: 'progress', done: index + 1, expected: items.length, unit: 'workload' });
    }
    raw.clear();
  }

  /** Fails unless every workload produced counts. Only for a first cycle: a later one may cover part of the code. */
  complete(): Profile {
    if (this.profile && this.silent.length === 0) return this.profile;
    if (this.silent.length === 0) throw noSamples();
    const names = listSome(this.silent.map((name) => `\`${name}\``));
    throw new Failure(
      'no-counts',
      `No instrumented code ran in the ${this.role === 'train' ? 'training by' : '[[bench]]'} ${names}.`,
      'Make it run the program that the build makes, by a path relative to the root, and not an installed copy. If it runs on another machine, copy its counts into $PGOKIT_COUNTS.',
    );
  }

  private weigh(item: TrainingItem, counted: Profile, formats: readonly ProfileFormat[]): void {
    this.unfinished.delete(item);
    const counts = totalCounts(counted, formats);
    const weighed = {
      ...counted,
      workloads: [{ name: item.name, counts, weight: item.weight, ...this.importer.sourcesOf(item) }],
    };
    if (counts > 0)
      this.profile = combineProfiles(this.profile ? [this.profile, weighed] : [weighed], formats);
    else if (!wasSampled(counted)) this.silent.push(item.name);
  }

  private async count(build: Build, item: TrainingItem, log: string): Promise<Trained> {
    const { name, workload, options } = item;
    const instrumentation = instrumentationOf(build);
    const { raw, formats } = instrumentation;
    const collect = async (hasLostCounts = false): Promise<RunCounts> => {
      const damaged: RunCounts['damaged'] = [];
      const trained = await instrumentation.collect(build.ledger.succeeded(), (file, problem) =>
        damaged.push({ name: path.basename(file), bytes: fs.readFileSync(file), problem }),
      );
      return { trained: await this.importer.addCopied(build, item, trained), damaged, hasLostCounts };
    };
    if (!workload) return this.keep(await collect());
    const run = async (saving: 'at-exit' | 'on-request' | 'all-along') => {
      await new ProcessRunner(this.context).run(build, workload, {
        ...options,
        log,
        undo: 'never',
        wrap: (argv) => instrumentation.wrap(options?.argv ?? argv),
        tracesServer: true,
        afterSetup() {
          instrumentation.reset(build.ledger.compiles());
          if (saving !== 'at-exit') raw.startWatching();
          if (saving === 'all-along') raw.keepFlushing();
        },
        beforeRun: (serverLoaded) => raw.leaveOut(loadGenerators(build, serverLoaded)),
        afterRun: saving === 'on-request' ? () => raw.flush() : undefined,
      });
      return collect(raw.hasLostCounts([`${log}.log`, `${log}.out`]));
    };
    const first = await run(workload.serve === undefined ? 'at-exit' : 'on-request');
    if (!first.hasLostCounts) return this.keep(first);
    const [advice, processes] = [adviceOnUnsaved(raw), raw.unsavedNames()];

    // If this run fails, the first run's counts are still worth having.
    const second = (await run('all-along').catch(ignoreFailedWorkload)) ?? first;
    const total = ({ trained }: RunCounts) => totalCounts(trained, formats);
    const named = processes.length > 0 ? ` (${listSome(unique(processes))})` : '';
    const subject = `A process of \`${name}\`${named}`;
    this.context.report((second.hasLostCounts ? countsUnsaved : ranAgain)(subject, advice));
    return this.keep(total(second) > total(first) ? second : first);
  }

  private keep({ trained, damaged, hasLostCounts }: RunCounts): Trained {
    for (const { name, bytes, problem } of damaged) {
      const kept = this.context.state.path('damaged', name);
      writeWhole(kept, bytes);
      const cause = hasLostCounts ? ' A process of that run ended before it had finished saving.' : '';
      const message = `A raw profile was set aside as ${kept}: ${problem}.${cause}`;
      this.context.report(warning('damaged-counts', message, 'Train again if its counts matter.'));
    }
    return trained;
  }
}

interface RunCounts {
  trained: Trained;
  damaged: { name: string; bytes: Buffer; problem: string }[];
  hasLostCounts: boolean;
}

/** A format's own advice, if one of the processes that did not save was of that format. */
const adviceOnUnsaved = (raw: RawFolder) =>
  COMPILER_FORMATS.find(
    ({ unsaved }) => unsaved && raw.unsavedMarkers().some((name) => name.endsWith(unsaved.marker)),
  )?.unsaved?.advice;

const ranAgain = (subject: string, advice: string | undefined) =>
  note(
    'killed-outright',
    `${subject} ended without saving its counts, so the workload ran again with counts saved periodically.`,
    advice ??
      'If it is a server that gets SIGKILL, start it with `serve`, or stop it with SIGTERM, to keep its last counts too.',
  );

const countsUnsaved = (subject: string, advice: string | undefined) =>
  warning(
    'counts-unsaved',
    `${subject} ended without saving its counts, and a second run did not get them either. The code that it ran is missing from the profile.`,
    advice ??
      'If that code is hot, let the process write files while it is trained on, and end by `exit` or a signal that can be caught.',
  );
