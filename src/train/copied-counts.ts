// Reads counts from another machine. Only counts from this build are accepted, and none is added twice.
// An origin is one folder of counts that one program keeps adding to. The profile records each origin's total, and its
// counts are kept on disk, so that importing a later copy of the same origin adds only the difference.
import path from 'node:path';
import { groupBy, unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { listSome } from '../base/wording.js';
import type { Scaled } from '../formats/counts.js';
import type { CountSource, CollectedFormat, Trained } from '../formats/format.js';
import { COMPILER_FORMATS } from '../formats/formats.js';
import { originsIn, type StampedOrigin } from '../formats/origins.js';
import { findInBuild } from '../formats/signatures.js';
import { mergeCounts } from '../profile/combine.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { tryReadJson, writeJson } from '../system/files.js';
import { instrumentationOf, type Build } from '../build/builder.js';

type Counts = Trained['counts'];

const BATCH = 16;

/** Each origin's total count when it was last imported. */
export type Origins = Record<string, number>;

export const originsOf = (workloads: Profile['workloads']): Origins =>
  Object.fromEntries(workloads.flatMap(({ origins = {} }) => Object.entries(origins)));

export interface RejectedCounts {
  file: string;
  problem: string;
}

export interface CopiedFolder {
  /** The counts that the profile does not have yet. */
  counts: Counts;
  origins: Origins;
  /** The build's programs and libraries that wrote counts. */
  programs: string[];
  /** The number of origins that had nothing new. */
  repeats: number;
  hasUnsaved: boolean;
  /** Counts from another build, which were left out. */
  foreign: RejectedCounts[];
  damaged: RejectedCounts[];
}

export class CopiedCounts {
  private readonly formats: readonly CollectedFormat[];
  private readonly source: CountSource;
  private readonly found: CopiedFolder = {
    counts: {},
    origins: {},
    programs: [],
    repeats: 0,
    hasUnsaved: false,
    foreign: [],
    damaged: [],
  };

  constructor(
    build: Build,
    private readonly known: Origins,
    private readonly historyFolder: () => string,
  ) {
    const instrumentation = instrumentationOf(build);
    this.formats = instrumentation.formats;
    this.source = instrumentation.source(build.ledger.succeeded(), (file, problem) =>
      this.found.damaged.push({ file, problem }),
    );
  }

  async read(folder: string): Promise<CopiedFolder> {
    const { found, formats, known } = this;
    const isRaw = folder === this.source.raw.path;
    const { stamped, plain } = originsIn(folder, (name) =>
      COMPILER_FORMATS.some(
        ({ copied }) => copied && name.endsWith(copied.suffix) && !(isRaw && copied.isLocal(name)),
      ),
    );
    const stamps = this.source.entries.flatMap(({ stamps = {} }) => Object.entries(stamps));
    const programsByStamp = groupBy(stamps, ([, stamp]) => stamp);
    // Merged in batches, so that the counts of a thousand machines are never in memory together.
    let parts: Scaled<Counts>[] = [];
    for (const copies of groupBy(stamped, ({ id }) => id).values()) {
      const { stamp } = copies[0];
      const programs = stamp === undefined ? [] : programsByStamp.get(stamp);
      if (!programs) {
        for (const { folder: file } of copies.filter(({ files }) => files.length > 0))
          found.foreign.push({ file, problem: 'the program that wrote it is not from this build' });
        continue;
      }
      const gain = await this.readOrigin(copies);
      if (!gain) continue;
      found.programs.push(...programs.map(([name]) => name));
      parts.push({ item: gain, factor: 1 });
      if (parts.length > BATCH) parts = [{ item: mergeCounts(parts, formats), factor: 1 }];
    }

    const fresh = plain.filter(({ id }) => !(id in known));
    found.repeats += plain.length - fresh.length;
    const files = fresh.map(({ file }) => file);
    const counts = await this.readFiles(files);
    if (files.length > 0 && this.fitsPrograms(counts, folder)) {
      parts.push({ item: counts, factor: 1 });
      for (const { id } of fresh) found.origins[id] = 0;
    }
    return { ...found, counts: mergeCounts(parts, formats), programs: unique(found.programs) };
  }

  /** Copies of one origin are snapshots from different times. Counts only grow, so the largest includes the others. */
  private async readOrigin(copies: readonly StampedOrigin[]): Promise<Counts | undefined> {
    const { found, formats } = this;
    let largest: { origin: StampedOrigin; counts: Counts; total: number } | undefined;
    for (const origin of copies) {
      if (origin.isIncomplete)
        found.damaged.push({ file: origin.folder, problem: 'some of its files are missing' });
      const counts = await this.readFiles(origin.files);
      const total = totalCounts({ counts }, formats);
      if (!largest || total > largest.total) largest = { origin, counts, total };
    }
    if (!largest) return undefined;
    const { origin, counts, total } = largest;
    found.hasUnsaved ||= origin.hasUnsaved;
    if (origin.files.length === 0) return undefined;
    if (origin.stamp === undefined && !this.fitsPrograms(counts, origin.folder)) return undefined;
    const before = this.known[origin.id];
    if (before !== undefined && total <= before) {
      found.repeats++;
      return undefined;
    }
    const stateAt = (size: number) => path.join(this.historyFolder(), `${shortDigest(origin.id, size)}.json`);
    writeJson(stateAt(total), counts);
    found.origins[origin.id] = total;
    if (before === undefined) return counts;
    const earlier = tryReadJson(stateAt(before)) as Counts | undefined;
    if (!earlier)
      throw new Failure(
        'counts-repeated',
        `An earlier copy of ${origin.folder} was added to the profile in another checkout, so pgokit cannot tell which counts are new.`,
        'Add the folder to a new profile, or in the checkout that added it before.',
      );
    const difference = [
      { item: counts, factor: 1 },
      { item: earlier, factor: -1 },
    ];
    return mergeCounts(difference, formats);
  }

  private async readFiles(files: readonly string[]): Promise<Counts> {
    const { source, formats, found } = this;
    const onForeign = (file: string, problem: string) => void found.foreign.push({ file, problem });
    const counts: Counts = {};
    const unread = new Set(files);
    // A later training cycle writes files of the format that it refines, and has that format's probe result.
    const isTaken = (suffix: string) =>
      COMPILER_FORMATS.some(({ name, copied }) => copied?.suffix === suffix && source.probeResults[name]);
    for (const { name, copied, empty } of formats) {
      const own =
        copied && isTaken(copied.suffix) ? files.filter((file) => file.endsWith(copied.suffix)) : [];
      for (const file of own) unread.delete(file);
      counts[name] = copied && own.length > 0 ? await copied.read(own, source, onForeign) : empty;
    }
    for (const file of unread) onForeign(file, 'no compiler of this build writes such files');
    return counts;
  }

  /** Checks counts that have no stamp, by looking for their functions' checksums in the build's binaries. */
  private fitsPrograms(counts: Counts, folder: string): boolean {
    // A build that used only `pgokit flags` has no ledger to check against.
    if (this.source.entries.length === 0) return true;
    const signatures = this.formats.flatMap(({ name, copied }) => copied?.signatures?.(counts[name]) ?? []);
    const wanted = signatures.flatMap(({ spellings }) => spellings);
    const placesOf = findInBuild(wanted, this.source);
    const missing = signatures.filter(({ spellings }) => !spellings.some((each) => placesOf(each).size > 0));
    if (missing.length === 0) return true;
    const problem = `${listSome(unique(missing.map(({ name }) => name)), 3)} differs in this build, or is missing from it`;
    this.found.foreign.push({ file: folder, problem });
    return false;
  }
}
