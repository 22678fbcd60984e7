// A program that drives the delivered code, and is not delivered, must not add its own gain to the speed-up.
import fs from 'node:fs';
import { note, type Diagnostic } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { workloadName, type Workload } from '../config/schema.js';
import { binaryKind } from '../binary/binaries.js';
import { isFile, isSymlink } from '../system/files.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import { copyBetweenTrees } from '../build/reuse/moving.js';
import type { BaselineRuns } from './baseline-runs.js';
import { isLoadable, labelOf } from '../build/inventory.js';

const ASIDE = '.pgokit-own';

/** Runs `work` with the baseline's harness of this workload in each of `builds`, as far as one can be exchanged. */
export async function withBaselinesHarness<T>(
  context: Context,
  baselineRuns: BaselineRuns,
  workload: Workload,
  builds: readonly Build[],
  work: () => Promise<T>,
): Promise<T> {
  const { build: baseline } = baselineRuns.tested;
  const { ran, exchangeable } = harnessOf(context, baselineRuns, workload);
  // A server's client has its own rules.
  if (ran.length > 0 && workload.serve === undefined)
    context.report(harnessNote(workload, ran, exchangeable));
  const displaced: string[] = [];
  try {
    for (const { tree } of builds.filter((build) => build !== baseline))
      for (const name of exchangeable.filter((each) => isFile(tree.path(each)))) {
        const file = tree.path(name);
        const { mode, atime, mtime } = fs.statSync(file);
        fs.renameSync(file, file + ASIDE);
        displaced.push(file);
        // Its RPATH has to lead to this build's libraries, and make must not find it out of date.
        copyBetweenTrees(baseline.tree.path(name), file, baseline.root, tree.root);
        fs.chmodSync(file, mode);
        fs.utimesSync(file, atime, mtime);
      }
    return await work();
  } finally {
    for (const file of displaced) fs.renameSync(file + ASIDE, file);
  }
}

/** The build's undelivered programs that it ran in the baseline, and every file that holds one of them. */
function harnessOf(
  context: Context,
  baselineRuns: BaselineRuns,
  workload: Workload,
): { ran: string[]; exchangeable: string[] } {
  const { tree, inventory } = baselineRuns.tested.build;
  const { sighting, compiles } = baselineRuns.firstRunOf(context, workload);
  // These may deliver any program of the build.
  if (!sighting || context.config.package !== undefined || inventory.unopened.length > 0)
    return { ran: [], exchangeable: [] };
  const delivered = new Set(inventory.delivered.map(({ codeId }) => codeId));
  const harness = sighting.code.filter(
    ({ codeId, name }) => !delivered.has(codeId) && binaryKind(tree.path(name)) !== 'shared',
  );
  const ran = harness.map(({ name }) => name);
  const reached = inventory.delivered.filter((binary) => sighting.delivered.includes(labelOf(binary)));
  // From a static library, or with no delivered file loaded, the harness itself holds what is to be measured.
  const holdsSubject = reached.length === 0 || !reached.every(isLoadable);
  // One that the workload builds would take the place of the baseline's.
  if (holdsSubject || compiles) return { ran, exchangeable: [] };
  const ids = new Set(harness.map(({ codeId }) => codeId));
  const copies = inventory.built.filter(
    ({ kind, codeId, file }) => kind === 'program' && ids.has(codeId) && !isSymlink(file),
  );
  return { ran, exchangeable: copies.map(({ path }) => path) };
}

function harnessNote(workload: Workload, ran: string[], exchangeable: string[]): Diagnostic {
  const own = ran.filter((name) => !exchangeable.includes(name));
  const runs = (names: string[]) =>
    `\`${workloadName(workload)}\` runs ${listSome(names)}, which is not delivered`;
  return own.length > 0
    ? note(
        'undelivered-harness',
        `${runs(own)} but was optimized too, so its own gain is part of the speed-up.`,
        'Keep the work that it does itself small, or list it in `artifacts`.',
      )
    : note(
        'undelivered-harness',
        `${runs(ran)}, so both builds were measured with the baseline's.`,
        'Nothing to do.',
      );
}
