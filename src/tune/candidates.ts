// Makes and verifies the build of each recipe, by every shortcut that earlier ones allow.
import os from 'node:os';
import path from 'node:path';
import { byCodePoint, sum, unique } from '../base/collections.js';
import { Failure, type Diagnostic } from '../base/diagnostic.js';
import { sha256, shortDigest } from '../base/digest.js';
import { Turns } from '../base/turns.js';
import { requireMatch } from '../build/accounts.js';
import type { Candidate, Reference } from '../verify/candidate.js';
import { scratchFor, trialContext, type Context } from '../context/context.js';
import { makeCuredCandidate } from '../cure/cure.js';
import { requireRecipesCompiler } from '../build/provenance.js';
import { Bystanders } from '../build/reuse/bystanders.js';
import { replaceRoot } from '../build/reuse/moving.js';
import { Reuse } from '../build/reuse/reuse.js';
import { trainProfile } from '../train/train.js';
import type { Profile } from '../profile/profile.js';
import { elfSections } from '../binary/elf.js';
import { readExtent, wholeFile } from '../binary/extents.js';
import { fileSha256, isFile } from '../system/files.js';
import { isPlainRecipe, recipeName, type Recipe } from '../ingredients/recipe.js';
import type { Limits } from '../workload/measure/statistics.js';
import type { Judges } from './judges.js';
import type { Lender } from './lender.js';
import type { Arena, Bout, Entrant } from './tournament.js';

export interface Contender extends Candidate, Entrant {
  /** Held back, and shown only if it wins. */
  diagnostics: Diagnostic[];
}

interface Shortcuts extends Pick<Context, 'reuse' | 'whileBuilding'> {
  /** If it fails it is made again with no shortcut, and only then cured. */
  isFirstTry?: boolean;
}

/** Counts that fit a build worse than the one that they were made for show that its flags changed what is counted. */
const MATCH_TOLERANCE = 1e-6;
/** No shortcut causes these, so a second build would only fail again. */
const RECIPES_OWN_FAULTS = ['tool-missing', 'bad-recipe', 'hardening-lost', 'needs-raised'];
/** What a further build may need, as for a link with LTO. */
const BYTES_FOR_A_BUILD = 2 * 2 ** 30;

export class Candidates implements Arena<Contender> {
  /** For each recipe so far, a build with its training. */
  private readonly costs: { compiler: string | undefined; seconds: number }[] = [];
  private readonly turns = new Turns();
  /** Undefined once a build has failed with the shortcuts and passed without. */
  private reuse: Reuse | undefined;
  /** How many cores the last build kept busy. */
  private cores = Infinity;
  private made = 0;
  private longestBuild = 0;

  constructor(
    private readonly context: Context,
    private readonly reference: Reference,
    private readonly judges: Judges,
    private readonly lender: Lender,
    private readonly plainSeconds: number,
    /** In seconds, for the cure of plain PGO, without which there is nothing to deliver, and of any other recipe. */
    private readonly cureBudgets: { plain: number | undefined; other: number },
  ) {
    this.reuse = new Reuse(path.join(scratchFor(context), 'reuse'));
  }

  width(): number {
    const byCores = this.reuse ? Math.round(os.availableParallelism() / this.cores) : 1;
    const byMemory = Math.floor(os.freemem() / BYTES_FOR_A_BUILD);
    return Math.max(1, Math.min(byCores, byMemory, this.reference.builder.room()));
  }

  /** By the latest recipes of the same compiler, which are the most like it. One of them may only have linked. */
  expectedSeconds(recipe: Recipe): number {
    const alike = this.costs.filter(({ compiler }) => compiler === recipe.compiler).slice(-3);
    const seconds = (alike.length > 0 ? alike : this.costs.slice(0, 1)).map((cost) => cost.seconds);
    return Math.max(0, ...seconds) * this.lender.buildsNeeded(recipe);
  }

  /** It configures too, which takes a part of a plain build, and is verified. */
  cleanSeconds(): number {
    const verifying = sum(this.reference.baselineRuns.runs, ([{ seconds }]) => seconds);
    return Math.max(this.plainSeconds, this.longestBuild) + this.plainSeconds / 2 + verifying;
  }

  leastMeasuringSeconds(): number {
    return this.judges.leastSeconds().trial;
  }

