// Makes the builds that a search for a cure asks for, and runs the failing check in them.
import { byCodePoint, groupBy, sum, unique } from '../base/collections.js';
import { REFINEMENTS } from '../formats/formats.js';
import type { CompileEntry } from '../intercept/ledger.js';
import { remediesOf } from '../overrides/cures.js';
import { linksImage, skipping, type Layer } from '../toolchains/job.js';
import {
  hasScope,
  ingredientsIn,
  keysWithScope,
  recipeWithout,
  withCures,
  type AnyCure,
  type Recipe,
} from '../ingredients/recipe.js';
import { remediesAgainst, type Cure, type RemedyName } from '../ingredients/remedies.js';
import type { Addition } from '../ingredients/table.js';
import { isCurable } from '../recipe/failure-kinds.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from '../build/builder.js';
import type { Reference } from '../verify/candidate.js';
import type { Context } from '../context/context.js';
import { checksFor, type TrialCheck } from './checks.js';
import type { Fault } from '../build/fault.js';
import type { BuildRequest, BuildSpec } from '../build/spec.js';
import type { TrialRunner, CheckResults, TrialChanges } from './search.js';

const FAILED_BUILD: CheckResults = { runs: 1, failures: 1 };

export class Trials implements TrialRunner {
  readonly ingredients: readonly Addition[];
  /** The first failure narrows them to the check that failed. There are none if the build itself fails. */
  checks: readonly TrialCheck[];
  /** By source. They come from a build that passed with a whole ingredient taken out, since a failed build may stop early. */
  private compiles = new Map<string, CompileEntry[]>();
  private readonly functions = new Set<string>();
  /** By source, how many functions did not fit their counts in the build as it failed. */
  private mismatches = new Map<string, number>();

  /** `onTrial` is called before each build. */
  constructor(
    private readonly context: Context,
    private readonly reference: Reference,
    private readonly fault: Fault,
    private readonly onTrial: () => void,
  ) {
    const { spec } = fault;
    const present = ingredientsIn(spec.recipe).flatMap(({ key, scope }) =>
      // An earlier instrumented build has not been through the post-link optimizer.
      scope !== 'post-link' || spec.purpose === 'optimized' || countedBy(spec) === key ? key : [],
    );
    this.ingredients = [
      ...keysWithScope('post-link', 'link', 'compile').filter((key) => present.includes(key)),
      fault.profile ? 'profile' : 'instrumentation',
    ];
    this.checks = checksFor(context, reference, fault);
  }

  suspects(ingredient: Addition): string[] {
    if (hasScope(ingredient, 'link')) return [];
    return [...(hasScope(ingredient, 'post-link') ? this.functions : this.compiles.keys())].sort(byCodePoint);
  }

  remedies(ingredient: Addition, suspect?: string): RemedyName[] {
    if (hasScope(ingredient, 'post-link') || hasScope(ingredient, 'link')) return [];
    const entries = this.compilesOf(suspect);
    const args = unique(entries.flatMap(({ ran }) => ran));
    const spelled = Object.assign({}, ...this.compilersOf(suspect).map(remediesOf)) as object;
    return remediesAgainst(ingredient, spelled, args);
  }

  /** What a trial adds to the recipe of the build that failed. */
  curesOf({ against, spared = [], remedied = [] }: TrialChanges): AnyCure[] {
    if (against === undefined || hasScope(against, 'link')) return [];
    if (hasScope(against, 'post-link')) return [{ against, functions: [...spared] }];
    const cures = remedied.flatMap(({ suspect, remedy: name }) =>
      this.compilersOf(suspect)
        .filter((compiler) => remediesOf(compiler)[name])
        .map((compiler): Cure => ({
          ...(suspect !== undefined && { files: [suspect] }),
          against,
          remedy: { name, compiler },
        })),
    );
    return spared.length > 0 ? [...cures, { files: [...spared], against }] : cures;
  }

