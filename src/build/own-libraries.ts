// A build that loaded another build's shared libraries would be trained, verified and timed on the wrong code.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { isFile, realPath } from '../system/files.js';
import { LIBRARY_PATH, type Environment } from '../system/host.js';
import { ask } from '../system/processes.js';
import type { Build } from './builder.js';

/** The build, with a library path that leads to its own libraries wherever the baked-in paths lead elsewhere. */
export async function withOwnLibraries(build: Build): Promise<Build> {
  const linked = (kind: string) =>
    build.ledger
      .links()
      .flatMap(({ link, output }) => (link === kind ? build.tree.path(output) : []))
      .filter(isFile);
  const folders = unique(linked('shared').map((file) => path.dirname(file)));
  if (folders.length === 0) return build;
  const programs = linked('program');

  async function misled(env: Environment): Promise<{ name: string; loaded: string; own: string }[]> {
    const listings = [];
    for (let start = 0; start < programs.length; start += 200)
      listings.push((await ask(['ldd', ...programs.slice(start, start + 200)], { env })).stdout);
    const lines = unique(listings.join('').match(/^\t\S+ => .*$/gm) ?? []);
    return lines.flatMap((line) => {
      const [, name = '', loaded = ''] = /^\t(\S+) => (.*?)(?: \(0x\w+\))?$/.exec(line) ?? [];
      const own = folders.find((folder) => isFile(path.join(folder, name)));
      // A library that is not found at all is the workload's to find, as libtool's wrappers do.
      return own && path.isAbsolute(loaded) && !build.tree.holds(realPath(loaded))
        ? { name, loaded, own }
        : [];
    });
  }

  const wrong = await misled(build.env);
  if (wrong.length === 0) return build;
  const searched = [
    ...unique(wrong.map(({ own }) => own)),
    ...(build.env[LIBRARY_PATH] ? [build.env[LIBRARY_PATH]] : []),
  ];
  const env = { ...build.env, [LIBRARY_PATH]: searched.join(path.delimiter) };
  const [still] = await misled(env);
  if (!still) return { ...build, env };
  const message = `A program of ${build.title} loads ${still.loaded}, and not the ${still.name} that was built with it.`;
  throw new Failure(
    'foreign-library',
    message,
    'Link with an RPATH that starts with $ORIGIN, or with --enable-new-dtags.',
  );
}
