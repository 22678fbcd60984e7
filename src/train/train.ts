// Training: a first round with the compilers' own counters, and then one for each refinement that the recipe has.
import { UsageFailure } from '../base/diagnostic.js';
import { countsIn, type Pass, type Refinement } from '../formats/format.js';
import { refinementsOf } from '../formats/formats.js';
import { lastingCompiles } from '../intercept/ledger.js';
import { hasCounts, type Profile } from '../profile/profile.js';
import type { Recipe } from '../toolchains/recipe.js';
import { reportSkipped } from '../verify/accounts.js';
import { builtBinaries } from '../build/artifacts.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import type { CopyBuilder } from '../build/copy-builder.js';
import { blamed } from '../build/fault.js';
import { inRichestMode } from './mode-search.js';
import { planPasses } from './passes.js';
import { requireRecipesCompiler, requireRoomInPasses, unseenPrograms } from '../build/provenance.js';
import { compilesUnder } from '../recipe/recipe.js';
import { Tally, trainingItems } from './tally.js';

export interface Round {
  passes: readonly Pass[];
  build(pass: Pass): Promise<Build>;
  /** Names its stages. */
  title?: string;
  /** Why a resumed run has to repeat it. */
  reason?: string;
  onCounts?: (counts: Profile) => void;
  /** Called after each pass's training, while its build is still open. */
  onTrained?(build: Build, pass: Pass): Promise<void>;
}

/** Builds each pass in turn, and runs the training workloads in it. */
export async function trainRound(context: Context, round: Round): Promise<Tally> {
  const tally = new Tally(context, trainingItems(context.config));
  for (const pass of round.passes) {
    const build = await round.build(pass);
    try {
      const stage = round.title ? `${round.title} training` : `training${pass.suffix}`;
      await context.stage(
        stage,
        () => tally.add(build, pass === round.passes.at(-1), round.onCounts),
        round.reason,
      );
      await round.onTrained?.(build, pass);
    } catch (cause) {
      throw blamed(cause, build.spec);
    } finally {
      build.close();
    }
  }
  return tally;
}

/** Every round that the recipe calls for, less those whose counts `known` has. */
export async function trainProfile(
  context: Context,
  { builder, baseline }: { builder: CopyBuilder; baseline: Build },
  recipe: Recipe,
  { known, reason }: { known?: Profile; reason?: string } = {},
): Promise<Profile> {
  async function firstRound(): Promise<Profile> {
    const compiles = await compilesUnder(context, recipe, baseline);
    return inRichestMode(context, baseline, builder.snapshot, async (mode, fit) => {
      const passes = planPasses(context, baseline, mode, compiles);
      async function build(pass: Pass): Promise<Build> {
        const made = await fit(builder, { purpose: 'instrumented', recipe, pass });
        try {
          requireRecipesCompiler(recipe, made);
          if (pass === passes[0]) requireRoomInPasses(recipe, made, compiles);
        } catch (cause) {
          made.close();
          throw cause;
        }
        unseenPrograms(made, builtBinaries(made, builder.snapshot), context.state.countsMark()).forEach(
          context.report,
        );
        reportSkipped(context.report, lastingCompiles(made));
        return made;
      }
      return (await trainRound(context, { passes, build, reason })).complete();
    });
  }

  async function refine(before: Profile, format: Refinement): Promise<Profile> {
    const withCounts = (counts: unknown) => ({
      ...before,
      counts: { ...before.counts, [format.name]: counts },
    });
    const build = (pass: Pass) =>
      builder.build(context, { purpose: 'instrumented', recipe, pass, profile: withCounts(format.empty) });
    for (const way of format.ways(context.config.train.some(({ serve }) => serve !== undefined))) {
      const suffix = `-${format.title.toLowerCase()}`;
      const pass = {
        suffix,
        settings: before.settings,
        rawFormats: {},
        refinement: { name: format.name, way },
      };
      const { profile } = await trainRound(context, { passes: [pass], build, title: format.title, reason });
      if (profile) return withCounts(countsIn(profile, format));
    }
    throw format.noCounts();
  }

  let profile = { ...(known ?? (await firstRound())), recipe };
  for (const format of refinementsOf(recipe))
    if (!hasCounts(profile, format)) profile = await refine(profile, format);
  return profile;
}

export function requireTraining({ config }: Context, otherFlags = ''): void {
  if (config.build === undefined || trainingItems(config).length > 0) return;
  throw new UsageFailure(
    'bad-usage',
    'There is nothing to train on.',
    `Pass --train${otherFlags}, or add a [[train]] to pgokit.toml.`,
  );
}
