// `pgokit size`: what each instrumentation mode costs in bytes and in run time.
import { badUsage, note, warning } from '../../base/diagnostic.js';
import { describeBytes } from '../../base/wording.js';
import { checkArtifactGlobs } from '../../build/artifacts.js';
import type { Build } from '../../build/builder.js';
import { buildBaseline } from '../../verify/candidate.js';
import type { Context } from '../../context/context.js';
import { CopyBuilder } from '../../build/copy-builder.js';
import { planGroups } from '../../train/groups.js';
import { compilesUnder } from '../../recipe/recipe.js';
import { describeLimit, overflowed } from '../../build/size-limits.js';
import type { ProfileGroup } from '../../formats/format.js';
import { availableModes, hasCoverageMode, MODES, spelledMode } from '../../formats/modes.js';
import type { CompileEntry } from '../../intercept/ledger.js';
import { writeJson } from '../../system/files.js';
import { coverageGroups } from '../coverage/count-lines.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';
import { Costs, type Bytes, type Slowdown } from './costs.js';

const COVERAGE = { name: 'coverage', givesUp: 'the profile: this is what `pgokit coverage` builds' };
export const MODE_NAMES = [...MODES, COVERAGE].map(({ name }) => name);

export interface SizeOptions extends Options {
  /** Default: every mode that the build's compilers support. */
  mode?: string[];
  /** Default: true. */
  measure?: boolean;
}

export interface ModeCost {
  mode: string;
  /** The number of the profile group, if there are several. The field name is released. */
  pass?: number;
  givesUp: string;
  /** Null if the linker refused a program so large. */
  bytes: Bytes | null;
  /** The slowdown of the training workloads. */
  slowdown: Slowdown | null;
}

export interface Sizes {
  baseline: Bytes;
  modes: ModeCost[];
}

export const size = (options: SizeOptions = {}): Promise<Result & { size?: Sizes }> =>
  operate<{ size: Sizes }>('size', options, async (context, result) => {
    const { config } = context;
    const unknown = options.mode?.find((name) => !MODE_NAMES.includes(name));
    if (unknown !== undefined)
      throw badUsage(`There is no mode ${unknown}.`, `Choose from ${MODE_NAMES.join(', ')}.`);
    checkArtifactGlobs(config.artifacts);
    const recipe = config.recipe ?? {};
    const builder = await CopyBuilder.open(context);
    const baseline = await buildBaseline(context, builder);
    const compiles = await compilesUnder(context, recipe, baseline);
    // The test may be what makes an artifact, and it does not run here.
    if (config.test === undefined) await baseline.inventory.finish(() => undefined);
    if (baseline.inventory.mainFiles().length === 0) throw baseline.inventory.noArtifacts();

    const costs = new Costs(context, baseline);
    const sizes: Sizes = { baseline: costs.bytesOf(baseline), modes: [] };
    for (const { name: mode, givesUp, plan } of chooseModes(context, baseline, compiles, options.mode)) {
      const groups = plan();
      for (const [index, group] of groups.entries()) {
        const suffix = `-${mode}${group.suffix}`;
        const spec = { purpose: 'instrumented', recipe, group: { ...group, suffix } } as const;
        const build = await builder.build(context, spec).catch((cause: unknown) => {
          if (overflowed(context, spec, cause)) return undefined;
          throw cause;
        });
        const bytes = build ? costs.bytesOf(build) : null;
        const slowdown =
          build && options.measure !== false && config.train.length > 0
            ? await context.stage(`slowdown${suffix}`, () => costs.slowdownOf(build))
            : null;
        build?.instrumentation?.raw.clear();
        build?.close();
        sizes.modes.push({ mode, ...(groups.length > 1 && { pass: index + 1 }), givesUp, bytes, slowdown });
      }
    }
    reportLimits(context, sizes.modes);
    writeJson(context.state.path('size.json'), { version: 1, ...sizes });
    result.size = sizes;
  });

function chooseModes(
  context: Context,
  baseline: Build,
  compiles: CompileEntry[],
  wanted: readonly string[] | undefined,
) {
  const offered: { name: string; givesUp: string; plan: () => ProfileGroup[] }[] = [
    ...availableModes(compiles).map((mode) => ({
      ...mode,
      plan: () => planGroups(context, baseline, mode, compiles),
    })),
    ...(hasCoverageMode(compiles)
      ? [{ ...COVERAGE, plan: () => coverageGroups(context, baseline, compiles) }]
      : []),
  ];
  const lacking = wanted?.find((name) => !offered.some((mode) => mode.name === name));
  if (lacking === undefined) return offered.filter(({ name }) => wanted?.includes(name) ?? true);
  const fix = `Choose from ${offered.map(({ name }) => name).join(', ')}.`;
  throw badUsage(`The compilers of this build do not support the mode ${lacking}.`, fix);
}

function reportLimits({ config, report }: Context, costs: readonly ModeCost[]): void {
  const mostDetailedWhere = (isGood: (bytes: Bytes) => boolean) =>
    MODES.find(({ name }) => {
      const groups = costs.filter(({ mode }) => mode === name);
      return groups.length > 0 && groups.every(({ bytes }) => bytes && isGood(bytes));
    });
  const exclude = 'Leave out the sources that grow most, with `exclude` under [instrument].';

  const clear = mostDetailedWhere(({ near }) => near.length === 0);
  const fix = clear
    ? `The mode ${clear.name} would fit: set ${spelledMode(clear)} under [instrument].`
    : `All of these modes come near the limit. ${exclude}`;
  for (const { mode, bytes } of costs) {
    const problems = bytes?.near.map(describeLimit) ?? [
      'the program exceeds a limit of its file format, and does not link',
    ];
    for (const problem of problems)
      report(warning('near-size-limit', `In the mode ${mode}, ${problem}.`, fix));
  }

  const { max_size: limit } = config.instrument;
  if (limit === undefined) return;
  const fitting = mostDetailedWhere(({ largest }) => largest.bytes <= limit);
  const within = `within the \`max_size\` of ${describeBytes(limit)}`;
  report(
    fitting
      ? note(
          'mode-chosen',
          `Of these modes, ${fitting.name} is the most detailed that stays ${within}.`,
          `Set ${spelledMode(fitting)} under [instrument] to use it without a search.`,
        )
      : warning('too-large', `None of these modes stays ${within}.`, exclude),
  );
}
