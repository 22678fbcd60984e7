// Says where a delivered program looks for its libraries, if that is not in the delivery.
import path from 'node:path';
import { orUndefined } from '../base/attempts.js';
import { unique } from '../base/collections.js';
import { note, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, loadsFrom } from '../binary/binaries.js';
import { librariesOf } from '../binary/loader.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import { fileHolds, isInside, isProgram, isSymlink, realPath } from '../system/files.js';
import type { Delivery } from '../workspace/delivery.js';

/** Returns the private copy if an artifact refers to it, by an RPATH or as a wrapper script. */
export function reportTreeInUse(report: Report, { inventory, root, tree }: Build): string | undefined {
  const needsTree = (file: string) =>
    !isSymlink(file) &&
    (binaryKind(file) ? loadsFrom(file, root) : isProgram(file) && fileHolds(file, [root]));
  const names = inventory.artifacts
    .map(({ path: name }) => name)
    .filter((name) => needsTree(tree.path(name)));
  if (names.length === 0) return undefined;
  const message = `${listSome(names)} will look for files in the private copy ${root}, which stays until the next delivery.`;
  report(note('needs-build-tree', message, 'For files that can be moved, install them with `package`.'));
  return root;
}

/** A program that is meant to be installed has no RPATH, and so loads the system's copy of the library beside it. */
export function reportUnusedLibraries(
  { cwd, report }: Context,
  { folder, out }: Delivery,
  build: Build,
  names: readonly string[],
): void {
  const ofKind = (kind: string) => names.filter((name) => binaryKind(path.join(folder, name)) === kind);
  const delivered = new Map(ofKind('shared').map((name) => [path.basename(name), name]));
  if (delivered.size === 0) return;
  const isOptimized = (file: string) => [folder, build.root].some((each) => isInside(each, realPath(file)));
  const unused = ofKind('program').flatMap((program) => {
    // A program that is no ELF file has other rules.
    const needed = orUndefined(() =>
      librariesOf(path.join(folder, program), { cwd: folder, libraryPath: undefined }),
    );
    return [...(needed ?? [])].flatMap(([name, loaded]) => {
      const library = delivered.get(name);
      return library && !(loaded && isOptimized(loaded)) ? { program, library, loaded } : [];
    });
  });
  if (unused.length === 0) return;
  const programs = listSome(unique(unused.map(({ program }) => program)));
  const libraries = unique(unused.map(({ library }) => library));
  const others = unique(unused.flatMap(({ loaded }) => loaded ?? []));
  const instead = others.length > 0 ? `, but ${listSome(others)}` : '';
  const folders = libraries.map(
    (name) => path.relative(cwd, path.join(out?.folder ?? folder, name, '..')) || '.',
  );
  report(
    note(
      'library-not-loaded',
      `Run from the output folder, ${programs} will not load the delivered ${listSome(libraries)}${instead}.`,
      `Install them together, or run with LD_LIBRARY_PATH=${unique(folders).join(':')}.`,
    ),
  );
}
