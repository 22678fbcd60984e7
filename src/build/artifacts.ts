// Finds what a build made.
import path from 'node:path';
import { globSync } from 'tinyglobby';
import { unique } from '../base/collections.js';
import { Failure, UsageFailure } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, isDebugFile, isLinked } from '../binary/binaries.js';
import { isFile, isSymlink, listFolder, realPath, statOf } from '../system/files.js';
import { packageKind } from '../binary/packages.js';
import { withSlashes } from '../system/platform.js';
import { isBinary, isPackageName } from '../workspace/build-output.js';
import { possibleProducts } from '../workspace/new-files.js';
import { cameWithSnapshot, type Snapshot } from '../workspace/snapshot.js';
import type { Build } from './builder.js';

const SCRATCH_FOLDERS = /^(\.git|\.dub|CMakeFiles|meson-private|obj\.target)$/;
/** Cargo links programs here, and then gives the wanted ones a second name in the folder above. */
const isCargoInternal = (folder: string) =>
  /^(deps|build|incremental)$/.test(path.basename(folder)) &&
  statOf(path.join(folder, '../.fingerprint')) !== undefined;

/** What a package manager puts here is not the build's work, unless the build has linked a file of that name. */
const isForDependencies = (folder: string) =>
  /^(node_modules|site-packages)$/.test(path.basename(folder)) || isFile(path.join(folder, 'pyvenv.cfg'));

/** The files in a copy that did not come with the snapshot. */
function newFiles(
  { root, tree, ledger }: Build,
  snapshot: Snapshot,
  isWanted: (file: string) => boolean,
): string[] {
  const dependencies: string[] = [];
  const enter = (folder: string) => {
    if (isForDependencies(folder)) dependencies.push(folder + path.sep);
    return !SCRATCH_FOLDERS.test(path.basename(folder)) && !isCargoInternal(folder);
  };
  const outputs = ledger.succeeded().map(({ output }) => output);
  const linked = new Set(ledger.links().map(({ output }) => path.basename(output)));
  return possibleProducts(snapshot, root, outputs, enter)
    .filter(
      (file) => linked.has(path.basename(file)) || !dependencies.some((folder) => file.startsWith(folder)),
    )
    .filter((file) => isWanted(file) && isFile(file) && tree.holds(realPath(file)))
    .map((file) => tree.name(file))
    .filter((name) => !cameWithSnapshot(snapshot, root, tree.name(realPath(tree.path(name)))))
    .sort();
}

/** Its programs, libraries and archives. */
export const builtBinaries = (build: Build, snapshot: Snapshot): string[] =>
  newFiles(build, snapshot, (file) => !/\.(o|obj)$/.test(file) && isBinary(file, statOf(file)?.mode ?? 0));

/** What it has split from its programs with `objcopy --only-keep-debug`. */
export const builtDebugFiles = (build: Build, snapshot: Snapshot): string[] =>
  newFiles(build, snapshot, (file) => !/\.(o|obj)$/.test(file) && isLinked(file) && isDebugFile(file));

/** Its wheels and Debian packages, the nearest to the root first. Debian's tools leave theirs above the root. */
export function builtPackages(build: Build, snapshot: Snapshot): string[] {
  const above = listFolder(path.dirname(build.root)).map((name) => `../${name}`);
  const depth = (name: string) => name.split('/').length;
  // pip keeps wheels in its cache, which may be a hidden folder of the project.
  const inside = newFiles(build, snapshot, isPackageName).filter((name) => !/(^|\/)\./.test(name));
  return [...above.filter(isPackageName), ...inside]
    .filter((name) => packageKind(build.tree.path(name)))
    .sort((a, b) => depth(a) - depth(b));
}

/** The programs and shared libraries, with the links to them. For a project that has none, its archives. */
export function defaultArtifacts(build: Build, snapshot: Snapshot): string[] {
  const tools = new Set(build.ledger.succeeded().flatMap(({ purpose, output }) => (purpose ? output : [])));
  const built = builtBinaries(build, snapshot).filter((name) => !tools.has(name));
  const linked = built.filter((name) => isLinked(build.tree.path(name)));
  return linked.length > 0 ? linked : built.filter((name) => binaryKind(build.tree.path(name)) === 'archive');
}

export function checkArtifactGlobs(globs: readonly string[] = []): void {
  const outside = globs.find(
    (glob) => path.isAbsolute(glob) || path.normalize(glob).split(path.sep)[1] === '..',
  );
  if (outside === undefined) return;
  throw new UsageFailure(
    'bad-usage',
    `The artifact ${outside} is neither inside the root nor in the folder above it.`,
    'Give it relative to the root, or set `root`.',
  );
}

/** Files that match a glob, and all that a matching folder holds. Links to files count as files. */
export function matchFiles(globs: readonly string[], cwd: string): string[] {
  const [excluded, wanted] = [
    globs.filter((glob) => glob.startsWith('!')),
    globs.filter((glob) => !glob.startsWith('!')),
  ];
  // A name such as `app[1]` or `lib(x).so` may be meant as it is written.
  const literal = wanted
    .filter((glob) => isFile(path.resolve(cwd, glob)))
    .map((glob) => withSlashes(path.normalize(glob)));
  const matched = globSync([...wanted, ...excluded], { cwd, dot: true, ignore: ['**/.git/**'] });
  return unique([...literal, ...matched]).sort();
}

export function findArtifacts(
  build: Build,
  snapshot: Snapshot,
  globs: readonly string[] | undefined,
): string[] {
  const missing = globs?.find((glob) => !glob.startsWith('!') && matchFiles([glob], build.root).length === 0);
  const names = globs ? matchFiles(globs, build.root) : defaultArtifacts(build, snapshot);
  if (missing === undefined && names.length > 0) return names;
  throw noArtifacts(build, snapshot, missing);
}

/** `glob` is undefined for the default artifacts. `old` are its matches that were there before the build. */
export function noArtifacts(
  build: Build,
  snapshot: Snapshot,
  glob?: string,
  old: readonly string[] = [],
): Failure {
  const made = [...builtPackages(build, snapshot), ...defaultArtifacts(build, snapshot)].filter(
    (name) => !isSymlink(build.tree.path(name)),
  );
  const problem =
    glob === undefined ? 'left no program or library' : `made nothing that matches the artifact ${glob}`;
  return new Failure(
    'no-artifacts',
    `The ${build.name} build ${problem}.${old.length > 0 ? ` ${listSome(old)} was there before it.` : ''}`,
    'Correct `artifacts`.',
    made.length > 0 ? `It made:\n${made.slice(0, 10).join('\n')}` : undefined,
  );
}
