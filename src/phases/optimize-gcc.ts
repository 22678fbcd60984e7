import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { shortDigest } from '../base/digest.js';
import { withFacts, withFlags, type Job, type Outcome, type RunJob } from '../intercept/job.js';
import { unitKey } from '../intercept/ledger.js';
import { printCounterFile, type CounterFile } from '../profile/gcov-files.js';
import { fitCounts, predictIdent, type Fit } from '../profile/gcov-fit.js';
import { gcovOffsets } from '../profile/match.js';
import { arcCounts, type GcovUnit, type Profile, type ProfiledUnit } from '../profile/profile.js';
import { flagDifference } from '../profile/units.js';
import { fileSha256, isFile, isInside, statOf, writeWhole } from '../system/files.js';
import type { Toolchain } from '../toolchains/family.js';
import { besideObject, gcovFlags } from '../toolchains/gcc/profile-flags.js';
import type { Tree } from '../workspace/tree.js';
import { borrowingName, compileWithNotes, namesOf } from './gcc-compile.js';
import type { Proof } from './proof.js';

export const gcovFormat = (version: string): string => `gcov-${version}`;

/**
 * GCC optimizes a function whose counts are all zero for size, and one that has none as usual. Leaving those out
 * does what -fprofile-partial-training is for, without its cost: that flag made Lua's trained code 5% slower.
 */
const counterFileFor = ({ format }: Proof, file: CounterFile) =>
  printCounterFile({
    ...file,
    version: format.slice(gcovFormat('').length),
    functions: file.functions.filter((fn) => arcCounts(fn).some(Boolean)),
  });

/** Writes each compile a counter file of its own, fitted to the functions that GCC says it has. */
export class GccProfileUse {
  private readonly counted: Map<string, GcovUnit>;
  private readonly offsets: Map<string, number>;
  private readonly compiledInTraining: Set<string>;
  private readonly bySource: Map<string | undefined, ProfiledUnit[]>;
  private readonly byDigest: Map<string | undefined, ProfiledUnit[]>;

  constructor(private readonly options: { profile: Profile; tree: Tree; folder: string }) {
    const { profile } = options;
    this.counted = new Map(profile.gcov.map((unit) => [unit.key, unit]));
    this.offsets = gcovOffsets(profile);
    this.compiledInTraining = new Set(profile.units.map(unitKey));
    const trained = profile.units.filter((unit) => this.counted.has(unitKey(unit)));
    this.bySource = groupBy(trained, ({ sources }) => sources[0]?.path);
    this.byDigest = groupBy(trained, ({ sources }) => sources[0]?.digest);
  }

  directFlags(_toolchain: Toolchain, proof: Proof): Promise<string[]> {
    const { profile, tree } = this.options;
    const units = profile.gcov.filter(({ direct }) => direct);
    const folder = path.join(this.options.folder, shortDigest(units, tree.root, proof.format));
    for (const unit of units) {
      const file = path.join(folder, tree.local(unit.key));
      if (isInside(folder, file)) writeWhole(file, counterFileFor(proof, unit));
    }
    const { useFolder, relativeTo, tolerate } = gcovFlags;
    return Promise.resolve(
      units.length === 0 ? [] : [...useFolder(folder), ...relativeTo(tree.root), ...tolerate],
    );
  }

  async compile(job: Job, proof: Proof, next: RunJob): Promise<Outcome> {
    const { tree } = this.options;
    const { key, source } = namesOf(job, tree);
    const unit = this.counted.get(key) ?? this.closestVariant(job, source);
    // With no counts, -fprofile-use would only turn on passes that guess. Without it, the code is the baseline's.
    if (!unit) return next(job);

    const { output } = job.step;
    const print = ({ functions }: Fit) => counterFileFor(proof, { ...unit, functions });
    let using = withFlags(job, gcovFlags.use, 'applies the profile');
    using = withFlags(using, gcovFlags.tolerate, 'pgokit reports mismatches itself');
    const compileWith = (counters: Buffer) =>
      borrowingName(besideObject(job.cwd, output, 'gcda'), (file) => {
        // Without the folder the compile fails by itself, with its own message.
        if (statOf(path.dirname(file))) writeWhole(file, counters);
        return compileWithNotes(using, unit.valueProfiling, next);
      });

    const predicted = unit.functions.map((fn) => ({
      ...fn,
      ident: predictIdent({ ...fn, file: tree.local(fn.file) }, output),
    }));
    const expected = print(fitCounts(unit, predicted));
    const first = await compileWith(expected);
    if (first.outcome.status !== 0) return first.outcome;
    const fit = fitCounts(unit, first.notes);
    // This compile existed at the training and never ran. It borrows its sibling's counts only if they all fit.
    const isMisfitVariant = unit.key !== key && this.compiledInTraining.has(key) && fit.mismatched.length > 0;
    const fitting = isMisfitVariant ? [] : fit.fitting;
    const fitted = print(fit);
    const outcome =
      fitting.length === 0
        ? await next(job)
        : fitted.equals(expected)
          ? first.outcome
          : (await compileWith(fitted)).outcome;
    const positions = (indexes: number[]) =>
      indexes.map((index) => index + (this.offsets.get(unit.key) ?? 0));
    return withFacts(outcome, {
      usage: { used: positions(fitting), mismatched: isMisfitVariant ? [] : positions(fit.mismatched) },
    });
  }

  /** The same source compiled another way, to another output, or at another path. */
  private closestVariant(job: Job, source: string): GcovUnit | undefined {
    const { tree } = this.options;
    const digest = () => (isFile(tree.path(source)) ? fileSha256(tree.path(source)).slice(0, 16) : '-');
    const flags = job.step.flags.map((flag) => tree.portable(flag));
    const distance = (unit: ProfiledUnit) => flagDifference(unit.flags, flags).length;
    const [closest] = (this.bySource.get(source) ?? this.byDigest.get(digest()) ?? []).toSorted(
      (a, b) => distance(a) - distance(b),
    );
    return closest && this.counted.get(unitKey(closest));
  }
}
