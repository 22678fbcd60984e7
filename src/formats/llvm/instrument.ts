import type { Environment } from '../../system/host.js';
import { unsupported, type Family, type Job, type Toolchain } from '../../toolchains/family.js';
import { withFacts, withFlags } from '../../toolchains/job.js';
import type { CompilerFormat, ProfileGroup } from '../format.js';
import type { RawFolder } from '../raw-folder.js';
import { nameDigest } from '../unit.js';
import { instrumentedNames } from './function-names.js';
import {
  llvmProfilingOf,
  NO_FRONT_END,
  withAtomicCounters,
  withLlvmOption,
  withStableNames,
  withValueProfiling,
} from './options.js';

/** Undefined if the family lacks this kind of instrumentation. */
function generator(
  family: Family,
  { settings, countsLines }: Pick<ProfileGroup, 'settings' | 'countsLines'>,
) {
  const profiling = llvmProfilingOf(family);
  if (countsLines) return profiling.lineCounts;
  return (settings.kind === 'front-end' ? profiling.frontEnd : profiling)?.generate;
}

export const lacksKind: CompilerFormat['lacks'] = (family, group) => {
  if (generator(family, group)) return undefined;
  return group.countsLines
    ? unsupported('its compiler has no line coverage that pgokit reads')
    : NO_FRONT_END;
};

/** rustc's coverage flag takes no folder, so this variable sets it for programs that have no count saver. */
export const linesEnvironment = (raw: RawFolder): Environment => ({
  LLVM_PROFILE_FILE: `${raw.path}/%m.profraw`,
});

/**
 * LLVM keeps a loop's counts in registers, and adds them to the counters at each exit. Before LLVM 18 a `co_await` is such
 * an exit, so the counts grow with the square of the iterations, and all other code looks cold.
 */
const miscountsCoroutines = ({ toolchain, args }: Job) =>
  parseInt(toolchain.llvmVersion ?? '') < 18 &&
  args.some((word) => /std[=:](c|gnu)\+\+(2|latest)|-fcoroutines/.test(word));

export const instrumentLlvm: CompilerFormat['instrument'] = ({ group, tree, raw }) => {
  const flags = ({ family }: Toolchain) => generator(family, group)?.(raw.path) ?? [];
  return {
    flags,
    async compile(job, next) {
      let counting = withValueProfiling(
        withFlags(withStableNames(job, tree), flags(job.toolchain), 'instruments'),
        group.settings,
      );
      counting = withLlvmOption(
        counting,
        '-vp-counters-per-site=8',
        'with fewer, the program runs out and says so on stderr',
      );
      if (miscountsCoroutines(job))
        counting = withLlvmOption(counting, '-do-counter-promotion=false', 'coroutines would be miscounted');
      const outcome = await next(group.settings.atomic ? withAtomicCounters(counting) : counting);
      if (outcome.status !== 0) return outcome;
      const names = instrumentedNames(job, tree);
      return withFacts(outcome, { instrumentedNames: names.map((name) => nameDigest(tree.portable(name))) });
    },
  };
};
