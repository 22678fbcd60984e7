// Finds the code that went into a program but was not compiled through a shim, and so cannot get the profile.
import path from 'node:path';
import { groupBy, unique } from '../base/collections.js';
import { note, NOTHING_TO_DO, warning, type Diagnostic } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { projectCompiles, outputsOf, type Entry, type ToolchainRecord } from '../intercept/ledger.js';
import { quickDigest } from '../binary/code-id.js';
import { binaryKind, isLinked, objectsIn } from '../binary/binaries.js';
import { isImportStub } from '../binary/coff.js';
import { wholeFile, type Extent } from '../binary/extents.js';
import { fileHolds, isFile, isSymlink, walk } from '../system/files.js';
import { familyNamed } from '../toolchains/families.js';
import { chosenByBuild } from '../recipe/compilers.js';
import { producerOf } from '../toolchains/producer.js';
import type { Recipe } from '../ingredients/recipe.js';
import { isNamedAfterSource, sourceStem } from '../workspace/build-output.js';
import type { Build } from './builder.js';
import { routingAdvice } from './routing-advice.js';

export interface Unseen {
  /** The object, as in `libfoo.a(bar.o)`, or the program that it went into. */
  name: string;
  /**
   * `escaped`: compiled during this build, without a shim. `reused`: left by an earlier build of the project's own
   * sources. `prebuilt`: came with no source. `foreign`: made during this build by a tool that is no known compiler.
   */
  origin: 'escaped' | 'reused' | 'prebuilt' | 'foreign';
}

/** `isOld` tells whether a file was there before the build began. */
export function unseenInputs(
  { ledger, tree }: Pick<Build, 'ledger' | 'tree'>,
  isOld: (file: string) => boolean,
): Unseen[] {
  const entries = ledger.succeeded();
  const outputs = new Set(entries.flatMap(outputsOf));
  const digests = new Set(entries.map(({ outputDigest }) => outputDigest));
  const baseNames = new Set([...outputs].map((name) => path.basename(name)));
  // The tree is walked only if some input turns out to be unknown.
  let project: ReturnType<typeof scanTree> | undefined;

  function originOf(object: Extent): Unseen['origin'] {
    project ??= scanTree(tree.root, isOld);
    if (isOld(object.file) || project.oldObjects.has(quickDigest(object)))
      return isNamedAfterSource(object.name, project.stems) ? 'reused' : 'prebuilt';
    return producerOf(object) === 'compiler' ? 'escaped' : 'foreign';
  }

  function examine(input: string): Unseen[] {
    const file = tree.path(input);
    if (input.endsWith('.rlib')) return [{ name: input, origin: isOld(file) ? 'reused' : 'escaped' }];
    const kind = binaryKind(file);
    if (kind === 'shared')
      return isOld(file) && !isSymlink(file) ? [{ name: input, origin: 'prebuilt' }] : [];
    if (kind !== 'object' && kind !== 'archive') return [];
    const isKnown = (object: Extent) =>
      (kind === 'archive' && baseNames.has(path.basename(object.name))) || digests.has(quickDigest(object));
    return objectsIn(file)
      .filter((object) => object.name !== file || kind === 'object')
      .filter((object) => !isKnown(object) && !isImportStub(object))
      .map((object) => ({
        name: kind === 'archive' ? `${input}(${object.name})` : input,
        origin: originOf(object),
      }));
  }

  const readers = entries.filter(({ purpose }) => !purpose);
  const inputs = unique(readers.flatMap((entry) => entry.inputs)).filter((input) => !outputs.has(input));
  // The build may have removed its objects, and a compiler driver that bypassed the shims links temporary ones.
  const isGone = (name: string) => !isFile(tree.path(name));
  const gone = readers
    .filter(({ untrackedInputs, output }) => untrackedInputs?.some(isGone) && !isGone(output))
    .map(({ output }): Unseen => ({ name: output, origin: 'escaped' }));
  return [...inputs.filter((input) => tree.holds(tree.path(input))).flatMap(examine), ...gone];
}

/** The stems of the project's sources, and the digests of the object files that were there before the build. */
function scanTree(root: string, isOld: (file: string) => boolean) {
  const files = [...walk(root, (folder) => !/^\.(git|pgokit)$/.test(path.basename(folder)))];
  const oldObjects = files.filter((file) => /\.(o|obj)$/.test(file) && isFile(file) && isOld(file));
  return {
    stems: new Set(files.flatMap((file) => sourceStem(file) ?? [])),
    oldObjects: new Set(oldObjects.map((file) => quickDigest(wholeFile(file)))),
  };
}

/** In an instrumented build, every link that passes a shim leaves `mark` in its output. */
export function unseenPrograms(build: Build, built: readonly string[], mark: string): Diagnostic[] {
  const { ledger, tree } = build;
  const digests = new Set(ledger.succeeded().map(({ outputDigest }) => outputDigest));
  const linked = built.filter((name) => isLinked(tree.path(name)) && !isSymlink(tree.path(name)));
  const escaped = linked.filter(
    (name) => !digests.has(quickDigest(wholeFile(tree.path(name)))) && !fileHolds(tree.path(name), [mark]),
  );
  return describeUnseen(
    build,
    escaped.map((name) => ({ name, origin: 'escaped' })),
  );
}

/** A recipe replaces the compiler on PATH, but a build may name its compiler in another way. */
export function requireRecipesCompiler({ compiler }: Recipe, { ledger }: Build): void {
  const replaceable = ledger.compiles().filter(({ toolchain }) => familyNamed(toolchain.family)?.standIn);
  const [first] = replaceable;
  if (compiler === undefined || !first) return;
  const namesOf = ({ family, version }: ToolchainRecord) => [family, `${family}-${parseInt(version)}`];
  if (replaceable.some(({ toolchain }) => namesOf(toolchain).includes(compiler))) return;
  throw chosenByBuild(compiler, first);
}

/** The profile groups are `planned` for the recipe's compiler, so a second compiler that the build chooses may fit in none. */
export function requireRoomInGroups({ compiler }: Recipe, first: Build, planned: readonly Entry[]): void {
  const rawFormats = new Set(planned.map(({ rawFormat }) => rawFormat));
  const leftOut = projectCompiles(first).find(
    ({ rawFormat }) => rawFormat && !rawFormats.has(rawFormat) && !first.instrumentation?.takes(rawFormat),
  );
  if (compiler !== undefined && leftOut) throw chosenByBuild(compiler, leftOut);
}

const DESCRIPTIONS: Record<Unseen['origin'], (names: string, build: Build) => Diagnostic> = {
  escaped: (names, build) =>
    warning(
      'escaped-code',
      `Compiled without pgokit's shims, so not optimized and not counted in the match: ${names}.`,
      routingAdvice(build),
    ),
  reused: (names) =>
    warning(
      'reused-binary',
      `Left by an earlier build and not made again, so not optimized: ${names}.`,
      'Set `clean`, or list them in `exclude`.',
    ),
  prebuilt: (names) =>
    note(
      'not-profiled',
      `Prebuilt, so not optimized: ${names}.`,
      'Build them from source in `build` if they are hot.',
    ),
  foreign: (names) =>
    note('not-profiled', `Made by an assembler or another tool, so not optimized: ${names}.`, NOTHING_TO_DO),
};

export const describeUnseen = (build: Build, unseen: readonly Unseen[]): Diagnostic[] =>
  [...groupBy(unseen, ({ origin }) => origin)].map(([origin, group]) =>
    DESCRIPTIONS[origin](listSome(unique(group.map(({ name }) => name))), build),
  );
