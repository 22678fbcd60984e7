// `pgokit size`: what each way to instrument costs in bytes and in run time.
import { Failure, note, UsageFailure, warning } from '../../base/diagnostic.js';
import type { Entry } from '../../intercept/ledger.js';
import type { Pass } from '../../phases/instrument.js';
import { MODES, spelledMode } from '../../phases/modes.js';
import { checkArtifactGlobs, findArtifacts } from '../../pipeline/artifacts.js';
import type { Build } from '../../pipeline/build.js';
import { availableModes } from '../../pipeline/fitting.js';
import { planPasses } from '../../pipeline/passes.js';
import type { Result } from '../../pipeline/result.js';
import { operate, type Options, type Session } from '../../pipeline/session.js';
import { describeLimit, overflowed } from '../../pipeline/size-limits.js';
import { describeBytes } from '../../base/wording.js';
import { writeJson } from '../../system/files.js';
import { RawFolder } from '../../training/raw-folder.js';
import { coveragePasses, withCountsInRawFolder } from '../coverage/counting.js';
import { passSuffix, Workshop } from '../workshop.js';
import { Costs, type Bytes, type Slowdown } from './costs.js';

const COVERAGE = { name: 'coverage', givesUp: 'the profile: this is what `pgokit coverage` builds' };
export const MODE_NAMES = [...MODES, COVERAGE].map(({ name }) => name);

export interface SizeOptions extends Options {
  /** Default: all that the build's compilers have. */
  mode?: string[];
  /** Default: true. */
  measure?: boolean;
}

export interface ModeCost {
  mode: string;
  /** Set where the compilers need several instrumented builds. */
  pass?: number;
  givesUp: string;
  /** Null if the linker refused a program so large. */
  bytes: Bytes | null;
  /** Of the training. */
  slowdown: Slowdown | null;
}

export interface Sizes {
  baseline: Bytes;
  modes: ModeCost[];
}

export const size = (options: SizeOptions = {}): Promise<Result & { size?: Sizes }> =>
  operate('size', options, async (session) => {
    const { config } = session;
    const unknown = options.mode?.find((name) => !MODE_NAMES.includes(name));
    if (unknown !== undefined)
      throw new UsageFailure(
        'bad-usage',
        `There is no mode ${unknown}.`,
        `Choose from ${MODE_NAMES.join(', ')}.`,
      );
    checkArtifactGlobs(config.artifacts);
    const workshop = await Workshop.open(session);
    const baseline = await workshop.baseline();
    const { snapshot } = workshop.copies;
    findArtifacts(baseline, snapshot, config.test === undefined ? config.artifacts : undefined);

    const costs = new Costs(session, baseline, snapshot);
    const sizes: Sizes = { baseline: costs.bytesOf(baseline), modes: [] };
    for (const { name: mode, givesUp, plan } of chooseModes(
      session,
      baseline,
      workshop.compiles,
      options.mode,
    )) {
      const passes = plan();
      for (const [index, pass] of passes.entries()) {
        const suffix = `-${mode}${passSuffix(passes, index)}`;
        const build = await workshop.instrumented(baseline, pass, suffix).catch((cause: unknown) => {
          if (cause instanceof Failure && overflowed(session, `instrumented${suffix}`)) return undefined;
          throw cause;
        });
        const bytes = build ? costs.bytesOf(build) : null;
        const slowdown =
          build && options.measure !== false && config.train.length > 0
            ? await session.stage(`slowdown${suffix}`, () =>
                costs.slowdownOf(withCountsInRawFolder(build, pass)),
              )
            : null;
        build?.close();
        new RawFolder(pass.rawFolder).clear();
        sizes.modes.push({ mode, ...(passes.length > 1 && { pass: index + 1 }), givesUp, bytes, slowdown });
      }
    }
    reportLimits(session, sizes.modes);
    writeJson(session.state.path('size.json'), { version: 1, ...sizes });
    return { size: sizes };
  });

function chooseModes(
  session: Session,
  baseline: Build,
  compiles: Entry[],
  wanted: readonly string[] | undefined,
) {
  // GCC counts lines with the counters of ir-no-values.
  const hasMapping = compiles.some(
    ({ format, toolchain }) => format && /^(clang|rustc)/.test(toolchain.family),
  );
  const offered: { name: string; givesUp: string; plan: () => Pass[] }[] = [
    ...availableModes(compiles).map((mode) => ({
      ...mode,
      plan: () => planPasses(session, baseline, mode, compiles),
    })),
    ...(hasMapping ? [{ ...COVERAGE, plan: () => coveragePasses(session, baseline, compiles) }] : []),
  ];
  const lacking = wanted?.find((name) => !offered.some((mode) => mode.name === name));
  if (lacking === undefined) return offered.filter(({ name }) => wanted?.includes(name) ?? true);
  const fix = `Choose from ${offered.map(({ name }) => name).join(', ')}.`;
  throw new UsageFailure('bad-usage', `The compilers of this build do not have the mode ${lacking}.`, fix);
}

function reportLimits({ config, report }: Session, costs: readonly ModeCost[]): void {
  const richestWhere = (isGood: (bytes: Bytes) => boolean) =>
    MODES.find(({ name }) => {
      const passes = costs.filter(({ mode }) => mode === name);
      return passes.length > 0 && passes.every(({ bytes }) => bytes && isGood(bytes));
    });
  const exclude = 'Leave the sources that grow most out, with `exclude` under [instrument].';

  const clear = richestWhere(({ near }) => near.length === 0);
  const fix = clear
    ? `The mode ${clear.name} would fit: set ${spelledMode(clear)} under [instrument].`
    : `None of these modes stays clear of it. ${exclude}`;
  for (const { mode, bytes } of costs) {
    const problems = bytes?.near.map(describeLimit) ?? [
      "the program is past a limit of its file's format, and does not link",
    ];
    for (const problem of problems)
      report(warning('near-size-limit', `In the mode ${mode}, ${problem}.`, fix));
  }

  const { max_size: limit } = config.instrument;
  if (limit === undefined) return;
  const fitting = richestWhere(({ largest }) => largest.bytes <= limit);
  const within = `within the \`max_size\` of ${describeBytes(limit)}`;
  report(
    fitting
      ? note('mode-chosen', `Of these modes, ${fitting.name} is the richest ${within}.`, 'Nothing to do.')
      : warning('too-large', `None of these modes stays ${within}.`, exclude),
  );
}
