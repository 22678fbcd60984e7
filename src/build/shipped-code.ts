// Leaves an ingredient out of the objects of a shipped file, if with it fewer people could link or run that file. The
// baseline shows which objects go into which file.
import { note, NOTHING_TO_DO, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { isElfImage, linkageOf } from '../binary/linkage.js';
import { unitKey } from '../intercept/ledger.js';
import { newNeeds } from '../recipe/needs.js';
import type { Job } from '../toolchains/family.js';
import { withSpared, type Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from './builder.js';
import { isLoadable, labelOf, type Binary } from './inventory.js';

const shippedArchives = ({ inventory }: Build) => inventory.shippable.filter((binary) => !isLoadable(binary));

/**
 * For a build whose recipe has `lto`, so that any compiler can link a shipped archive.
 * -ffat-lto-objects would not do: the workloads would verify the LTO code while users link the other, and another release
 * of GCC rejects the LTO sections. Older Clang has no such flag.
 */
export function sparingShippedArchives(baseline: Build, tree: Tree, report: Report): Layer {
  const archives = shippedArchives(baseline);
  if (archives.some(({ units }) => units.length > 0)) {
    const message = `The files in ${listSome(archives.map(labelOf))} are compiled without LTO, so that any compiler can link a delivered archive.`;
    report(note('archive-without-lto', message, NOTHING_TO_DO));
  }
  return sparing('lto', archives, baseline, tree);
}

/** Whoever links a shipped archive may define one of the functions, or have an older glibc. */
export function sparingFastPaths(baseline: Build, tree: Tree): Layer {
  return sparing('fast_paths', shippedArchives(baseline), baseline, tree);
}

/** GCC's copies become calls of memcpy by default. On x86-64 that needs glibc 2.14, which the baseline's file may do without. */
export function sparingForOldGlibc(baseline: Build, tree: Tree): Layer {
  const wouldNeedMore = (binary: Binary) => {
    if (!isElfImage(binary.file)) return false;
    const linkage = linkageOf(binary.file, labelOf(binary));
    const isStatic = binary.kind === 'program' && linkage.libraries.length === 0;
    return !isStatic && newNeeds(linkage, { ...linkage, versions: ['GLIBC_2.14'] }).length > 0;
  };
  let layer: Layer | undefined;
  return (job, next) => {
    const { toolchain, step } = job;
    if (!toolchain.family.recipes?.spell('steady', toolchain, step.target).length) return next(job);
    layer ??= sparing('steady', baseline.inventory.shippable.filter(wouldNeedMore), baseline, tree);
    return layer(job, next);
  };
}

function sparing(
  name: NonNullable<Job['spared']>[number],
  binaries: readonly Binary[],
  { ledger }: Build,
  tree: Tree,
): Layer {
  const units = new Set(binaries.flatMap((binary) => binary.units));
  const objects = new Set(
    ledger.compiles().flatMap((entry) => (units.has(unitKey(entry)) ? entry.output : [])),
  );
  return (job, next) =>
    next(objects.has(tree.name(tree.locate(job.cwd, job.step.output))) ? withSpared(job, [name]) : job);
}
