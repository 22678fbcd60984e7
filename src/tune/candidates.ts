// Builds and verifies each recipe of a search. A build first takes every shortcut that the earlier recipes allow: their
// profiles, compiles and configured trees, and those of cheap-trials.ts. If it then fails, it is repeated without the shortcuts before the recipe is
// blamed or cured.
import os from 'node:os';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { byCodePoint, sum, unique } from '../base/collections.js';
import { Failure, isSystemError, type Diagnostic } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { Turns } from '../base/turns.js';
import { requireMatch } from '../build/accounts.js';
import type { Candidate, Reference } from '../verify/candidate.js';
import { scratchFor, trialContext, type Context } from '../context/context.js';
import { makeCuredCandidate } from '../cure/cure.js';
import { requireRecipesCompiler } from '../build/provenance.js';
import { MemoryBound } from './memory-bound.js';
import { refinementsOf } from '../formats/formats.js';
import { BuildCosts } from './build-costs.js';
import { cheapTrial } from './cheap-trials.js';
import { UnusedPrograms } from './unused-programs.js';
import { replaceRoot } from '../build/reuse/moving.js';
import type { Build } from '../build/builder.js';
import type { BuildObservers } from '../build/spec.js';
import type { BuildShortcuts } from '../build/copy-builder.js';
import { Reuse } from '../build/reuse/reuse.js';
import { trainProfile } from '../train/train.js';
import { isInherentInRecipe } from '../recipe/failure-kinds.js';
import type { Profile } from '../profile/profile.js';
import { isFile, isSymlink } from '../system/files.js';
import { isPlainRecipe, recipeName, type Recipe } from '../ingredients/recipe.js';
import type { Limits } from '../workload/measure/statistics.js';
import type { SearchWorkloads } from './search-workloads.js';
import type { ProfileCache } from './profile-cache.js';
import type { CandidateSource, Race, BuiltRecipe } from './tournament.js';
import { codeId } from '../binary/code-id.js';

export interface TuneCandidate extends Candidate, BuiltRecipe {
  /** Shown only if this recipe wins. */
  diagnostics: Diagnostic[];
  /** Whether it failed at first, and a search found a cure. */
  wasCured: boolean;
}

/** If a reused profile's match drops by more than this, the recipe's flags have changed what is counted. */
const MATCH_TOLERANCE = 1e-3;
/** What a further build may need, as for a link with LTO. */
const BYTES_FOR_A_BUILD = 2 * 2 ** 30;

export class Candidates implements CandidateSource<TuneCandidate> {
  private readonly costs = new BuildCosts();
  private readonly turns = new Turns();
  private readonly memoryBound: MemoryBound;
  private readonly folder: string;
  /** Undefined once a build has failed with the shortcuts and passed without. */
  private reuse: Reuse | undefined;
  private unusedPrograms: UnusedPrograms | undefined;
  /** How many cores the last build kept busy. */
  private cores = Infinity;
  private made = 0;
  private longestBuild = 0;

  constructor(
    private readonly context: Context,
    private readonly reference: Reference,
    private readonly searchWorkloads: SearchWorkloads,
    private readonly profiles: ProfileCache,
    /** In seconds, for the cure of plain PGO, without which there is nothing to deliver, and of any other recipe. */
    private readonly cureBudgets: { plain: number | undefined; other: number },
  ) {
    this.memoryBound = new MemoryBound(reference);
    this.folder = scratchFor(context);
    // A finalist's counts for BOLT fit only a full build.
    if (profiles.finalists.length === 0) this.reuse = new Reuse(path.join(this.folder, 'reuse'));
  }

  width(): number {
    const byCores =
      this.reuse && this.reference.builder.canOverlap()
        ? Math.round(os.availableParallelism() / this.cores)
        : 1;
    const byMemory = Math.floor(os.freemem() / BYTES_FOR_A_BUILD);
    return Math.max(1, Math.min(byCores, byMemory));
  }

