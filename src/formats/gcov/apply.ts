import path from 'node:path';
import { groupBy } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import { unitKey } from '../../intercept/ledger.js';
import { namesOf, sourceDigest } from '../../intercept/recording.js';
import { isInside, statOf, writeWhole } from '../../system/files.js';
import type { Toolchain } from '../../toolchains/family.js';
import { auxiliaryNameOf } from '../../toolchains/gcc/auxiliary-name.js';
import { withFacts, withFlags, type Job, type Outcome, type RunJob } from '../../toolchains/job.js';
import type { Applier, Applying } from '../format.js';
import type { Proof } from '../proof.js';
import { flagDifference, type Unit } from '../unit.js';
import { arcCounts, type GcovUnit, type NamedFunction } from './counts.js';
import { counterFileFor, exportGcov } from './export.js';
import { predictIdent, renumber } from './fit.js';
import { gcovFlags } from './flags.js';
import { borrowingName, compileAndList } from './listing.js';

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
    const { files, flags } = exportGcov(this.units, proof, tree);
    const folder = path.join(this.options.folder, shortDigest(this.units, tree.root, proof.rawFormat));
    for (const [name, bytes] of files) {
      const file = path.join(folder, name);
      if (isInside(folder, file)) writeWhole(file, bytes);
    }
    return Promise.resolve(files.size === 0 ? [] : flags(folder));
  }

  async compile(job: Job, proof: Proof, next: RunJob): Promise<Outcome> {
    const { tree } = this.options;
    const { key, file: source } = namesOf(job, tree);
    const unit = this.counted.get(key) ?? this.closestVariant(job, source);
    // With no counts, -fprofile-use would only turn on passes that guess. Without it, the code is the baseline's.
    if (!unit) return next(job);

    const auxiliary = await auxiliaryNameOf(job);
    const print = (numbered: readonly Pick<NamedFunction, 'name' | 'ident'>[]) =>
      counterFileFor(proof, { ...unit, functions: renumber(unit.functions, numbered) });
    let using = withFlags(job, gcovFlags.use, 'applies the profile');
    using = withFlags(using, gcovFlags.tolerate, 'pgokit reports mismatches itself');
    const compileWith = (counters: Buffer) =>
      borrowingName(path.resolve(job.cwd, `${auxiliary}.gcda`), (file) => {
        // Without the folder the compile fails by itself, with its own message.
        if (statOf(path.dirname(file))) writeWhole(file, counters);
        return compileAndList(using, { valueProfiling: unit.valueProfiling, counters }, next);
      });

    const predicted = unit.functions.map((fn) => ({
      name: fn.name,
      ident: predictIdent({ ...fn, file: tree.local(fn.file) }, auxiliary),
    }));
    const first = await compileWith(print(predicted));
    if (first.outcome.status !== 0) return first.outcome;
    const present = new Set(first.functions.map(({ name }) => name));
    const fitted = print(first.functions);
    const wasRight = fitted.equals(print(predicted.filter(({ name }) => present.has(name))));
    const { outcome, functions } = wasRight ? first : await compileWith(fitted);
    if (outcome.status !== 0) return outcome;

    const gotCounts = new Map(functions.map(({ name, hasCounts }) => [name, hasCounts]));
    const positions = (hasCounts: boolean) =>
      unit.functions.flatMap((fn, index) =>
        gotCounts.get(fn.name) === hasCounts && arcCounts(fn).some(Boolean) ? index + unit.offset : [],
      );
    const [used, mismatched] = [positions(true), positions(false)];
    // This compile existed at the training and never ran. It borrows its sibling's counts only if they all fit.
    if (unit.key !== key && this.compiledInTraining.has(key) && mismatched.length > 0)
      return withFacts(await next(job), { usage: { used: [], mismatched: [] } });
    return withFacts(used.length > 0 ? outcome : await next(job), { usage: { used, mismatched } });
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
