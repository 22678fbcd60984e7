// Makes and verifies the build of one recipe, with whatever counts an earlier one can lend it.
import { sum } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { sha256, shortDigest } from '../base/digest.js';
import { ingredientsOf, recipeName, type Recipe } from '../config/recipe.js';
import type { Build } from '../pipeline/build.js';
import { verifyOptimized, type Reference } from '../pipeline/qualifying.js';
import type { RunBuilds } from '../pipeline/run-builds.js';
import type { Session } from '../pipeline/session.js';
import type { Profile } from '../profile/profile.js';
import { elfSections } from '../system/elf.js';
import { readExtent, wholeFile } from '../system/extents.js';
import type { Artifact } from '../workspace/delivery.js';
import { buildSettings } from './search.js';

export interface Candidate {
  recipe: Recipe;
  /** Holds its match, units and diagnostics. */
  session: Session;
  slot: string;
  build: Build;
  profile: Profile;
  artifacts: Artifact[];
  /** Equal for two builds that differ at most in their debug info. */
  code: string;
  buildSeconds: number;
}

/** Lent counts that fit worse than this show that the flags did not allow it after all. */
const MATCH_TOLERANCE = 1e-6;

export class Candidates {
  /** By the recipe that the counts depend on. */
  private readonly profiles = new Map<string, { profile: Profile; match: number }>();
  /** For each recipe so far, a build with its training. */
  private readonly costs: { compiler: string | undefined; seconds: number }[] = [];

  constructor(
    private readonly builds: RunBuilds,
    private readonly reference: Reference,
  ) {}

  /** By the latest recipe of the same compiler, which is the most like it. */
  expectedSeconds(recipe: Recipe): number {
    const alike = this.costs.findLast(({ compiler }) => compiler === recipe.compiler) ?? this.costs[0];
    return (alike?.seconds ?? 0) * this.buildsNeeded(recipe);
  }

  async make(session: Session, recipe: Recipe, slot: string, signal: AbortSignal): Promise<Candidate> {
    const [started, builds] = [performance.now(), this.buildsNeeded(recipe)];
    const lent = this.lend(recipe);
    const fork = () => session.fork(ingredientsOf(recipe).length > 0 ? recipe : undefined, signal);
    let candidate = await this.makeWith(fork(), recipe, slot, lent?.profile);
    if (lent && (candidate.session.result.match ?? 0) < lent.match - MATCH_TOLERANCE) {
      candidate.session.close();
      candidate = await this.makeWith(fork(), recipe, slot, undefined);
    } else this.keep(candidate);
    this.costs.push({ compiler: recipe.compiler, seconds: (performance.now() - started) / 1000 / builds });
    return candidate;
  }

  private async makeWith(
    session: Session,
    recipe: Recipe,
    slot: string,
    known: Profile | undefined,
  ): Promise<Candidate> {
    const { baseline } = this.reference;
    const builds = this.builds.trial(session, slot);
    try {
      const profile = await builds.train(baseline, known);
      const { optimized, use } = await builds.buildOptimized(baseline, profile);
      refuseUnchangedCompiler(recipe, optimized);
      const artifacts = await verifyOptimized(session, this.reference, { optimized, use, profile });
      const buildSeconds = sum(session.result.stages, ({ name, seconds }) =>
        name === 'optimized build' ? seconds : 0,
      );
      return {
        recipe,
        session,
        slot,
        build: optimized,
        profile,
        artifacts,
        code: codeDigest(optimized, artifacts),
        buildSeconds,
      };
    } catch (cause) {
      session.close();
      throw cause;
    }
  }

  private buildsNeeded(recipe: Recipe): number {
    const known = this.lend(recipe)?.profile;
    return (
      1 +
      Number(!known) +
      Number(Boolean(recipe.context_sensitive) && !known?.contextSensitive) +
      Number(Boolean(recipe.bolt))
    );
  }

  private keep({ recipe, profile, session }: Candidate): void {
    const match = session.result.match ?? 0;
    this.profiles.set(firstKey(recipe), {
      profile: { ...profile, contextSensitive: undefined, bolt: undefined },
      match,
    });
    if (recipe.context_sensitive)
      this.profiles.set(contextKey(recipe), { profile: { ...profile, bolt: undefined }, match });
  }

  private lend(recipe: Recipe): { profile: Profile; match: number } | undefined {
    return (
      (recipe.context_sensitive ? this.profiles.get(contextKey(recipe)) : undefined) ??
      this.profiles.get(firstKey(recipe))
    );
  }
}

const firstKey = (recipe: Recipe) => recipeName(buildSettings(recipe));

/** These counts are taken after inlining, and before the code is laid out. */
const contextKey = (recipe: Recipe) =>
  recipeName({
    ...buildSettings(recipe),
    context_sensitive: true,
    switches: recipe.switches?.filter((name) => name === 'inlining'),
  });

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

function refuseUnchangedCompiler({ compiler }: Recipe, { ledger }: Build): void {
  if (
    compiler === undefined ||
    ledger.compiles().some(({ toolchain }) => compiler.startsWith(toolchain.family))
  )
    return;
  throw new Failure(
    'bad-recipe',
    `The build names its compiler by its full path, and does not take ${compiler}.`,
    'Name the compiler without its folder.',
  );
}
