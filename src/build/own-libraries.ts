// A build that loaded another build's shared libraries would be trained, verified and timed on the wrong code.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { isElfImage } from '../binary/linkage.js';
import { librariesOf } from '../binary/loader.js';
import { isFile, realPath } from '../system/files.js';
import { LIBRARY_PATH, type Environment } from '../system/host.js';
import type { Build } from './builder.js';

const linkedFiles = ({ ledger, tree }: Build, kind: string) =>
  ledger
    .links()
    .flatMap(({ link, output }) => (link === kind ? tree.path(output) : []))
    .filter(isFile);

const libraryFolders = (build: Build) =>
  unique(linkedFiles(build, 'shared').map((file) => path.dirname(file)));

/** The shared libraries of the build that a program needs, directly or not. */
export function ownLibrariesOf(build: Build, program: string): string[] {
  const libraryPath = libraryFolders(build).join(path.delimiter);
  const own = new Set(linkedFiles(build, 'shared').map((file) => realPath(file)));
  const loaded = own.size > 0 ? [...librariesOf(program, { cwd: build.root, libraryPath }).values()] : [];
  return loaded.flatMap((file) => (file && own.has(realPath(file)) ? file : []));
}

/** Returns the build, with its own libraries on LD_LIBRARY_PATH if its programs would otherwise load other copies of them. */
export function withOwnLibraries(build: Build): Build {
  const folders = libraryFolders(build);
  if (folders.length === 0) return build;
  const programs = linkedFiles(build, 'program').filter(isElfImage);

  const misled = (env: Environment) =>
    programs
      .flatMap((program) => [...librariesOf(program, { cwd: build.root, libraryPath: env[LIBRARY_PATH] })])
      .flatMap(([name, loaded]) => {
        const own = folders.find((folder) => isFile(path.join(folder, name)));
        // If a library is not found at all, the workload has to supply its folder, as libtool's wrappers do.
        return own && loaded && !build.tree.holds(realPath(loaded)) ? { name, loaded, own } : [];
      });

  const wrong = misled(build.env);
  if (wrong.length === 0) return build;
  const searched = [
    ...unique(wrong.map(({ own }) => own)),
    ...(build.env[LIBRARY_PATH] ? [build.env[LIBRARY_PATH]] : []),
  ];
  const env = { ...build.env, [LIBRARY_PATH]: searched.join(path.delimiter) };
  const [still] = misled(env);
  if (!still) return { ...build, env };
  const message = `A program of ${build.title} loads ${still.loaded}, and not the ${still.name} that was built with it.`;
  throw new Failure(
    'foreign-library',
    message,
    'Link with an RPATH that starts with $ORIGIN, or with --enable-new-dtags.',
  );
}