  /** Workloads may need a port or a file to themselves, so candidates take turns at all but building. */
  make(recipe: Recipe, signal: AbortSignal): Promise<Contender> {
    return this.turns.take(async (whileBuilding) => {
      const { reuse } = this;
      if (!reuse) return this.makeOnLoan(recipe, signal, {});
      const [started, builds] = [performance.now(), this.lender.buildsNeeded(recipe)];
      try {
        const contender = await this.makeOnLoan(recipe, signal, { reuse, whileBuilding, isFirstTry: true });
        this.costs.push({
          compiler: recipe.compiler,
          seconds: (performance.now() - started) / 1000 / builds,
        });
        // Where the build is the training, any program that it runs gives counts.
        if (!this.context.config.train_on_build)
          reuse.bystanders ??= new Bystanders(this.reference.baseline, contender);
        return contender;
      } catch (cause) {
        if (!(cause instanceof Failure) || signal.aborted || RECIPES_OWN_FAULTS.includes(cause.diagnostic.id))
          throw cause;
        const text = `${recipeName(recipe)} is built again with nothing shared: ${cause.diagnostic.message}`;
        this.context.emit({ type: 'finding', text });
      }
      // No recipe is blamed or cured for what a shortcut may have caused.
      await this.turns.othersIdle();
      const contender = await this.makeOnLoan(recipe, signal, {});
      if (!contender.diagnostics.some(({ id }) => id === 'cured')) this.reuse = undefined;
      return contender;
    });
  }

  /** BOLT's counts fit only the very code that they were taken on. */
  async makeClean(recipe: Recipe, signal: AbortSignal, like?: Contender): Promise<Contender> {
    const again = like && (await this.makeWith(like.profile.recipe, like.profile, signal, {}));
    if (again && (again.code === like.code || this.lender.buildsNeeded(recipe) === 1)) return again;
    again?.close();
    return this.makeOnLoan(recipe, signal, {});
  }

  measure({ build }: Contender, leader: Contender | undefined, limits: Limits): Promise<Bout> {
    return this.judges.measure(build, leader?.build, limits);
  }

  private async makeOnLoan(given: Recipe, signal: AbortSignal, shortcuts: Shortcuts): Promise<Contender> {
    const [recipe, loan] = [this.lender.withKnownCures(given), this.lender.lend(given)];
    const expected = loan?.match ?? (shortcuts.reuse && this.lender.usualMatch());
    let contender = await this.makeWith(recipe, loan?.profile, signal, shortcuts);
    const misfits = expected !== undefined && contender.accounts.match < expected - MATCH_TOLERANCE;
    if (misfits) {
      contender.close();
      contender = await this.makeWith(recipe, undefined, signal, { ...shortcuts, reuse: undefined });
    }
    this.lender.learn(contender.profile, contender.accounts.match, misfits);
    return contender;
  }

  private async makeWith(
    recipe: Recipe,
    known: Profile | undefined,
    signal: AbortSignal,
    { isFirstTry, ...shortcuts }: Shortcuts,
  ): Promise<Contender> {
    const diagnostics: Diagnostic[] = [];
    const report = (diagnostic: Diagnostic) => diagnostics.push(diagnostic);
    const context = { ...trialContext(this.context, `trial-${++this.made}`, signal, report), ...shortcuts };
    const reusedBefore = shortcuts.reuse?.count;
    const candidate = await makeCuredCandidate(context, this.reference, {
      recipe,
      known,
      budget: isFirstTry ? 0 : this.cureBudgets[isPlainRecipe(recipe) ? 'plain' : 'other'],
      train: (cured, counts) => trainProfile(context, this.reference, cured, { known: counts }),
    });
    const { build, products, accounts, buildSeconds } = candidate;
    try {
      requireMatch(build, accounts);
      requireRecipesCompiler(recipe, build);
    } catch (cause) {
      build.close();
      throw cause;
    }
    const busy = sum(build.ledger.all(), ({ seconds, cpuSeconds }) => Math.max(seconds, cpuSeconds));
    const slowdown = shortcuts.reuse?.bystanders?.slowdownWithAll(build) ?? 1;
    this.longestBuild = Math.max(this.longestBuild, buildSeconds * slowdown);
    this.cores = Math.max(1, busy / buildSeconds);
    return {
      ...candidate,
      diagnostics,
      size: sum(products.artifacts, (artifact) => artifact.size),
      code: codeDigest(candidate, this.reference.baseline.root),
      isClean: shortcuts.reuse?.count === reusedBefore,
      close: () => build.close(),
    };
  }
}

/** As if it were built in `commonRoot`, since an RPATH or a string may name its own copy of the project. */
function codeDigest({ build: { tree }, products, findings }: Candidate, commonRoot: string): string {
  // `package` may deliver more than the artifacts.
  const ran = findings.checks.flatMap(
    ({ sighting }) => sighting?.code.map(({ name }) => name) ?? products.binaries,
  );
  const names = unique([...products.artifacts.map((artifact) => artifact.path), ...ran]).sort(byCodePoint);
  const files = names.map((name) => products.fileOf(name)).filter(isFile);
  return shortDigest(
    files.map((file) => {
      const loaded = elfSections(wholeFile(file)).filter(
        ({ isLoaded, name }) => isLoaded && name !== '.note.gnu.build-id',
      );
      return loaded.length > 0
        ? loaded.map((section) => sha256(replaceRoot(readExtent(section), tree.root, commonRoot)))
        : fileSha256(file);
    }),
  );
}
