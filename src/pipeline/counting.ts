// Runs workloads in an instrumented build, and turns what they write into a profile.
import fs from 'node:fs';
import path from 'node:path';
import { Failure, note, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { Pass } from '../phases/instrument.js';
import { combineProfiles } from '../profile/combine.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { withUnits } from '../profile/units.js';
import { makeFolder } from '../system/files.js';
import { collectCounts } from '../training/collect.js';
import { RawFolder } from '../training/raw-folder.js';
import { runWorkload, type WorkloadOptions } from '../workloads/run.js';
import { lastingCompiles, type Build } from './build.js';
import type { Session } from './session.js';

const BUILD_AS_WORKLOAD = 'the build';

export interface TrainingItem {
  name: string;
  weight: number | undefined;
  /** Absent for the build itself, whose counts are already there. */
  workload?: Workload;
  options?: Omit<WorkloadOptions, 'log'>;
}

/** Once any workload has a weight, all have one, so that a shard is weighed the same as in a whole run. */
export function trainingItems({ config }: Session): TrainingItem[] {
  const usual = config.train.some(({ weight }) => weight !== undefined) ? 1 : undefined;
  return [
    ...(config.train_on_build ? [{ name: BUILD_AS_WORKLOAD, weight: usual }] : []),
    ...config.train.map((workload) => ({
      name: workloadName(workload),
      weight: workload.weight ?? usual,
      workload,
    })),
  ];
}

/** Gathers counts over one pass or several. */
export class Training {
  /** A workload's share is set only when all its passes are in. */
  private readonly unfinished = new Map<TrainingItem, Profile>();
  private readonly silent: string[] = [];
  private profile: Profile | undefined;

  constructor(
    private readonly session: Session,
    private readonly items: readonly TrainingItem[],
  ) {}

  async runPass(build: Build, pass: Pass, isLast: boolean): Promise<void> {
    const { session, items } = this;
    for (const [index, item] of items.entries()) {
      const counted = await this.count(
        build,
        pass,
        item,
        session.state.path('logs', `${build.name}-train-${index + 1}`),
      );
      const described = withUnits(counted, lastingCompiles(build));
      const earlier = this.unfinished.get(item);
      this.unfinished.set(item, earlier ? combineProfiles(earlier, described) : described);
      if (isLast) this.finish(item);
      session.emit({ type: 'progress', done: index + 1, expected: items.length, unit: 'workload' });
    }
    new RawFolder(pass.rawFolder).clear();
  }

  result(): Profile {
    if (this.profile && this.silent.length === 0) return this.profile;
    throw new Failure(
      'no-counts',
      `No instrumented code ran in the training by ${listSome(this.silent.map((name) => `\`${name}\``))}.`,
      'Make it run the program that the build makes, by a path relative to the root, and not an installed copy.',
    );
  }

  private finish(item: TrainingItem): void {
    const counted = this.unfinished.get(item);
    this.unfinished.delete(item);
    const counts = counted ? totalCounts(counted) : 0;
    if (!counted || counts === 0) {
      this.silent.push(item.name);
      return;
    }
    const weighed = {
      ...counted,
      recipe: this.session.config.recipe,
      workloads: [{ name: item.name, counts, weight: item.weight }],
    };
    this.profile = this.profile ? combineProfiles(this.profile, weighed) : combineProfiles(weighed);
  }

  /** One workload's counts in one pass, with no weight. */
  async count(
    build: Build,
    pass: Pass,
    { name, workload, options }: TrainingItem,
    log: string,
  ): Promise<Profile> {
    if (!workload) return this.collect(build, pass);
    const raw = new RawFolder(pass.rawFolder);
    const run = async (prepare: () => void, beforeStop?: () => Promise<void>) => {
      // Generators and configure checks have written there during the build.
      raw.clear();
      raw.shareCounterFiles(build.ledger.compiles().flatMap(({ gcov }) => gcov?.counterFile ?? []));
      prepare();
      await runWorkload(workload, build, { ...options, log, beforeStop });
      return this.collect(build, pass);
    };
    const first =
      workload.serve === undefined
        ? await run(() => undefined)
        : await run(
            () => raw.startWatching(),
            () => raw.flush(),
          );
    if (raw.unsavedProcesses().length === 0) return first;

    const message = `\`${name}\` ended a process without letting it save, so it ran again with counts saved along the way.`;
    this.session.report(
      note(
        'killed-outright',
        message,
        'Start the server with `serve`, or stop it with SIGTERM, to keep its last counts too.',
      ),
    );
    const second = await run(() => {
      raw.startWatching();
      raw.keepFlushing();
    });
    return totalCounts(second) > totalCounts(first) ? second : first;
  }

  private async collect({ ledger, tree }: Build, { rawFolder, settings, merger }: Pass): Promise<Profile> {
    const { state, env, signal, report } = this.session;
    const source = { raw: new RawFolder(rawFolder), tree, settings, merger, entries: ledger.compiles() };
    const { profile, damaged } = await collectCounts(source, { env, signal });
    for (const [file, problem] of damaged) {
      const kept = path.join(makeFolder(state.subfolder('damaged')), path.basename(file));
      fs.rmSync(kept, { force: true });
      fs.copyFileSync(file, kept);
      const fix =
        'A process was killed while it wrote, or the disk was full. Train again if its counts matter.';
      report(warning('damaged-counts', `A raw profile was set aside as ${kept}: ${problem}.`, fix));
    }
    return profile;
  }
}
