// Trains a profile. The first training cycle uses the compilers' own counters. Each refinement in the recipe, such as
// context-sensitive PGO or BOLT, adds a cycle on a build that is optimized with the counts so far.
import { badUsage, warning, type Diagnostic } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { isLinked } from '../binary/binaries.js';
import { countsIn, type ProfileGroup, type Refinement } from '../formats/format.js';
import { COMPILER_FORMATS, refinementsOf } from '../formats/formats.js';
import { projectCompiles } from '../intercept/ledger.js';
import { hasCounts, totalCounts, type Profile } from '../profile/profile.js';
import type { Recipe } from '../ingredients/recipe.js';
import { reportSkipped } from '../build/accounts.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import type { CopyBuilder } from '../build/copy-builder.js';
import type { SeenRun } from '../build/unused-sources.js';
import { blamed } from '../build/fault.js';
import { inLargestFittingMode } from './mode-search.js';
import { keepCountsIfAlike } from './kept-counts.js';
import { planGroups } from './groups.js';
import { requireRecipesCompiler, requireRoomInGroups, unseenPrograms } from '../build/provenance.js';
import { compilesUnder } from '../recipe/recipe.js';
import { ProfileAccumulator, trainingItems } from './accumulator.js';

interface TrainingCycle {
  groups: readonly ProfileGroup[];
  build(group: ProfileGroup): Promise<Build>;
  /** A prefix for the names of its stages. */
  title?: string;
  onCounts?: (counts: Profile) => void;
  /** Called after each group's training, while its build is still open. `profile` has the counts so far. */
  onTrained?(build: Build, group: ProfileGroup, profile: Profile | undefined): Promise<void>;
}

/** Builds each group in turn, and runs the training workloads in it. */
export async function runTrainingCycle(context: Context, cycle: TrainingCycle): Promise<ProfileAccumulator> {
  const accumulator = new ProfileAccumulator(context, trainingItems(context.config));
  for (const group of cycle.groups) {
    const build = await cycle.build(group);
    try {
      const stage = cycle.title ? `${cycle.title} training` : `training${group.suffix}`;
      await context.stage(stage, () => accumulator.add(build, group === cycle.groups.at(-1), cycle.onCounts));
      await cycle.onTrained?.(build, group, accumulator.profile);
    } catch (cause) {
      throw blamed(cause, build);
    } finally {
      build.close();
    }
  }
  return accumulator;
}

/** Runs each cycle that the recipe needs, except those whose counts are in `known`. */
export async function trainProfile(
  context: Context,
  {
    builder,
    baseline,
    baselineRuns,
  }: { builder: CopyBuilder; baseline: Build; baselineRuns?: { runs: SeenRun[][] } },
  recipe: Recipe,
  { known }: { known?: Profile } = {},
): Promise<Profile> {
  async function firstCycle(): Promise<Profile> {
    // Where the build is the training, any program that it runs gives counts.
    if (baselineRuns && !context.config.train_on_build)
      builder.spareUnused(baseline, baselineRuns.runs.flat());
    const compiles = await compilesUnder(context, recipe, baseline);
    return inLargestFittingMode(context, baseline, async (mode, fit) => {
      const groups = planGroups(context, baseline, mode, compiles);
      let started = 0;
      let chosen: Profile | undefined;
      async function build(group: ProfileGroup): Promise<Build> {
        const made = await fit(builder, { purpose: 'instrumented', recipe, group });
        try {
          requireRecipesCompiler(recipe, made);
          if (group === groups[0]) requireRoomInGroups(recipe, made, compiles);
        } catch (cause) {
          made.close();
          throw cause;
        }
        unseenPrograms(made, made.inventory.found.binaries, context.state.countsMark()).forEach(
          context.report,
        );
        reportSkipped(context.report, projectCompiles(made));
        started = performance.now();
        return made;
      }
      async function onTrained(instrumented: Build, _group: ProfileGroup, fresh: Profile | undefined) {
        const seconds = (performance.now() - started) / 1000;
        if (groups.length === 1 && fresh)
          chosen = await keepCountsIfAlike(
            context,
            baseline,
            { instrumented, fresh, seconds },
            builder.cache.totals,
          );
      }
      const trained = (await runTrainingCycle(context, { groups, build, onTrained })).complete();
      return chosen ?? trained;
    });
  }

  async function refine(before: Profile, format: Refinement): Promise<Profile> {
    const withCounts = (counts: unknown) => ({
      ...before,
      counts: { ...before.counts, [format.name]: counts },
    });
    const build = (group: ProfileGroup) =>
      builder.build(context, { purpose: 'instrumented', recipe, group, profile: withCounts(format.empty) });
    for (const way of format.ways(context.config.train.some(({ serve }) => serve !== undefined))) {
      const suffix = `-${format.title.toLowerCase()}`;
      const group = {
        suffix,
        settings: before.settings,
        rawFormats: {},
        refinement: { name: format.name, way },
      };
      const { profile } = await runTrainingCycle(context, {
        groups: [group],
        build,
        title: format.title,
      });
      if (profile) return withCounts(countsIn(profile, format));
    }
    throw format.noCounts();
  }

  for (const format of refinementsOf(recipe)) {
    const files = baseline.inventory.found.binaries.map((name) => baseline.tree.path(name));
    const refusal = format.refusal?.(files.filter(isLinked));
    if (refusal) throw refusal;
  }
  let profile = { ...(known ?? (await firstCycle())), recipe };
  for (const format of refinementsOf(recipe))
    if (!hasCounts(profile, format)) profile = await refine(profile, format);
  return profile;
}

export function requireTraining({ config }: Context, otherFlags = ''): void {
  if (config.build === undefined || trainingItems(config).length > 0) return;
  throw badUsage(
    'There is nothing to train on.',
    `Pass --train${otherFlags}, or add a [[train]] to pgokit.toml.`,
  );
}

/** A program that starts and finds no input rarely exceeds this many counts. */
const FEWEST_COUNTS = 2000;

export function thinTraining(profile: Profile): Diagnostic[] {
  // Sampled profiles have far lower totals, and sampling.ts has already checked them.
  if (COMPILER_FORMATS.some((format) => format.sampling && totalCounts(profile, [format]) > 0)) return [];
  const thin = profile.workloads.filter(({ counts }) => counts < FEWEST_COUNTS);
  if (thin.length === 0) return [];
  const names = listSome(thin.map(({ name, counts }) => `\`${name}\` (${counts} counts)`));
  const fix =
    'Give it real work, or if a library does the work, build that too. A program that reads its standard input needs a file, as in `./app <input`.';
  return [warning('thin-training', `The training ran almost none of the project's code in ${names}.`, fix)];
}
