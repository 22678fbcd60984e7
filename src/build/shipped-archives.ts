// Keeps link-time optimization away from the objects of a shipped archive, so that any compiler can link it.
// -ffat-lto-objects would not do: the workloads would verify the LTO code while users link the other, and another release
// of GCC rejects the LTO sections. Older Clang has no such flag.
import { note, NOTHING_TO_DO, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { unitKey } from '../intercept/ledger.js';
import type { Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from './builder.js';
import { isLoadable, labelOf } from './inventory.js';

/** For a build whose recipe has `lto`. The baseline shows which objects go into which archive. */
export function sparingShippedArchives({ inventory, ledger }: Build, tree: Tree, report: Report): Layer {
  const archives = inventory.shippable.filter((binary) => !isLoadable(binary));
  const units = new Set(archives.flatMap((archive) => archive.units));
  const objects = new Set(
    ledger.compiles().flatMap((entry) => (units.has(unitKey(entry)) ? entry.output : [])),
  );
  if (objects.size > 0) {
    const message = `The files in ${listSome(archives.map(labelOf))} are compiled without LTO, so that any compiler can link a delivered archive.`;
    report(note('archive-without-lto', message, NOTHING_TO_DO));
  }
  return (job, next) =>
    next(
      objects.has(tree.name(tree.locate(job.cwd, job.step.output)))
        ? { ...job, spared: [...(job.spared ?? []), 'lto'] }
        : job,
    );
}
