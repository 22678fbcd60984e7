// Exports .gcda files under the names that GCC looks for, in one folder, for a build that runs without pgokit.
import path from 'node:path';
import { withSlashes } from '../../system/platform.js';
import type { Toolchain } from '../../toolchains/family.js';
import type { CompileJob } from '../../toolchains/job.js';
import { parseTriple } from '../../toolchains/target.js';
import type { Tree } from '../../workspace/tree.js';
import type { Export } from '../format.js';
import type { ProbeResult } from '../profilable.js';
import { arcCounts, type GcovUnit } from './counts.js';
import { printCounterFile, type CounterFile } from './files.js';
import { predictIdents, renumber } from './fit.js';
import { counterFile, gcovFlags, RAW_PREFIX } from './flags.js';
import { protectiveFlags } from './protection.js';

/**
 * Omits functions whose counts are all zero. GCC optimizes those for size, but optimizes a function with no record
 * normally. This has the intended effect of -fprofile-partial-training without its cost: that flag made Lua's trained
 * code 5% slower.
 */
export const counterFileFor = ({ rawFormat }: ProbeResult, file: CounterFile): Buffer =>
  printCounterFile({
    ...file,
    version: rawFormat.slice(RAW_PREFIX.length),
    functions: file.functions.filter((fn) => arcCounts(fn).some(Boolean)),
  });

type CounterLocation = NonNullable<GcovUnit['place']>;

/** In a command that also links, GCC names auxiliary files `PROGRAM-SOURCE`, or `PROGRAM` if the only source has that name. */
export function placeOf({ step, cwd }: CompileJob, auxiliary: string, tree: Tree): CounterLocation {
  const program = step.partOf?.replace(/\.exe$|(?<=(^|\/)a)\.out$/, '');
  const { name } = path.parse(step.sources[0].path);
  const names =
    program === undefined
      ? [auxiliary]
      : [`${program}-${name}`, ...(path.basename(program) === name ? [program] : [])];
  return { folder: tree.name(tree.locate(cwd, '.')), names: names.map((each) => tree.portable(each)) };
}

/** For a profile from an earlier release, which did not record this. It assumes that compiles run in the root. */
const guessedPlace = ({ key }: GcovUnit): CounterLocation => ({
  folder: '.',
  names: [key.replace(/^.* -> |\.[^./]*$/g, '')],
});

export function exportGcov(
  units: readonly GcovUnit[],
  toolchain: Toolchain,
  probed: ProbeResult,
  tree: Tree,
): Export {
  const filesOf = (unit: GcovUnit): [string, Buffer][] => {
    if (unit.direct) return [[tree.local(unit.key), counterFileFor(probed, unit)]];
    const { folder, names } = unit.place ?? guessedPlace(unit);
    // GCC omits the root from the name only if it runs inside the root.
    const cwd = tree.holds(tree.path(folder)) ? folder : withSlashes(tree.path(folder));
    return names.map((portable) => {
      const auxiliary = tree.local(portable);
      const numbered = predictIdents(unit.functions, auxiliary, tree);
      const isWhole = path.isAbsolute(auxiliary) || cwd === '.';
      return [
        counterFile(isWhole ? auxiliary : `${cwd.replace(/^\//, '#')}/${auxiliary}`),
        counterFileFor(probed, { ...unit, functions: renumber(unit.functions, numbered) }),
      ];
    });
  };
  const { useFolder, relativeTo, tolerate } = gcovFlags;
  return {
    files: new Map(units.flatMap(filesOf)),
    flags: (folder) => [
      ...useFolder(folder),
      ...relativeTo(tree.root),
      ...tolerate,
      ...protectiveFlags(units, parseTriple(toolchain.triple)),
    ],
  };
}
