// Checks what `package` has put into the delivery. `package` runs only once, so a file is held against the baseline through
// the binary of the build that has its code.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { binaryKind, isDebugFile } from '../binary/binaries.js';
import { codeSize } from '../binary/code-id.js';
import { binariesIn, packageKind } from '../binary/packages.js';
import type { Build } from '../build/builder.js';
import { labelOf, type Binary } from '../build/inventory.js';
import { scratchFor, type Context } from '../context/context.js';
import type { Entry } from '../intercept/ledger.js';
import { isFile, isSymlink, walk } from '../system/files.js';
import { withSlashes } from '../system/platform.js';
import { compareWithBaseline, refuseInstrumented } from '../verify/binary-checks.js';

/** The names of the files in the delivery, and of the symlinks to files. */
export const namesIn = (folder: string): string[] =>
  [...walk(folder)]
    .filter(isFile)
    .map((file) => withSlashes(path.relative(folder, file)))
    .sort();

/**
 * Fails on a file that is instrumented, or that the recipe has weakened. Returns the files with code that was never
 * verified. `before` is the ledger as it was before `package`.
 */
export async function checkPackaged(
  context: Context,
  { baseline, build }: { baseline: Build; build: Build },
  folder: string,
  before: readonly Entry[],
): Promise<string[]> {
  const { env, signal } = context;
  const { inventory, ledger } = build;
  const files = [];
  for (const name of namesIn(folder)) {
    const file = path.join(folder, name);
    if (isSymlink(file) || isDebugFile(file)) continue;
    const members = packageKind(file) && (await binariesIn(file, scratchFor(context), { env, signal }));
    const labelled = members?.map((member) => ({
      ...member,
      label: labelOf({ path: member.name, container: name }),
    }));
    files.push(...(labelled ?? [{ file, name, label: name }]));
  }
  refuseInstrumented(context, files);

  const earlier = new Set(before);
  const later = ledger.succeeded().filter((entry) => !earlier.has(entry) && !entry.purpose);
  const baseName = (file: string) => path.basename(file);
  const originals: Binary[] = [];
  const changed: string[] = [];
  for (const { file, name, label } of files) {
    if (!binaryKind(file) || packageKind(file)) continue;
    const namesakes = inventory.binaries.filter((binary) => baseName(binary.path) === baseName(name));
    const links = later.filter(({ link, output }) => link && baseName(output) === baseName(name));
    const isRelinked = links.length > 0 && links.every((link) => isRelink(link, before, later));
    const original =
      inventory.identify(file) ??
      namesakes.find((binary) => isRelinked && codeSize(binary.file) === codeSize(file));
    if (original) originals.push(original);
    else if (namesakes.length > 0 || links.length > 0) changed.push(label);
  }
  const checked = new Set(inventory.shippable.map(({ codeId }) => codeId));
  const unchecked = unique(originals).filter(({ codeId }) => !checked.has(codeId));
  compareWithBaseline(context, baseline, build, unchecked, build.spec.recipe);
  return changed;
}

/** These differ between the build tree and the installed tree: where shared libraries are found, and how they are named. */
const LIBRARY_LOCATION = /^-[Ll]|^-Wl,(-{1,2}rpath|-R|\/)|\.(so(\.\d+)*|dylib)$/;

const essenceOf = ({ toolchain, inputs, given, output }: Entry) =>
  JSON.stringify([
    toolchain.id,
    unique(inputs.filter((name) => !LIBRARY_LOCATION.test(name))),
    given.filter((word) => !LIBRARY_LOCATION.test(word) && path.basename(word) !== path.basename(output)),
  ]);

/**
 * libtool, and CMake on some systems, link again when they install, to change the RPATH. That moves the code, and so
 * changes its code id. It is still the verified code if the same objects are linked in the same way, and nothing is compiled.
 */
const isRelink = (link: Entry, before: readonly Entry[], later: readonly Entry[]) =>
  later.every(({ sources }) => sources.length === 0) &&
  before.some((entry) => entry.link === link.link && essenceOf(entry) === essenceOf(link));
