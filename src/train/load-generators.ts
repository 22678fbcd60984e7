// The programs whose counts would dilute a server's profile.
import path from 'node:path';
import type { LoadedFile } from '../guard/trace.js';
import { isLinked } from '../binary/binaries.js';
import { isProgram, isSymlink, walk } from '../system/files.js';
import { loadsArtifact } from '../workload/subject.js';
import { matchFiles } from '../build/artifacts.js';
import type { Build } from '../build/builder.js';

/**
 * Where a server runs delivered code: the build's programs that are neither delivered nor part of that server.
 * `server` is what it has loaded by the time that it is ready. With no `globs`, every program is delivered.
 */
export function loadGenerators(
  { root }: Build,
  globs: readonly string[] | undefined,
  server: readonly LoadedFile[] | undefined,
): string[] {
  if (!globs || !server) return [];
  const artifacts = matchFiles(globs, root);
  if (!loadsArtifact(server, root, artifacts)) return [];
  const serving = new Set(server.map((file) => file.path));
  return [...walk(root, (folder) => path.basename(folder) !== '.git')].filter(
    (file) =>
      !isSymlink(file) &&
      isProgram(file) &&
      isLinked(file) &&
      !serving.has(file) &&
      !loadsArtifact([{ path: file, content: file }], root, artifacts),
  );
}
