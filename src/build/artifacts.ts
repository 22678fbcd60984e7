// Searches a private copy for the files that its build made, and decides which of them are the artifacts.
import type fs from 'node:fs';
import path from 'node:path';
import { globSync } from 'tinyglobby';
import { unique } from '../base/collections.js';
import { badUsage } from '../base/diagnostic.js';
import { binaryKind, isDebugFile, isLinked } from '../binary/binaries.js';
import { quickDigest } from '../binary/code-id.js';
import { wholeFile } from '../binary/extents.js';
import { packageKind } from '../binary/packages.js';
import type { Ledger } from '../intercept/ledger.js';
import { readFolder } from '../system/file-names.js';
import { isFile, isSymlink, listFolder, realPath, statOf } from '../system/files.js';
import { withSlashes } from '../system/platform.js';
import { isPackageName, mayBeBinary } from '../workspace/build-output.js';
import type { FolderItem } from '../workspace/manifest.js';
import { cameWithSnapshot, type Snapshot } from '../workspace/snapshot.js';
import type { Tree } from '../workspace/tree.js';
import { applyInstallRules, isCargoOutput } from './install-rules.js';

export interface BuiltTree {
  tree: Tree;
  ledger: Ledger;
  /** What the tree held before the build. Undefined for a build in the user's own tree. */
  snapshot?: Snapshot;
}

/** Names in the tree. */
export interface BuiltFiles {
  /** Programs, shared libraries and archives, and the symlinks to them. */
  binaries: string[];
  /** The output of `objcopy --only-keep-debug`. */
  debugFiles: string[];
  /** Wheels and Debian packages, those nearest to the root first. */
  packages: string[];
}

const SCRATCH_FOLDERS = /^(\.git|\.dub|CMakeFiles|meson-private|obj\.target)$/;
/** Cargo links programs in these folders, and then hard-links the requested ones into the parent folder. */
const isCargoInternal = (folder: string) =>
  /^(deps|build|incremental)$/.test(path.basename(folder)) && isCargoOutput(path.dirname(folder));

/** What a package manager installs here is not the build's work, unless the build linked a file of that name. */
const isForDependencies = (folder: string) =>
  /^(node_modules|site-packages)$/.test(path.basename(folder)) || isFile(path.join(folder, 'pyvenv.cfg'));

/** Whether the file, or the target of the symlink, came with the project and is unchanged. */
export const isOldFile = ({ tree, snapshot }: BuiltTree, name: string): boolean =>
  snapshot !== undefined && cameWithSnapshot(snapshot, tree.root, tree.name(realPath(tree.path(name))));

export function findBuiltFiles(site: BuiltTree): BuiltFiles {
  const { tree, ledger, snapshot } = site;
  const baseNames = (steps: { output: string }[]) =>
    new Set(steps.map(({ output }) => path.basename(output)));
  const [written, linked] = [baseNames(ledger.succeeded()), baseNames(ledger.links())];
  const names: string[] = [];
  const visit = (folder: string, known: FolderItem | undefined, inDependencies: boolean) => {
    for (const entry of readFolder(folder)) {
      const { name } = entry;
      const [file, item] = [folder + path.sep + name, known?.entries.get(name)];
      if (entry.isDirectory()) {
        if (SCRATCH_FOLDERS.test(name) || isCargoInternal(file)) continue;
        visit(file, item?.type === 'folder' ? item : undefined, inDependencies || isForDependencies(file));
        continue;
      }
      // The project's sources and data are skipped by name, since a `stat` of each can take longer than the build.
      const isData =
        item?.type === 'file' && !mayBeBinary(name, item.mode) && !isPackageName(name) && !written.has(name);
      if ((isData && entry.isFile()) || /\.(o|obj)$/.test(name) || (inDependencies && !linked.has(name)))
        continue;
      const isWanted =
        isPackageName(name) || (isReadable(file) && (binaryKind(file) ?? 'object') !== 'object');
      if (isWanted && tree.holds(realPath(file))) names.push(tree.name(file));
    }
  };
  visit(tree.root, snapshot?.root, false);
  const made = names.filter((name) => !isOldFile(site, name)).sort();
  // Debian's tools leave their packages above the root. pip's cache may be a hidden folder of the project.
  const above = listFolder(path.dirname(tree.root)).map((name) => `../${name}`);
  const depth = (name: string) => name.split('/').length;
  return {
    // Build caches hold archives too, but under names that no linker would accept.
    binaries: made.filter(
      (name) => !isPackageName(name) && mayBeBinary(name, statOf(tree.path(name))?.mode ?? 0),
    ),
    debugFiles: made.filter((name) => isLinked(tree.path(name)) && isDebugFile(tree.path(name))),
    packages: [...above, ...made.filter((name) => !/(^|\/)\./.test(name))]
      .filter((name) => isPackageName(name) && packageKind(tree.path(name)))
      .sort((a, b) => depth(a) - depth(b)),
  };
}

