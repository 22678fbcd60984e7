// A harness is a program of the build that is not delivered, and that calls the delivered library. It gets optimized
// too, and its own gain must not count as speed-up. So where possible, both builds are measured with the baseline's.
import { note, NOTHING_TO_DO, type Diagnostic } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind } from '../binary/binaries.js';
import type { Build } from '../build/builder.js';
import { isLoadable, labelOf } from '../build/inventory.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { Context } from '../context/context.js';
import { isSymlink } from '../system/files.js';
import type { Replacement } from '../workload/replacement.js';
import type { WorkloadRecord } from './build-under-test.js';

/** The files that give another build the harness that the baseline ran in `record`. Reports which harness is measured. */
export function baselineHarness(
  { config, report }: Context,
  { inventory, tree, root }: Build,
  workload: Workload,
  { loaded, compiles }: WorkloadRecord,
): Replacement[] {
  // A `package` command, or a package that cannot be opened, may deliver any program of the build.
  if (!loaded || config.package !== undefined || inventory.unopened.length > 0) return [];
  const deliveredIds = new Set(inventory.delivered.map(({ codeId }) => codeId));
  const harness = loaded.code.filter(
    ({ codeId, name }) => !deliveredIds.has(codeId) && binaryKind(tree.path(name)) !== 'shared',
  );
  const reached = inventory.delivered.filter((binary) => loaded.delivered.includes(labelOf(binary)));
  // With a static library, or with no delivered file loaded, the code to be measured is inside the harness.
  // A workload that compiles would overwrite the replacement.
  const isReplaceable = reached.length > 0 && reached.every(isLoadable) && !compiles;
  const replaced = inventory.built.filter(
    ({ kind, codeId, file }) =>
      isReplaceable &&
      kind === 'program' &&
      harness.some((each) => each.codeId === codeId) &&
      !isSymlink(file),
  );
  // A server's client is handled by workload/measure/baseline-client.ts.
  if (harness.length > 0 && workload.serve === undefined)
    report(
      harnessNote(
        workload,
        harness.map(({ name }) => name),
        replaced.map(({ path }) => path),
      ),
    );
  return replaced.map(({ path: name, file: source }) => ({ name, source, sourceRoot: root }));
}

function harnessNote(workload: Workload, ran: string[], replaced: string[]): Diagnostic {
  const own = ran.filter((name) => !replaced.includes(name));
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
        `${runs(ran)}, so both builds were measured with the baseline's copy of it.`,
        NOTHING_TO_DO,
      );
}
