// Makes the builds that a search asks for, and runs the failing check in them.
import path from 'node:path';
import { byCodePoint, groupBy, sum, unique } from '../base/collections.js';
import { functionSymbols } from '../formats/footprint/symbols.js';
import type { CompileEntry } from '../intercept/ledger.js';
import { remediesOf } from '../overrides/cures.js';
import { linksImage, skipping, type Layer } from '../toolchains/job.js';
import { recipeWithout, type Recipe } from '../ingredients/recipe.js';
import {
  INGREDIENTS,
  isLinkIngredient,
  LINK_INGREDIENTS,
  remediesAgainst,
  type Cure,
  type Ingredient,
  type RemedyName,
} from '../toolchains/remedies.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from '../build/builder.js';
import type { Reference } from '../verify/candidate.js';
import { scratchFor, type Context } from '../context/context.js';
import { recipeOf } from '../build/layers.js';
import { StepCache } from '../build/reuse/step-cache.js';
import { checksFor, type Check } from './checks.js';
import { isSymptom, type AlteredSpec, type Fault } from '../build/fault.js';
import type { Lab, Tally, Trial } from './search.js';

const FAILED_BUILD: Tally = { runs: 1, failures: 1 };

export class Trials implements Lab {
  readonly ingredients: readonly Ingredient[];
  /** Narrowed to one by its first failure. None if the build itself fails. */
  checks: readonly Check[];
  /** By source, from the last build that passed with a whole ingredient taken out, which has every compile. */
  private compiles = new Map<string, CompileEntry[]>();
  private readonly functions = new Set<string>();
  /** By source, how many functions did not fit their counts in the build as it failed. */
  private misfits = new Map<string, number>();
  private readonly cache: StepCache | undefined;

  /** `onTrial` is called before each build. */
  constructor(
    private readonly context: Context,
    private readonly reference: Reference,
    private readonly fault: Fault,
    private readonly options: { isCached: boolean; onTrial(): void },
  ) {
    const { spec } = fault;
    const recipe = recipeOf(spec);
    const own = spec.profile ? 'profile' : 'instrumentation';
    const hasBolt = spec.purpose === 'optimized' ? recipe.bolt : spec.group.refinement?.name === 'bolt';
    this.ingredients = INGREDIENTS.filter((name) =>
      name === 'bolt' ? hasBolt : name === own || [recipe[name as keyof Recipe] || []].flat().length > 0,
    );
    this.checks = checksFor(context, reference, fault);
    this.cache = options.isCached ? new StepCache(path.join(scratchFor(context), 'compiles')) : undefined;
  }

  get reusedCompiles(): number {
    return this.cache?.reused ?? 0;
  }

  suspects(ingredient: Ingredient): string[] {
    if (isLinkIngredient(ingredient)) return [];
    return [...(ingredient === 'bolt' ? this.functions : this.compiles.keys())].sort(byCodePoint);
  }

  remedies(ingredient: Ingredient, suspect?: string): RemedyName[] {
    if (ingredient === 'bolt' || isLinkIngredient(ingredient)) return [];
    const entries = this.compilesOf(suspect);
    const args = unique(entries.flatMap(({ ran }) => ran));
    const spelled = Object.assign({}, ...this.compilersOf(suspect).map(remediesOf)) as object;
    return remediesAgainst(ingredient, spelled, args);
  }

  /** The recipe of the build that failed, with a trial's treatment. */
  recipeFor({ against, spared = [], remedied = [] }: Trial): Recipe {
    const recipe = recipeOf(this.fault.spec);
    if (against === undefined || isLinkIngredient(against)) return recipe;
    if (against === 'bolt') return { ...recipe, bolt_skip: [...(recipe.bolt_skip ?? []), ...spared] };
    const cures = remedied.flatMap(({ suspect, remedy: name }) =>
      this.compilersOf(suspect)
        .filter((compiler) => remediesOf(compiler)[name])
        .map((compiler): Cure => ({
          ...(suspect !== undefined && { files: [suspect] }),
          against,
          remedy: { name, compiler },
        })),
    );
    if (spared.length > 0) cures.push({ files: [...spared], against });
    return { ...recipe, cures: [...(recipe.cures ?? []), ...cures] };
  }