  async run(trial: TrialChanges, until: CheckResults): Promise<CheckResults> {
    const build = await this.build(trial);
    if (!build) return FAILED_BUILD;
    try {
      const { without = [], against, remedied = [] } = trial;
      if (against === undefined && without.length === 0) this.mismatches = mismatchesIn(build);
      // A flag that makes the compiler reject the profile would only seem to be a cure.
      if (
        remedied.length > 0 &&
        [...mismatchesIn(build)].some(([file, count]) => count > (this.mismatches.get(file) ?? 0))
      )
        return FAILED_BUILD;
      const counts = await this.check(build, until);
      if (against === undefined && without.length > 0 && counts.failures === 0) {
        const own = build.ledger
          .compiles()
          .filter(({ purpose, sources }) => !purpose && sources[0].language !== 'assembly');
        this.compiles = groupBy(own, ({ sources }) => sources[0].path);
      }
      return counts;
    } finally {
      build.close();
    }
  }

  private async build(trial: TrialChanges): Promise<Build | undefined> {
    this.context.signal.throwIfAborted();
    this.onTrial();
    const isPlain = trial.without?.some((name) => name === 'profile' || name === 'instrumentation');
    const without = [...(trial.without ?? []), ...(isPlain ? keysWithScope('link') : [])];
    const layers = (tree: Tree) => ({
      outer: isPlain ? [withoutProfiling] : [],
      inner: [this.notingFunctions(tree)],
    });
    const cured = withCures(this.fault.spec.recipe, this.curesOf(trial));
    const request = {
      ...requestWith(this.fault, recipeWithout(cured, without)),
      name: 'trial',
      isTrial: true,
    };
    try {
      return await this.reference.builder.build(this.context, request, { trial: layers });
    } catch (cause) {
      if (isCurable(cause) && !this.context.signal.aborted) return undefined;
      throw cause;
    }
  }

  private async check(build: Build, until: CheckResults): Promise<CheckResults> {
    if (this.checks.length === 0) return { runs: 1, failures: 0 };
    const counts = { runs: 0, failures: 0 };
    if (build.spec.purpose === 'optimized') await build.inventory.list();
    const runners = new Map(this.checks.map((check) => [check, check.prepare(build)]));
    while (counts.runs < until.runs && counts.failures < until.failures) {
      counts.runs++;
      for (const check of this.checks) {
        try {
          await runners.get(check)?.();
        } catch (cause) {
          if (!isCurable(cause) || this.context.signal.aborted) throw cause;
          this.checks = [check];
          counts.failures++;
          break;
        }
      }
    }
    return counts;
  }

  /** Runs inside the post-link optimizer's layer, where a linked file still has its symbols. */
  private notingFunctions(tree: Tree): Layer {
    return async (job, next) => {
      const outcome = await next(job);
      const file = tree.locate(job.cwd, job.step.output);
      for (const format of outcome.status === 0 && linksImage(job) ? REFINEMENTS : [])
        for (const name of format.rewrittenFunctions?.(job, file) ?? []) this.functions.add(name);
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

const withoutProfiling: Layer = (job, next) => next(skipping(job, { code: 'override', reason: 'a trial' }));

/** The ingredient whose counts this build takes, if it is instrumented for a refinement. */
const countedBy = (spec: BuildSpec) =>
  REFINEMENTS.find(({ name }) => spec.purpose === 'instrumented' && name === spec.group.refinement?.name)
    ?.ingredient;

/** The build that failed, with another recipe. */
function requestWith({ spec, profile: trained }: Fault, recipe: Recipe): BuildRequest {
  const removed = REFINEMENTS.flatMap(({ name, ingredient }) => (recipe[ingredient] ? [] : name));
  const counts = Object.entries(trained?.counts ?? {}).filter(([name]) => !removed.includes(name));
  const profile = trained && { ...trained, recipe, counts: Object.fromEntries(counts) };
  // A refinement's instrumented build, without that refinement, is the optimized build.
  if (spec.purpose === 'instrumented' && !removed.includes(spec.group.refinement?.name ?? ''))
    return { purpose: 'instrumented', recipe, group: spec.group, profile };
  if (!profile) throw new Error(`the ${spec.name} build has no profile`);
  return { purpose: 'optimized', profile };
}

function mismatchesIn({ ledger }: Build): Map<string, number> {
  const mismatches = ({ usage, skip }: CompileEntry) =>
    skip?.code === 'rejected' ? 1 : (usage?.mismatched.length ?? 0);
  const bySource = groupBy(ledger.compiles(), ({ sources }) => sources[0].path);
  return new Map([...bySource].map(([file, entries]) => [file, sum(entries, mismatches)]));
}
