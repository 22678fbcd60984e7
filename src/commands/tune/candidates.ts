// Makes and verifies the build of each recipe, with whatever counts an earlier one can lend it.
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { sum, unique } from '../../base/collections.js';
import { Failure, type Diagnostic } from '../../base/diagnostic.js';
import { sha256, shortDigest } from '../../base/digest.js';
import { requireMatch } from '../../engine/accounts.js';
import type { Build } from '../../engine/builder.js';
import type { Candidate, Reference } from '../../engine/candidate.js';
import type { Context } from '../../engine/context.js';
import { makeCuredCandidate } from '../../engine/cure/cure.js';
import { measureAgainst } from '../../engine/measure.js';
import { trainProfile } from '../../engine/train.js';
import type { ProfileFormat } from '../../formats/format.js';
import { COMPILER_FORMATS, refinementsOf } from '../../formats/formats.js';
import { hasCounts, narrowedTo, type Profile } from '../../profile/profile.js';
import { elfSections } from '../../system/elf.js';
import { readExtent, wholeFile } from '../../system/extents.js';
import { withoutVersion } from '../../toolchains/installed.js';
import { ingredientsOf, recipeName, type Recipe } from '../../toolchains/recipe.js';
import type { Ingredient } from '../../toolchains/remedies.js';
import type { Limits } from '../../workloads/measure/statistics.js';
import type { Artifact } from '../../workspace/delivery.js';
import type { Arena, Entrant } from './tournament.js';

export interface Contender extends Candidate, Entrant {
  /** Held back, and shown only if it wins. */
  diagnostics: Diagnostic[];
}

/** Counts that fit a build worse than the one that they were made for show that its flags changed what is counted. */
const MATCH_TOLERANCE = 1e-6;

export class Candidates implements Arena<Contender> {
  /** By what the counts depend on. */
  private readonly profiles = new Map<string, { profile: Profile; match: number }>();
  /** For each recipe so far, a build with its training. */
  private readonly costs: { compiler: string | undefined; seconds: number }[] = [];
  /** By compiler, the recipes so far with the cures that they needed. */
  private readonly cured = new Map<string | undefined, Recipe[]>();
  private made = 0;

  constructor(
    private readonly context: Context,
    private readonly reference: Reference,
    /** In seconds, for the cure of plain PGO, without which there is nothing to deliver, and of any other recipe. */
    private readonly cureBudgets: { plain: number | undefined; other: number },
  ) {}

  /** By the latest recipe of the same compiler, which is the most like it. */
  expectedSeconds(recipe: Recipe): number {
    const alike = this.costs.findLast(({ compiler }) => compiler === recipe.compiler) ?? this.costs[0];
    return (alike?.seconds ?? 0) * this.buildsNeeded(recipe);
  }

  async make(recipe: Recipe, signal: AbortSignal): Promise<Contender> {
    const [started, builds] = [performance.now(), this.buildsNeeded(recipe)];
    const lent = this.lend(recipe);
    let contender = await this.makeWith(recipe, lent?.profile, signal);
    if (lent && contender.accounts.match < lent.match - MATCH_TOLERANCE) {
      contender.close();
      contender = await this.makeWith(recipe, undefined, signal);
    }
    const { profile, accounts } = contender;
    for (const { key, formats } of shareableRounds(recipe))
      this.profiles.set(key, { profile: narrowedTo(profile, formats), match: accounts.match });
    this.costs.push({ compiler: recipe.compiler, seconds: (performance.now() - started) / 1000 / builds });
    return contender;
  }

  async measure({ build }: Contender, leader: Contender | undefined, limits: Limits) {
    const quiet = { ...this.context, report: () => undefined };
    const rival = leader?.build ?? this.reference.baseline;
    const { comparisons } = await measureAgainst(quiet, this.reference, rival, build, limits);
    return comparisons.map(({ workload, estimate, peakMemory }) => ({
      name: workload,
      estimate,
      peakMemory: peakMemory?.candidate,
    }));
  }