  async run(trial: Trial, until: Tally): Promise<Tally> {
    const build = await this.build(trial);
    if (!build) return FAILED_BUILD;
    try {
      const { without = [], against, remedied = [] } = trial;
      if (against === undefined && without.length === 0) this.misfits = misfitsIn(build);
      // A flag that makes the profile misfit would only seem to be the cure.
      if (
        remedied.length > 0 &&
        [...misfitsIn(build)].some(([file, count]) => count > (this.misfits.get(file) ?? 0))
      )
        return FAILED_BUILD;
      const tally = await this.check(build, until);
      if (against === undefined && without.length > 0 && tally.failures === 0) {
        const own = build.ledger
          .compiles()
          .filter(({ purpose, sources }) => !purpose && sources[0].language !== 'assembly');
        this.compiles = groupBy(own, ({ sources }) => sources[0].path);
      }
      return tally;
    } finally {
      build.close();
    }
  }

  private async build(trial: Trial): Promise<Build | undefined> {
    this.context.signal.throwIfAborted();
    this.options.onTrial();
    const isPlain = trial.without?.some((name) => name === 'profile' || name === 'instrumentation');
    const without = [...(trial.without ?? []), ...(isPlain ? LINK_INGREDIENTS : [])];
    const layers = (tree: Tree) => ({
      outer: isPlain ? [sparingAll] : [],
      // Inside the profile's layers, a compile fits only the copy that it was made in.
      inner: [
        this.notingFunctions(tree),
        this.cache?.layersIn(tree)(({ step }) => (step.link ? undefined : tree.root)) ?? [],
      ].flat(),
    });
    const spec = specWith(this.fault.spec, recipeWithout(this.recipeFor(trial), without));
    try {
      return await this.reference.builder.build(this.context, { ...spec, name: 'trial', layers });
    } catch (cause) {
      if (isSymptom(cause) && !this.context.signal.aborted) return undefined;
      throw cause;
    }
  }

  private async check(build: Build, until: Tally): Promise<Tally> {
    const tally = { runs: 0, failures: 0 };
    if (this.checks.length === 0) return { ...tally, runs: 1 };
    const runners = new Map(this.checks.map((check) => [check, check.prepare(this.context, build)]));
    while (tally.runs < until.runs && tally.failures < until.failures) {
      tally.runs++;
      for (const check of this.checks) {
        try {
          await runners.get(check)?.();
        } catch (cause) {
          if (!isSymptom(cause) || this.context.signal.aborted) throw cause;
          this.checks = [check];
          tally.failures++;
          break;
        }
      }
    }
    return tally;
  }

  /** Inside BOLT's layer, where a link still has its symbols. */
  private notingFunctions(tree: Tree): Layer {
    return async (job, next) => {
      const outcome = await next(job);
      if (outcome.status === 0 && linksImage(job) && job.args.some((word) => word.includes('--emit-relocs')))
        for (const name of functionSymbols(tree.locate(job.cwd, job.step.output))) this.functions.add(name);
      return outcome;
    };
  }

  private compilesOf(suspect: string | undefined): CompileEntry[] {
    return suspect === undefined ? [...this.compiles.values()].flat() : (this.compiles.get(suspect) ?? []);
  }

  private compilersOf(suspect: string | undefined): string[] {
    return unique(this.compilesOf(suspect).map(({ toolchain }) => toolchain.family));
  }
}

const sparingAll: Layer = (job, next) => next(skipping(job, { code: 'override', reason: 'a trial' }));

function specWith(spec: AlteredSpec, recipe: Recipe): AlteredSpec {
  if (!spec.profile) return spec.purpose === 'instrumented' ? { ...spec, recipe } : spec;
  const counts = Object.entries(spec.profile.counts).filter(([name]) => name !== 'bolt' || recipe.bolt);
  const profile = { ...spec.profile, recipe, counts: Object.fromEntries(counts) };
  // BOLT's own round, without BOLT, is the optimized build.
  const isOptimized =
    spec.purpose === 'optimized' || (spec.group.refinement?.name === 'bolt' && !recipe.bolt);
  return isOptimized ? { purpose: 'optimized', profile } : { ...spec, recipe, profile };
}

function misfitsIn({ ledger }: Build): Map<string, number> {
  const misfits = ({ usage, skip }: CompileEntry) =>
    skip?.code === 'rejected' ? 1 : (usage?.mismatched.length ?? 0);
  const bySource = groupBy(ledger.compiles(), ({ sources }) => sources[0].path);
  return new Map([...bySource].map(([file, entries]) => [file, sum(entries, misfits)]));
}
