// Which side of a workload with a server is the program that is being optimized.
import path from 'node:path';
import { groupBy } from '../base/collections.js';
import type { LoadedFile } from '../guard/trace.js';
import { fileSha256, isInside, statOf } from '../system/files.js';

/** Whether any of these files has the bytes of an artifact, wherever it was installed. */
export function loadsArtifact(
  loaded: readonly LoadedFile[],
  root: string,
  artifacts: readonly string[],
): boolean {
  const bySize = groupBy(
    artifacts.map((name) => path.join(root, name)),
    (file) => statOf(file)?.size ?? -1,
  );
  return loaded.some(({ content }) =>
    bySize.get(statOf(content)?.size ?? NaN)?.some((file) => fileSha256(file) === fileSha256(content)),
  );
}

/** It is, unless its client has the better claim, as when a download tool is trained against a stock web server. */
export function isServerTheSubject(
  sides: { server: readonly LoadedFile[]; client: readonly LoadedFile[] },
  root: string,
  artifacts: readonly string[],
): boolean {
  const claimOf = (loaded: readonly LoadedFile[]) =>
    loadsArtifact(loaded, root, artifacts) ? 2 : Number(loaded.some((file) => isInside(root, file.path)));
  const server = claimOf(sides.server);
  return server > 0 && server >= claimOf(sides.client);
}
