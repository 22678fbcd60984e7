// Finds out whether a project replaces a function of the C or C++ library, for the amendments that would define it too.
//
// A second definition does not always make a link fail: one that is weak, in a shared library or, under mold, in an archive
// is overridden silently. So the program is first linked without any amendment, and then examined.
import path from 'node:path';
import { remember } from '../../base/collections.js';
import { isElfImage, linkageOf } from '../../binary/linkage.js';
import type { Job } from '../../toolchains/family.js';
import type { RunJob } from '../../toolchains/job.js';
import type { State } from '../../workspace/state.js';
import type { LinkSetting } from './amending.js';
import { isOfToolchain } from './fold-rules.js';
import { loadedBy } from './loaded.js';

/** The answers hold for every build of one command, so only the first of them links twice. */
const answersByCommand = new WeakMap<State, Map<string, boolean>>();

export async function replacesAny(
  names: readonly string[],
  job: Job,
  { context, tree }: LinkSetting,
  next: RunJob,
): Promise<boolean> {
  const { output, inputs } = job.step;
  const located = (file: string) => tree.locate(job.cwd, file);
  const answers = remember(answersByCommand, context.state, () => new Map<string, boolean>());
  const question = JSON.stringify([
    names,
    inputs.libraries,
    [output, ...inputs.files].map((file) => tree.name(located(file))),
  ]);
  const known = answers.get(question);
  if (known !== undefined) return known;

  const program = located(output);
  const { status } = await next({ ...job, isUnamended: true, captureStderr: true });
  if (status !== 0 || !isElfImage(program)) return false;
  // Until it is installed, a library may be found only where the link found it.
  const folders = [...inputs.folders, ...inputs.files.map((file) => path.dirname(file))].map(located);
  const LD_LIBRARY_PATH = [context.env.LD_LIBRARY_PATH ?? [], folders].flat().join(':');
  const libraries = [...loadedBy(program, { LD_LIBRARY_PATH })].flatMap(([name, file]) =>
    file === undefined || isOfToolchain(name) ? [] : file,
  );
  const isReplaced = [program, ...libraries]
    .map((file) => linkageOf(file))
    .some(({ exports, versionedExports }) =>
      names.some((name) => exports.has(name) || versionedExports.has(name)),
    );
  answers.set(question, isReplaced);
  return isReplaced;
}