/** A build may leave a file that even its owner cannot read. */
const isReadable = (file: string) => ((statOf(file)?.mode ?? 0) & 0o400) !== 0;

/** Without the build's own tools, which are known by content too, since Cargo gives a procedural macro a second name. */
export function productsOf({ tree, ledger }: BuiltTree, { binaries }: BuiltFiles): string[] {
  const tools = ledger.succeeded().filter(({ purpose }) => purpose);
  const names = new Set(tools.map(({ output }) => output));
  const digests = new Set(
    tools.flatMap(({ purpose, outputDigest }) => (purpose === 'build-tool' ? outputDigest : [])),
  );
  return binaries.filter(
    (name) => !names.has(name) && !(digests.size > 0 && digests.has(quickDigest(wholeFile(tree.path(name))))),
  );
}

/**
 * What the project would install. Where its build system cannot say, the programs and shared libraries, and for a project
 * that has none, its archives.
 */
export function mainBinaries(site: BuiltTree, found: BuiltFiles): string[] {
  const products = productsOf(site, found);
  const { installed, uninstalled } = applyInstallRules(site, products);
  const main = products.filter(
    (name) => installed.includes(name) || (!uninstalled.includes(name) && isLinked(site.tree.path(name))),
  );
  return main.length > 0 ? main : products;
}

/** What is delivered when `artifacts` is not set. The inventory then drops each file that a package already holds. */
export function defaultArtifacts(site: BuiltTree, found: BuiltFiles): string[] {
  const isWanted = (name: string) => found.packages.length === 0 || isLinked(site.tree.path(name));
  return [...found.packages, ...mainBinaries(site, found).filter(isWanted)];
}

export function checkArtifactGlobs(globs: readonly string[] = []): void {
  const outside = globs.find(
    (glob) => path.isAbsolute(glob) || path.normalize(glob).split(path.sep)[1] === '..',
  );
  if (outside === undefined) return;
  throw badUsage(
    `The artifact ${outside} is neither inside the root nor in the folder above it.`,
    'Give it relative to the root, or set `root`.',
  );
}

/** The files that match a glob, and all files in a matching folder. A symlink to a file counts as a file. */
export function matchFiles(globs: readonly string[], cwd: string): string[] {
  // A name such as `app[1]` or `lib(x).so` may be meant literally.
  const literal = globs
    .filter((glob) => !glob.startsWith('!') && isFile(path.resolve(cwd, glob)))
    .map((glob) => withSlashes(path.normalize(glob)));
  const options = { cwd, dot: true, ignore: ['**/.git/**'], fs: { readdirSync } };
  return unique([...literal, ...globSync(globs, options)]).sort();
}

/** For the glob library, which would otherwise mangle names that are not UTF-8. */
const readdirSync = ((folder: string) =>
  readFolder(folder).map((entry) =>
    'isSymbolicLink' in entry
      ? entry
      : { ...entry, isSymbolicLink: () => isSymlink(path.join(folder, entry.name)) },
  )) as unknown as typeof fs.readdirSync;
