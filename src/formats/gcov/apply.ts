// Applies a gcov profile. GCC finds a function's counts by a numeric id that can depend on the checkout's paths, so
// each compile gets its own .gcda file with predicted ids. GCC's dump then shows the real ids, and if the prediction
// was wrong the file is rewritten and the compile repeated. The dump also shows which functions got their counts.
import path from 'node:path';
import { groupBy } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import { unitKey } from '../../intercept/ledger.js';
import { namesOf, sourceDigest } from '../../intercept/recording.js';
import { isInside, statOf, writeWhole } from '../../system/files.js';
import type { Toolchain, Job } from '../../toolchains/family.js';
import { auxiliaryNameOf } from '../../toolchains/gcc/auxiliary-name.js';
import { withFacts, withFlags, withLeadingFlags, type Outcome, type RunJob } from '../../toolchains/job.js';
import type { Applier, Applying } from '../format.js';
import type { ProbeResult } from '../profilable.js';
import { flagDifference, type Unit } from '../unit.js';
import { arcCounts, type GcovUnit, type NamedFunction } from './counts.js';
import { counterFileFor, exportGcov } from './export.js';
import { predictIdents, renumber } from './fit.js';
import { gcovFlags } from './flags.js';
import { borrowingName, compileAndList, signed } from './listing.js';
import { ALL_TRAINED_IS_HOT, protectiveFlags } from './protection.js';

/** `offset` is the index of the unit's first function among those of all units. */
type PlacedUnit = GcovUnit & { offset: number };

export class GccApplier implements Applier {
  private readonly counted = new Map<string, PlacedUnit>();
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
    const trained = options.profile.units.filter((unit) => this.counted.has(unitKey(unit)));
    this.bySource = groupBy(trained, ({ sources }) => sources[0].path);
    this.byDigest = groupBy(trained, ({ sources }) => sources[0].digest);
  }

  /** With LTO, the passes that -fprofile-use enables run in the link. */
  ltoFlags(): Promise<string[]> {
    return Promise.resolve(
      this.units.length > 0 ? [...gcovFlags.use, ...gcovFlags.tolerate, ...ALL_TRAINED_IS_HOT] : [],
    );
  }

  flags(toolchain: Toolchain, probed: ProbeResult): Promise<string[]> {
    const { tree } = this.options;
    const { files, flags } = exportGcov(this.units, toolchain, probed, tree);
    const folder = path.join(this.options.folder, shortDigest(this.units, tree.root, probed.rawFormat));
    for (const [name, bytes] of files) {
      const file = path.join(folder, name);
      if (isInside(folder, file)) writeWhole(file, bytes);
    }
    return Promise.resolve(files.size === 0 ? [] : flags(folder));
  }

  async compile(job: Job, probed: ProbeResult, next: RunJob): Promise<Outcome> {
    const [closest, ...others] = this.unitsFor(job);
    // Without counts, -fprofile-use would only enable passes that work from guesses. Omitting it gives the baseline's
    // code.
    if (!closest) return next(job);
    // Repeated compiles may differ only in a header that the build rewrites, so try each until all its counts fit.
    for (const unit of others.length > 0 ? [closest, ...others] : []) {
      const outcome = await this.compileWith(unit, job, probed, next);
      const trained = unit.functions.filter((fn) => arcCounts(fn).some(Boolean));
      if (outcome.status !== 0 || outcome.facts.usage?.used.length === trained.length) return outcome;
    }
    return this.compileWith(closest, job, probed, next);
  }

  private async compileWith(unit: PlacedUnit, job: Job, probed: ProbeResult, next: RunJob): Promise<Outcome> {
    const { tree } = this.options;
    const auxiliary = await auxiliaryNameOf(job);
    const print = (numbered: readonly Pick<NamedFunction, 'name' | 'ident'>[]) =>
      counterFileFor(probed, { ...unit, functions: renumber(unit.functions, numbered) });
    let using = withFlags(job, gcovFlags.use, 'applies the profile');
    using = withFlags(using, gcovFlags.tolerate, 'pgokit reports mismatches itself');
    const protective = protectiveFlags([unit], job.step.target, !job.spared?.includes('steady'));
    using = withLeadingFlags(using, protective, 'keeps trained code at least as fast as with no profile');
    const compileAgainst = (counters: Buffer) =>
      borrowingName(path.resolve(job.cwd, `${auxiliary}.gcda`), (file) => {
        // If the folder is missing, let the compile fail with its own message.
        if (statOf(path.dirname(file))) writeWhole(file, signed(counters));
        return compileAndList(using, { valueProfiling: unit.valueProfiling, counters }, next);
      });

    const predicted = predictIdents(unit.functions, auxiliary, tree);
    const first = await compileAgainst(print(predicted));
    if (first.outcome.status !== 0) return first.outcome;
    const present = new Set(first.functions.map(({ name }) => name));
    const fitted = print(first.functions);
    const wasRight = fitted.equals(print(predicted.filter(({ name }) => present.has(name))));
    const { outcome, functions } = wasRight ? first : await compileAgainst(fitted);
    if (outcome.status !== 0) return outcome;

    const gotCounts = new Map(functions.map(({ name, hasCounts }) => [name, hasCounts]));
    const positions = (hasCounts: boolean) =>
      unit.functions.flatMap((fn, index) =>
        gotCounts.get(fn.name) === hasCounts && arcCounts(fn).some(Boolean) ? index + unit.offset : [],
      );
    const [used, mismatched] = [positions(true), positions(false)];
    return withFacts(used.length > 0 ? outcome : await next(job), { usage: { used, mismatched } });
  }

  /**
   * The trained units to try, closest first: the same compile, else the same source with other flags, output or path.
   * There are several only for repeated compiles with equal flags, whose order may differ from the training's.
   */
  private unitsFor(job: Job): PlacedUnit[] {
    const { tree } = this.options;
    const { key, file: source, output } = namesOf(job, tree);
    const sameSource = this.bySource.get(source);
    const repeats = sameSource?.filter((unit) => unit.output === output) ?? [];
    const own = this.counted.get(key);
    if (own && repeats.length <= 1) return [own];
    const digest = sourceDigest(tree.path(source)) || '-';
    const flags = job.step.flags.map((flag) => tree.portable(flag));
    const distance = (unit: Unit) =>
      2 * flagDifference(unit.flags, flags).length + Number(unit.sources[0].digest !== digest);
    const isOther = (unit: Unit) => Number(unitKey(unit) !== key);
    const [closest, ...rest] = (
      repeats.length > 0 ? repeats : (sameSource ?? this.byDigest.get(digest) ?? [])
    ).toSorted((a, b) => distance(a) - distance(b) || isOther(a) - isOther(b));
    if (!closest) return [];
    const alike = repeats.length > 0 ? rest.filter((unit) => distance(unit) === distance(closest)) : [];
    return [closest, ...alike].flatMap((unit) => this.counted.get(unitKey(unit)) ?? []);
  }
}
