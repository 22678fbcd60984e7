import path from 'node:path';
import { groupBy } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import { unitKey } from '../../intercept/ledger.js';
import { namesOf, sourceDigest } from '../../intercept/recording.js';
import { isInside, statOf, writeWhole } from '../../system/files.js';
import type { Toolchain } from '../../toolchains/family.js';
import { withFacts, withFlags, type Job, type Outcome, type RunJob } from '../../toolchains/job.js';
import type { Applier, Applying } from '../format.js';
import type { Proof } from '../proof.js';
import { flagDifference, type Unit } from '../unit.js';
import { arcCounts, type GcovUnit } from './counts.js';
import { printCounterFile, type CounterFile } from './files.js';
import { fitCounts, predictIdent, type Fit } from './fit.js';
import { besideObject, gcovFlags, RAW_PREFIX } from './flags.js';
import { borrowingName, compileWithNotes } from './notes.js';

/**
 * GCC optimizes a function whose counts are all zero for size, and one that has none as usual. Leaving those out
 * does what -fprofile-partial-training is for, without its cost: that flag made Lua's trained code 5% slower.
 */
const counterFileFor = ({ rawFormat }: Proof, file: CounterFile) =>
  printCounterFile({
    ...file,
    version: rawFormat.slice(RAW_PREFIX.length),
    functions: file.functions.filter((fn) => arcCounts(fn).some(Boolean)),
  });

/** Writes each compile a counter file of its own, fitted to the functions that GCC says it has. */
export class GccApplier implements Applier {
  /** By key, each unit with the position of its first function among all. */
  private readonly counted = new Map<string, GcovUnit & { offset: number }>();
  private readonly compiledInTraining: Set<string>;
  private readonly bySource: Map<string, Unit[]>;
  private readonly byDigest: Map<string, Unit[]>;

  constructor(
    private readonly units: readonly GcovUnit[],
    private readonly options: Applying,
  ) {
    let offset = 0;
    for (const unit of units) {
      this.counted.set(unit.key, { ...unit, offset });
      offset += unit.functions.length;
    }
    this.compiledInTraining = new Set(options.profile.units.map(unitKey));
    const trained = options.profile.units.filter((unit) => this.counted.has(unitKey(unit)));
    this.bySource = groupBy(trained, ({ sources }) => sources[0].path);
    this.byDigest = groupBy(trained, ({ sources }) => sources[0].digest);
  }

  /** With LTO, the link runs the passes that a profile turns on. */
  ltoFlags(): Promise<string[]> {
    return Promise.resolve(this.units.length > 0 ? [...gcovFlags.use, ...gcovFlags.tolerate] : []);
  }

  flags(_toolchain: Toolchain, proof: Proof): Promise<string[]> {
    const { tree } = this.options;
    const units = this.units.filter(({ direct }) => direct);
    const folder = path.join(this.options.folder, shortDigest(units, tree.root, proof.rawFormat));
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
    const { key, file: source } = namesOf(job, tree);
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
    const positions = (indexes: number[]) => indexes.map((index) => index + unit.offset);
    return withFacts(outcome, {
      usage: { used: positions(fitting), mismatched: isMisfitVariant ? [] : positions(fit.mismatched) },
    });
  }

  /** The same source compiled another way, to another output, or at another path. */
  private closestVariant(job: Job, source: string) {
    const { tree } = this.options;
    const digest = () => sourceDigest(tree.path(source)) || '-';
    const flags = job.step.flags.map((flag) => tree.portable(flag));
    const distance = (unit: Unit) => flagDifference(unit.flags, flags).length;
    const [closest] = (this.bySource.get(source) ?? this.byDigest.get(digest()) ?? []).toSorted(
      (a, b) => distance(a) - distance(b),
    );
    return closest && this.counted.get(unitKey(closest));
  }
}
