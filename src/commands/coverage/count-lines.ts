// Builds with line counters and runs the workloads. The counts of [[bench]] are kept separate from the training's.
import { Failure } from '../../base/diagnostic.js';
import { reportSkipped } from '../../build/accounts.js';
import { instrumentationOf, type Build } from '../../build/builder.js';
import { buildBaseline } from '../../verify/candidate.js';
import { scratchFor, type Context } from '../../context/context.js';
import { CopyBuilder } from '../../build/copy-builder.js';
import { compilesIn, planGroups } from '../../train/groups.js';
import { compilesUnder } from '../../recipe/recipe.js';
import { ProfileAccumulator, trainingItems } from '../../train/accumulator.js';
import { runTrainingCycle } from '../../train/train.js';
import type { LineCounter, ProfileGroup } from '../../formats/format.js';
import { COMPILER_FORMATS, formatOf } from '../../formats/formats.js';
import { LineCounts } from '../../formats/line-counts.js';
import { projectCompiles, type CompileEntry } from '../../intercept/ledger.js';
import { combineProfiles } from '../../profile/combine.js';
import type { Profile } from '../../profile/profile.js';
import { familyNamed } from '../../toolchains/families.js';
import type { Tree } from '../../workspace/tree.js';

export interface CoverageCounts {
  /** The training's line counts, unweighted. */
  lines: LineCounts;
  /** Both profiles are weighted, as the optimizer would see them. */
  train: Profile;
  bench: Profile | undefined;
  /** The tree of the last instrumented build, which has the generated sources. */
  tree: Tree;
}

const LEANEST = { name: 'coverage', kind: 'front-end', valueProfiling: false, givesUp: '' } as const;

/** The profile groups that have a compiler which can count lines. */
export function coverageGroups(
  context: Context,
  baseline: Build,
  compiles: readonly CompileEntry[],
): ProfileGroup[] {
  const groups = planGroups(context, baseline, LEANEST, compiles).map((group) => ({
    ...group,
    countsLines: true,
  }));
  return groups.filter((group) =>
    compilesIn(group, compiles).some(({ toolchain, rawFormat }) => {
      const family = familyNamed(toolchain.family);
      return family && rawFormat && !formatOf(rawFormat).lacks?.(family, group);
    }),
  );
}

export async function countLines(context: Context, withBench: boolean): Promise<CoverageCounts> {
  const { config, report } = context;
  const recipe = config.recipe ?? {};
  const builder = await CopyBuilder.open(context);
  const baseline = await buildBaseline(context, builder);
  const groups = coverageGroups(context, baseline, await compilesUnder(context, recipe, baseline));
  if (groups.length === 0) {
    const fix = 'Line coverage is for C and C++ with Clang or GCC, and for Rust.';
    throw new Failure('nothing-to-profile', 'None of the compilers in this build can count lines.', fix);
  }
  const benchItems = trainingItems({ train: withBench ? config.bench : [], train_on_build: false });
  const bench = benchItems.length > 0 ? new ProfileAccumulator(context, benchItems, 'bench') : undefined;
  const lines = new LineCounts();
  let { tree } = baseline;
  let counters: LineCounter[] = [];
  let trained: Profile | undefined;

  const accumulator = await runTrainingCycle(context, {
    groups,
    async build(group) {
      trained = undefined;
      counters = COMPILER_FORMATS.flatMap((format) => format.lines?.(scratchFor(context)) ?? []);
      const layers = (each: Tree) => ({ inner: counters.flatMap((counter) => counter.layer?.(each) ?? []) });
      const build = await builder.build(
        context,
        { purpose: 'instrumented', recipe, group },
        { lines: layers },
      );
      // Suppress the warning about unoptimized code, which does not matter for counting lines.
      reportSkipped(
        report,
        projectCompiles(build).map((entry) => ({ ...entry, optimized: true })),
      );
      return build;
    },
    onCounts: (counts) => (trained = trained ? combineProfiles([trained, counts]) : counts),
    async onTrained(build, group) {
      ({ tree } = build);
      if (bench) await context.stage(`bench${group.suffix}`, () => bench.add(build, group === groups.at(-1)));
      const { probeResults } = instrumentationOf(build).instrumentationState;
      const binaries = () => build.inventory.found.binaries;
      await context.stage(`line counts${group.suffix}`, async () => {
        for (const counter of counters)
          if (trained)
            await counter.add({ ...build, probeResults, binaries, trained, place: context }, lines);
      });
    },
  });
  return { lines, train: accumulator.complete(), bench: bench?.complete(), tree };
}
