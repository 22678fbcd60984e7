// The checks on delivered files that need no run: no instrumentation is left in them, and a recipe has neither weakened
// their hardening nor raised what they need of the system.
import path from 'node:path';
import { lookUpBy } from '../base/collections.js';
import { Failure, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, lacksMachineCode } from '../binary/binaries.js';
import { isElfImage, linkageOf } from '../binary/linkage.js';
import type { Build } from '../build/builder.js';
import { isLoadable, labelOf, type Binary } from '../build/inventory.js';
import { ownLibrariesOf } from '../build/own-libraries.js';
import type { Context } from '../context/context.js';
import { looksInstrumented } from '../formats/marks.js';
import { isPlainRecipe, type Recipe } from '../ingredients/recipe.js';
import { requireHardening } from '../recipe/hardening.js';
import {
  needsIn,
  requireSameCalls,
  requireSameNeeds,
  withHostsNeeds,
  withLibrariesNeeds,
} from '../recipe/needs.js';
import { fileHolds, isFile } from '../system/files.js';

interface CheckedFile {
  label: string;
  file: string;
  /** Where the baseline would have this file. Undefined where there is no baseline to compare with. */
  plain?: string;
}

/** Everything that pgokit instruments contains the path of the folder for its counts. */
export function refuseInstrumented(context: Context, files: readonly CheckedFile[]): void {
  const mark = context.state.countsMark();
  const isNewlyInstrumented = ({ file, plain }: CheckedFile) =>
    plain !== undefined && looksInstrumented(file) && !(isFile(plain) && looksInstrumented(plain));
  const instrumented = files.filter(
    (each) => binaryKind(each.file) && (fileHolds(each.file, [mark]) || isNewlyInstrumented(each)),
  );
  if (instrumented.length === 0) return;
  throw new Failure(
    'still-instrumented',
    `Instrumented code is left in ${listSome(instrumented.map(({ label }) => label))}.`,
    'A cache or an incremental build brought it back. Clean the build, or turn that cache off.',
  );
}

function pairUp(baseline: Build, binaries: readonly Binary[]) {
  // The name of a package, and of the top folder in it, may contain the date.
  const inBaseline = lookUpBy<Binary, Binary>(baseline.inventory.binaries, labelOf, (binary) =>
    binary.container === undefined ? '' : path.basename(binary.path),
  );
  return binaries.map((binary) => ({
    binary,
    label: labelOf(binary),
    file: binary.file,
    plain:
      (binary.container === undefined ? undefined : inBaseline(binary)?.file) ??
      baseline.inventory.fileOf(labelOf(binary)),
  }));
}

/** Checks each binary that may be delivered. Those that only `package` may deliver are included, so that `tune` learns of them in time. */
export function checkBinaries(context: Context, baseline: Build, build: Build, recipe: Recipe): void {
  const prebuilt = build.inventory.prebuilt.map(({ path: label, file }) => ({ label, file }));
  refuseInstrumented(context, [...pairUp(baseline, build.inventory.delivered), ...prebuilt]);
  if (!isPlainRecipe(recipe))
    compareWithBaseline(context, baseline, build, build.inventory.shippable, recipe);
}

/** Fails if the recipe has taken from one of `binaries` something that the same file of the baseline has. */
export function compareWithBaseline(
  context: Context,
  baseline: Build,
  build: Build,
  binaries: readonly Binary[],
  recipe: Recipe,
): void {
  if (isPlainRecipe(recipe)) return;
  const images = [];
  const unchecked: string[] = [];
  for (const { binary, label, file, plain } of pairUp(baseline, binaries)) {
    if (
      recipe.lto &&
      !isLoadable(binary) &&
      lacksMachineCode(file) &&
      !(isFile(plain) && lacksMachineCode(plain))
    )
      throw new Failure(
        'needs-raised',
        `With link-time optimization, the archive ${label} holds no machine code, so no other compiler could link it.`,
        'Name it in `artifacts`, so that its files are compiled without LTO, or take `lto` out of the recipe.',
      );
    if ([plain, file].every((each) => binaryKind(each) === 'archive')) requireSameCalls(plain, file, label);
    else if (isElfImage(plain)) {
      const [before, after] = [linkageOf(plain, label), linkageOf(file, label)];
      requireHardening(before, after, label, recipe);
      images.push({ label, plain, before, after, isProgram: binaryKind(plain) === 'program' });
    } else if (isElfImage(file)) unchecked.push(label);
  }
  const programs = images.flatMap(({ isProgram, before }) => (isProgram ? before : []));
  for (const { label, plain, before, after, isProgram } of images) {
    const folded = isProgram && recipe.fold_libraries ? ownLibrariesOf(baseline, plain) : [];
    const needs = isProgram
      ? withLibrariesNeeds(
          before,
          folded.map((file) => linkageOf(file)),
        )
      : withHostsNeeds(before, programs);
    requireSameNeeds(needsIn(baseline.tree, needs), needsIn(build.tree, after), label);
  }
  // These two show only as imports, and a static C library brings its own copies of both.
  const statics = images.flatMap(({ label, before, isProgram }) =>
    isProgram && before.libraries.length === 0 ? label : [],
  );
  if (recipe.compiler !== undefined && statics.length > 0) {
    const message = `pgokit cannot tell whether ${recipe.compiler} keeps the stack protection and the checked library calls of the statically linked ${listSome(statics)}.`;
    const fix =
      "If you rely on them, put -fstack-protector-strong and -D_FORTIFY_SOURCE in the build's own flags.";
    context.report(warning('hardening-unchecked', message, fix));
  }
  if (unchecked.length === 0) return;
  const message = `The baseline has no ${listSome(unchecked)}, so pgokit cannot tell whether the recipe changed its hardening or the libraries that it needs.`;
  context.report(warning('hardening-unchecked', message, 'Give the file the same name in every build.'));
}
