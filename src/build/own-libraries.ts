// A build that loaded another build's shared libraries would be trained, verified and timed on the wrong code.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { isElfImage } from '../binary/linkage.js';
import { librariesOf } from '../binary/loader.js';
import { isFile, realPath } from '../system/files.js';
import { LIBRARY_PATH, type Environment } from '../system/host.js';
import type { Build } from './builder.js';

/** Returns the build, with its own libraries on LD_LIBRARY_PATH if its programs would otherwise load other copies of them. */
export function withOwnLibraries(build: Build): Build {
  const linked = (kind: string) =>
    build.ledger
      .links()
      .flatMap(({ link, output }) => (link === kind ? build.tree.path(output) : []))
      .filter(isFile);
  const folders = unique(linked('shared').map((file) => path.dirname(file)));
  if (folders.length === 0) return build;
  const programs = linked('program').filter(isElfImage);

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
