// What a training makes of counts from elsewhere: those that a workload copies, and those of `train --from`.
import path from 'node:path';
import { remember, unique } from '../base/collections.js';
import { Failure, note, warning } from '../base/diagnostic.js';
import { plural } from '../base/wording.js';
import type { Trained } from '../formats/format.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { isFile, realPath, statOf } from '../system/files.js';
import { instrumentationOf, type Build } from '../build/builder.js';
import { scratchFor, type Context } from '../context/context.js';
import { addedCounts, CopiedCounts, type Copied, type Flaw, type Origins } from './copied-counts.js';
import { noSamples, wasSampled } from './sampling.js';

type Receipt = Pick<Profile['workloads'][number], 'origins' | 'ranElsewhere'>;

const LISTED_FLAWS = 10;

const COPY_AGAIN =
  'Copy the folder again, whole, while no program is saving. If that does not help, leave those out.';

export class Inbox {
  private readonly known: Origins;
  private readonly receipts = new Map<object, Receipt>();
  private memory: string | undefined;

  /** `earlier` is given where the counts go into a profile that outlasts the command, with the origins that it has. */
  constructor(
    private readonly context: Context,
    earlier?: Origins,
  ) {
    this.known = { ...earlier };
    if (earlier) this.memory = context.state.path('origins');
  }

  /** What the profile keeps of where an item's counts came from. */
  receiptFor(item: object): Receipt | undefined {
    return this.receipts.get(item);
  }

  /** Adds what a workload has copied into PGOKIT_COUNTS to what it counted here. */
  async addCopied(build: Build, item: { name: string }, local: Trained): Promise<Trained> {
    const { raw, formats } = instrumentationOf(build);
    const copied = await this.read(build, raw.path);
    const { foreign, damaged } = copied;
    const hasCounts = Object.keys(copied.origins).length > 0;
    const trained = hasCounts
      ? { ...local, counts: addedCounts([local.counts, copied.counts], formats) }
      : local;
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
      const message = `Some of the counts that \`${item.name}\` copied are cut short or damaged, and are missing from the profile.`;
      this.context.report(warning('damaged-counts', message, COPY_AGAIN, describe(damaged, raw.path)));
    }
    this.accept(item, copied, `\`${item.name}\``);
    return trained;
  }

  /** All of a folder's counts or none. Undefined if the profile has them already. */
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
        `${from} has counts of another build than the instrumented one here, so nothing was added.`,
        'Run this build there, or run `pgokit instrument` on the sources that were run. If only some are listed, move those away.',
        describe(foreign, realPath(from)),
      );
    if (damaged.length > 0) {
      const message = `${from} has counts that are cut short or damaged, so nothing was added.`;
      throw new Failure('damaged-counts', message, COPY_AGAIN, describe(damaged, realPath(from)));
    }
    const trained = { settings: instrumentationOf(build).settings, units: [], counts: copied.counts };
    const isEmpty = totalCounts(trained) === 0;
    if (isEmpty && repeats === 0 && !copied.hasUnsaved && wasSampled(trained)) throw noSamples();
    if (isEmpty && repeats === 0)
      throw empty(
        copied.hasUnsaved
          ? 'has no counts: a program started, but was killed or has not saved yet'
          : 'has no counts',
      );
    if (repeats > 0) {
      const message = `${isEmpty ? 'All' : 'Some'} of the counts in ${from} are in the profile already, and were not added again.`;
      this.context.report(
        note(
          'counts-repeated',
          message,
          'If you expected new counts, copy the folder again after the program has run.',
        ),
      );
    }
    this.accept(item, copied, from);
    return isEmpty ? undefined : trained;
  }

  private read(build: Build, folder: string): Promise<Copied> {
    return new CopiedCounts(build, this.known, () => (this.memory ??= scratchFor(this.context))).read(folder);
  }

  private accept(item: object, { origins, programs, hasUnsaved }: Copied, subject: string): void {
    if (hasUnsaved)
      this.context.report(
        warning(
          'counts-unsaved',
          `A process that wrote to the counts from ${subject} had not saved when they were copied. What it ran is missing from the profile.`,
          'Copy them after it has ended by `exit`, or start it with PGOKIT_SAVE_EVERY=10.',
        ),
      );
    if (Object.keys(origins).length === 0) return;
    Object.assign(this.known, origins);
    const receipt = remember(this.receipts, item, (): Receipt => ({}));
    receipt.origins = { ...receipt.origins, ...origins };
    receipt.ranElsewhere = unique([...(receipt.ranElsewhere ?? []), ...programs]);
  }
}

function describe(flaws: readonly Flaw[], folder: string): string {
  const lines = flaws.map(
    ({ file, problem }) => `${path.relative(folder, file) || 'its plain files'}: ${problem}`,
  );
  const rest = lines.splice(LISTED_FLAWS).length;
  return [...lines, ...(rest > 0 ? [`and ${plural(rest, 'other')}`] : [])].join('\n');
}