  /** The baseline and the leader run beside the challengers. */
  room(): number {
    return Math.max(1, Math.min(this.reference.builder.room(), this.searchWorkloads.copiesInMemory() - 2));
  }

  expectedSeconds(recipe: Recipe): number {
    return this.costs.expectedSeconds(recipe) * this.profiles.buildsNeeded(recipe);
  }

  /** It also configures and compiles what the trials leave out, which takes up to a plain build, and is verified. */
  cleanSeconds(recipe: Recipe): number {
    const verifying = sum(this.reference.baselineRuns.runs, ([{ seconds }]) => seconds);
    const builds = 1 + refinementsOf(recipe).length;
    return builds * (this.longestBuild + verifying) + this.reference.baseline.seconds;
  }

  leastMeasuringSeconds(): number {
    return this.searchWorkloads.leastSeconds().trial;
  }

  /** Workloads may need a port or a file to themselves, so candidates take turns at all but building. */
  make(recipe: Recipe, signal: AbortSignal): Promise<TuneCandidate> {
    return this.turns.take(async (whileBuilding) => {
      const { reuse } = this;
      if (!reuse) return this.makeWithCachedProfile(recipe, signal, {});
      const [started, builds] = [performance.now(), this.profiles.buildsNeeded(recipe)];
      try {
        const built = await this.makeWithCachedProfile(recipe, signal, { reuse, whileBuilding });
        this.costs.add(recipe, (performance.now() - started) / 1000 / builds);
        // Where the build is the training, any program that it runs gives counts.
        if (!this.context.config.train_on_build)
          this.unusedPrograms ??= new UnusedPrograms(this.reference.baseline, built);
        return built;
      } catch (cause) {
        const isExpected = cause instanceof Failure || isSystemError(cause);
        if (!isExpected || signal.aborted || isInherentInRecipe(cause)) throw cause;
        const text = `${recipeName(recipe)} is built again with nothing shared: ${cause.message}`;
        this.context.emit({ type: 'finding', text });
      }
      // No recipe is blamed or cured for what a shortcut may have caused.
      await this.turns.othersIdle();
      const built = await this.makeWithCachedProfile(recipe, signal, {});
      if (!built.wasCured) this.reuse = undefined;
      return built;
    });
  }

  /** Only the compilers' counts are kept. Those of a post-link optimizer fit only the code that they were taken on. */
  makeClean(recipe: Recipe, signal: AbortSignal): Promise<TuneCandidate> {
    return this.makeWithCachedProfile(recipe, signal, {});
  }

  race(entrants: readonly TuneCandidate[], limits: Limits, signal: AbortSignal): Promise<Race> {
    return this.searchWorkloads.race(
      entrants.map(({ build }) => stoppedBy(signal, build)),
      limits,
    );
  }

  private observers(onChange: () => void): BuildObservers {
    const { unusedPrograms } = this;
    const { baseline, baselineRuns } = this.reference;
    const training = sum(
      baselineRuns.runs.slice(0, this.context.config.train.length),
      ([{ seconds }]) => seconds,
    );
    const settings = {
      time: this.searchWorkloads.baselineTime(),
      ltoCache: path.join(this.folder, 'lto'),
      isTrainingShort: !this.context.config.train_on_build && 2 * training < baseline.seconds,
    };
    return {
      trial: cheapTrial(settings, onChange),
      unusedPrograms: (tree) => ({ outer: unusedPrograms ? [unusedPrograms.layerIn(tree, onChange)] : [] }),
    };
  }

  private async makeWithCachedProfile(
    given: Recipe,
    signal: AbortSignal,
    shortcuts: BuildShortcuts,
  ): Promise<TuneCandidate> {
    const [recipe, cached] = [this.profiles.withKnownCures(given), this.profiles.find(given)];
    const expected = cached?.match ?? (shortcuts.reuse && this.profiles.plainMatch());
    let built = await this.makeWith(recipe, cached?.profile, signal, shortcuts);
    const fitsWorse = expected !== undefined && built.accounts.match < expected - MATCH_TOLERANCE;
    if (fitsWorse) {
      built.close();
      built = await this.makeWith(recipe, undefined, signal, { ...shortcuts, reuse: undefined });
    }
    this.profiles.add(built.profile, built.accounts.match, fitsWorse);
    return { ...built, recipe: given };
  }