  private async makeWith(
    recipe: Recipe,
    known: Profile | undefined,
    signal: AbortSignal,
  ): Promise<Contender> {
    const { logFile, ledgerFile, emit } = this.context;
    const folder = `trial-${++this.made}`;
    const diagnostics: Diagnostic[] = [];
    const context: Context = {
      ...this.context,
      signal: AbortSignal.any([signal, this.context.signal]),
      report: (diagnostic) => diagnostics.push(diagnostic),
      emit: (event) => event.type !== 'plan' && emit(event),
      stage: async (_name, work) => work(),
      logFile: (name) => logFile(path.join(folder, name)),
      ledgerFile: (name) => ledgerFile(path.join('trial', name)),
    };
    const candidate = await makeCuredCandidate(context, this.reference, {
      recipe: this.withKnownCures(recipe),
      known,
      budget: this.cureBudgets[ingredientsOf(recipe).length === 0 ? 'plain' : 'other'],
      train: (cured, counts) => trainProfile(context, this.reference, cured, { known: counts }),
    });
    this.cured.set(recipe.compiler, [...(this.cured.get(recipe.compiler) ?? []), candidate.profile.recipe]);
    const { build, products, accounts } = candidate;
    const { artifacts } = products;
    try {
      requireMatch(build, accounts);
      requireChangedCompiler(recipe, build);
    } catch (cause) {
      build.close();
      throw cause;
    }
    const size = sum(artifacts, (artifact) => artifact.size);
    return {
      ...candidate,
      diagnostics,
      size,
      code: codeDigest(build, artifacts),
      close: () => build.close(),
    };
  }

  /** A cure holds for every later recipe that has the same ingredient, which saves a search for each. */
  private withKnownCures(recipe: Recipe): Recipe {
    const earlier = this.cured.get(recipe.compiler) ?? [];
    const shares = (other: Recipe, key: Ingredient) =>
      isDeepStrictEqual(other[key as keyof Recipe], recipe[key as keyof Recipe]);
    const cures = unique(
      earlier.flatMap((other) => other.cures?.filter(({ against }) => shares(other, against)) ?? []),
    );
    const skipped = unique(earlier.flatMap((other) => (recipe.bolt && other.bolt_skip) || []));
    return {
      ...recipe,
      ...(cures.length > 0 && { cures }),
      ...(skipped.length > 0 && { bolt_skip: skipped }),
    };
  }

  private buildsNeeded(recipe: Recipe): number {
    const known = this.lend(recipe)?.profile;
    return (
      1 +
      Number(!known) +
      refinementsOf(recipe).filter((format) => !(known && hasCounts(known, format))).length
    );
  }

  private lend(recipe: Recipe): { profile: Profile; match: number } | undefined {
    return shareableRounds(recipe)
      .map(({ key }) => this.profiles.get(key))
      .findLast(Boolean);
  }
}

/** Each round of a recipe that other recipes can share, with the formats of the rounds up to it. */
function shareableRounds(recipe: Recipe): { key: string; formats: ProfileFormat[] }[] {
  const { compiler, level, lto, rust_lto, codegen_units } = recipe;
  let shared: Recipe = { compiler, level, lto, rust_lto, codegen_units };
  let formats: ProfileFormat[] = [...COMPILER_FORMATS];
  const rounds = [{ key: recipeName(shared), formats }];
  for (const format of refinementsOf(recipe)) {
    if (!format.dependsOn) break;
    shared = { ...shared, ...format.dependsOn(recipe), [format.ingredient]: true };
    formats = [...formats, format];
    rounds.push({ key: recipeName(shared), formats });
  }
  return rounds;
}

function codeDigest({ tree }: Build, artifacts: readonly Artifact[]): string {
  return shortDigest(
    artifacts.map((artifact) => {
      const loaded = elfSections(wholeFile(tree.path(artifact.path))).filter(
        ({ isLoaded, name }) => isLoaded && name !== '.note.gnu.build-id',
      );
      return loaded.length > 0 ? loaded.map((section) => sha256(readExtent(section))) : artifact.sha256;
    }),
  );
}

function requireChangedCompiler({ compiler }: Recipe, { ledger }: Build): void {
  if (
    compiler === undefined ||
    ledger.compiles().some(({ toolchain }) => toolchain.family === withoutVersion(compiler))
  )
    return;
  const message = `The build names its compiler by its full path, and does not take ${compiler}.`;
  throw new Failure('bad-recipe', message, 'Name the compiler without its folder.');
}
