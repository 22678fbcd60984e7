// Finds the facts about a project and this machine that are the same for every compiler that a search tries.
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { isElfImage, linkageOf } from '../binary/linkage.js';
import type { Context } from '../context/context.js';
import { ALLOCATORS, type Allocator, type ProjectFacts } from '../ingredients/ingredient.js';
import { NEW_AND_DELETE } from '../ingredients/library-time.js';
import { projectCompiles } from '../intercept/ledger.js';
import { findAllocator, systemCompiler } from '../recipe/allocators.js';
import { heapObstacle } from '../recipe/links/memory.js';
import { hugePageMode } from '../system/host.js';
import { runnableLevels } from '../toolchains/cpu.js';
import { familyNamed } from '../toolchains/families.js';
import { parseTriple } from '../toolchains/target.js';
import type { Reference } from '../verify/candidate.js';
import { labelOf } from '../build/inventory.js';
import { ownLibrariesOf } from '../build/own-libraries.js';

type CommonFacts = Omit<
  ProjectFacts,
  'ltoKinds' | 'switches' | 'usualSwitches' | 'refinements' | 'coldSources'
>;

export async function commonFacts(
  context: Context,
  { baseline, baselineRuns }: Reference,
): Promise<CommonFacts> {
  const profiled = projectCompiles(baseline).filter(({ rawFormat }) => rawFormat);
  const withRecipes = projectCompiles(baseline).find(({ toolchain }) => {
    const family = familyNamed(toolchain.family);
    return family?.recipes && !family.driver;
  });
  const { arch } = parseTriple(withRecipes?.target ?? '');
  const delivered = baseline.inventory.delivered
    .filter(({ file }) => isElfImage(file))
    .map((binary) => ({
      label: labelOf(binary),
      isExecutable: binary.kind === 'program',
      linkage: linkageOf(binary.file, labelOf(binary)),
      needsOwnLibrary: ownLibrariesOf(baseline, binary.file).length > 0,
    }));
  const obstacles = delivered.flatMap(({ label, isExecutable, linkage }) => {
    const why = heapObstacle(linkage);
    return isExecutable ? [why && `malloc cannot be replaced in ${label}: ${why}`] : [];
  });
  const againstHeap =
    obstacles.length === 0 || !withRecipes
      ? 'no Linux program in C, C++, Rust or D is delivered'
      : obstacles.every(Boolean)
        ? obstacles[0]
        : undefined;
  const { train, bench } = context.config;
  const time = baselineRuns.timeIn(context, [...train, ...bench.filter((each) => !each.held_out)]);
  return {
    time: typeof time === 'string' ? undefined : time,
    languages: unique(profiled.map(({ sources }) => sources[0].language)),
    usesLevel2: profiled.some(({ flags }) =>
      flags.findLast((flag) => /^-O|opt-level/.test(flag))?.endsWith('2'),
    ),
    delivered: delivered.map(({ isExecutable, needsOwnLibrary, linkage }) => ({
      isExecutable,
      needsOwnLibrary,
      libraries: linkage.libraries,
      callsDlopen: linkage.imports.has('dlopen'),
      // All of libstdc++'s symbols have a version.
      callsStandardNew: isExecutable && NEW_AND_DELETE.some((name) => linkage.imports.get(name)),
    })),
    heapObstacle: againstHeap,
    installedAllocators: againstHeap ? [] : await installedAllocators(context, arch),
    cpuLevel: arch === 'x86_64' ? runnableLevels().at(-1) : undefined,
    hugePages: hugePageMode(),
  };
}

/** Reports a missing allocator only if the config shows an interest in it. */
async function installedAllocators(context: Context, arch: string): Promise<Allocator[]> {
  const { config, report } = context;
  const found: Allocator[] = [];
  for (const allocator of ALLOCATORS) {
    try {
      await findAllocator(context, allocator, await systemCompiler(context, arch));
      found.push(allocator);
    } catch (cause) {
      if (!(cause instanceof Failure)) throw cause;
      if (config.tune.allow.includes('allocator') || config.allocators[allocator] !== undefined)
        report({ ...cause.diagnostic, severity: 'note' });
    }
  }
  return found;
}
