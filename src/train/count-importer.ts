// Imports counts from other machines into a training, and reports those that it rejects. A workload may copy such
// counts into PGOKIT_COUNTS, or the user names a folder with `train --from`.
import path from 'node:path';
import { remember, unique } from '../base/collections.js';
import { Failure, note, warning } from '../base/diagnostic.js';
import { plural } from '../base/wording.js';
import type { Trained } from '../formats/format.js';
import { mergeCounts } from '../profile/combine.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { isFile, realPath, statOf } from '../system/files.js';
import { instrumentationOf, type Build } from '../build/builder.js';
import { scratchFor, type Context } from '../context/context.js';
import { CopiedCounts, type CopiedFolder, type RejectedCounts, type Origins } from './copied-counts.js';
import { noSamples, wasSampled } from './sampling.js';

type CountSources = Pick<Profile['workloads'][number], 'origins' | 'ranElsewhere'>;

const LISTED_REJECTIONS = 10;

const COPY_AGAIN =
  'Copy the whole folder again while no program is writing to it. If that does not help, remove the listed files.';

export class CountImporter {
  private readonly known: Origins;
  private readonly sourcesByItem = new Map<object, CountSources>();
  private historyFolder: string | undefined;

  /** `earlier` lists the origins in the profile, if the counts go into a profile that outlasts the command. */
  constructor(
    private readonly context: Context,
    earlier?: Origins,
  ) {
    this.known = { ...earlier };
    if (earlier) this.historyFolder = context.state.path('origins');
  }

  /** Where an item's counts came from, for the profile's list of workloads. */
  sourcesOf(item: object): CountSources | undefined {
    return this.sourcesByItem.get(item);
  }

  /** Adds the counts that a workload copied into PGOKIT_COUNTS to its local counts. */
  async addCopied(build: Build, item: { name: string }, local: Trained): Promise<Trained> {
    const { raw, formats } = instrumentationOf(build);
    const copied = await this.read(build, raw.path);
    const { foreign, damaged } = copied;
    const parts = [local, copied].map(({ counts }) => ({ item: counts, factor: 1 }));
    const hasCounts = Object.keys(copied.origins).length > 0;
    const trained = hasCounts ? { ...local, counts: mergeCounts(parts, formats) } : local;
    if (foreign.length > 0) {
      const message = `\`${item.name}\` copied counts of another build into PGOKIT_COUNTS`;
      const fix =
        'Have it copy the program to the other machine each time, and start with an empty folder there.';
      const detail = describe(foreign, raw.path);
      if (totalCounts(trained, formats) === 0)
        throw new Failure('different-builds', `${message}.`, fix, detail);
      this.context.report(warning('different-builds', `${message}. They were left out.`, fix, detail));
    }
    if (damaged.length > 0) {
      const message = `Some of the counts that \`${item.name}\` copied are truncated or damaged, and are missing from the profile.`;
      this.context.report(warning('damaged-counts', message, COPY_AGAIN, describe(damaged, raw.path)));
    }
    this.accept(item, copied, `\`${item.name}\``);
    return trained;
  }

  /** Imports all of a folder's counts, or fails. Undefined if the profile has them already. */
  async takeFolder(build: Build, item: object, from: string): Promise<Trained | undefined> {
    const empty = (problem: string) =>
      new Failure(
        'no-counts',
        `${from} ${problem}.`,
        'Name a copy of the folder that PGOKIT_COUNTS named when the instrumented program ran.',
      );
    if (!statOf(from)?.isDirectory()) throw empty(isFile(from) ? 'is not a folder' : 'does not exist');
    const copied = await this.read(build, realPath(from));
    const { foreign, damaged, repeats } = copied;
    if (foreign.length > 0)
      throw new Failure(
        'different-builds',
        `${from} has counts that are not from the instrumented build here, so nothing was added.`,
        'Run this build on the other machine, or run `pgokit instrument` on the sources that ran there. If only some of the files are listed, move those away.',
        describe(foreign, realPath(from)),
      );
    if (damaged.length > 0) {
      const message = `${from} has counts that are truncated or damaged, so nothing was added.`;
      throw new Failure('damaged-counts', message, COPY_AGAIN, describe(damaged, realPath(from)));
    }
    const trained = { settings: instrumentationOf(build).settings, units: [], counts: copied.counts };
    const isEmpty = totalCounts(trained) === 0;
    if (isEmpty && repeats === 0) {
      if (copied.hasUnsaved)
        throw empty('has no counts: a program started, but was killed or has not saved yet');
      throw wasSampled(trained) ? noSamples() : empty('has no counts');
    }
    if (repeats > 0) {
      const message = `${isEmpty ? 'All' : 'Some'} of the counts in ${from} are in the profile already, and were not added again.`;
      const fix = 'If you expected new counts, copy the folder again after the program has run.';
      this.context.report(note('counts-repeated', message, fix));
    }
    this.accept(item, copied, from);
    return isEmpty ? undefined : trained;
  }

  private read(build: Build, folder: string): Promise<CopiedFolder> {
    const historyFolder = () => (this.historyFolder ??= scratchFor(this.context));
    return new CopiedCounts(build, this.known, historyFolder).read(folder);
  }

  private accept(item: object, { origins, programs, hasUnsaved }: CopiedFolder, subject: string): void {
    if (hasUnsaved)
      this.context.report(
        warning(
          'counts-unsaved',
          `The counts from ${subject} were copied before one process had saved its own. The code that it ran is missing from the profile.`,
          'Copy them after it has ended by `exit`, or start it with PGOKIT_SAVE_EVERY=10.',
        ),
      );
    if (Object.keys(origins).length === 0) return;
    Object.assign(this.known, origins);
    const sources = remember(this.sourcesByItem, item, (): CountSources => ({}));
    sources.origins = { ...sources.origins, ...origins };
    sources.ranElsewhere = unique([...(sources.ranElsewhere ?? []), ...programs]);
  }
}

function describe(rejected: readonly RejectedCounts[], folder: string): string {
  const lines = rejected.map(
    ({ file, problem }) => `${path.relative(folder, file) || 'its plain files'}: ${problem}`,
  );
  const rest = lines.splice(LISTED_REJECTIONS).length;
  return [...lines, ...(rest > 0 ? [`and ${plural(rest, 'other')}`] : [])].join('\n');
}