  private async makeWith(
    recipe: Recipe,
    known: Profile | undefined,
    signal: AbortSignal,
    shortcuts: BuildShortcuts,
  ): Promise<TuneCandidate> {
    const diagnostics: Diagnostic[] = [];
    const report = (diagnostic: Diagnostic) => diagnostics.push(diagnostic);
    const context = trialContext(this.context, `trial-${++this.made}`, signal, report);
    let changes = 0;
    const observers = shortcuts.reuse && this.observers(() => changes++);
    const reference = {
      ...this.reference,
      builder: this.reference.builder.withShortcuts({ ...shortcuts, observers }),
    };
    // `make` repeats a build that failed with shortcuts, and only that repeat is cured.
    const mayCure = !shortcuts.reuse && !shortcuts.whileBuilding;
    const reusedBefore = shortcuts.reuse?.count;
    const candidate = await makeCuredCandidate(context, reference, {
      recipe,
      known,
      budget: mayCure ? this.cureBudgets[isPlainRecipe(recipe) ? 'plain' : 'other'] : 0,
      // The other recipes inherit the cure from plain PGO.
      retrainingBudget: isPlainRecipe(recipe) && !known ? this.cureBudgets.plain : 0,
      train: (cured, counts) => trainProfile(context, reference, cured, { known: counts }),
    });
    const { build, accounts, profile } = candidate;
    try {
      requireMatch(build, accounts);
      requireRecipesCompiler(recipe, build);
      await this.memoryBound.require(context, build, recipe);
    } catch (cause) {
      build.close();
      throw cause;
    }
    const busy = sum(build.ledger.all(), ({ seconds, cpuSeconds }) => Math.max(seconds, cpuSeconds));
    const slowdown = (shortcuts.reuse && this.unusedPrograms?.slowdownWithAll(build)) ?? 1;
    this.longestBuild = Math.max(this.longestBuild, build.seconds * slowdown);
    this.cores = Math.max(1, busy / build.seconds);
    return {
      ...candidate,
      recipe,
      diagnostics,
      buildSeconds: build.seconds,
      wasCured: !isDeepStrictEqual(profile.recipe, recipe),
      size: sum(build.inventory.artifacts, ({ path: name, size }) =>
        isSymlink(build.inventory.fileOf(name)) ? 0 : size,
      ),
      code: buildCodeId(candidate, this.reference.baseline.root),
      isClean: changes === 0 && shortcuts.reuse?.count === reusedBefore,
      close: () => build.close(),
    };
  }
}

/** The same build, whose workloads also end when `signal` is aborted. */
export const stoppedBy = (signal: AbortSignal, build: Build): Build => ({
  ...build,
  signal: AbortSignal.any([build.signal, signal]),
});

/** Equal for two builds whose delivered and executed files load the same bytes, apart from the path of their own copy. */
function buildCodeId({ build: { tree, inventory }, findings }: Candidate, commonRoot: string): string {
  // `package` may deliver more than the artifacts.
  const ran = findings.checks.flatMap(
    ({ loaded }) => loaded?.code.map(({ name }) => name) ?? inventory.built.map((binary) => binary.path),
  );
  const names = unique([...inventory.artifacts.map((artifact) => artifact.path), ...ran]).sort(byCodePoint);
  const files = names.map((name) => inventory.fileOf(name)).filter(isFile);
  const rewrite = (bytes: Buffer) => replaceRoot(bytes, tree.root, commonRoot);
  return shortDigest(files.map((file) => codeId(file, { scope: 'loaded', rewrite })));
}
