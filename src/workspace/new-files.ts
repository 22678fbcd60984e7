import path from 'node:path';
import { readFolder } from '../system/file-names.js';
import { isPackageName, mayBeBinary } from './build-output.js';
import type { FolderItem } from './manifest.js';

/**
 * The files and links in a copy that may be binaries or packages of its build. Sources and data that came with the snapshot are
 * passed over by name, since a `stat` for each would cost more than many a build. `outputs` are the compilers'.
 */
export function possibleProducts(
  snapshot: { root: FolderItem },
  root: string,
  outputs: readonly string[],
  enter: (folder: string) => boolean,
): string[] {
  const written = new Set(outputs.map((output) => path.basename(output)));
  const found: string[] = [];
  const visit = (folder: string, known: FolderItem | undefined) => {
    for (const entry of readFolder(folder)) {
      const { name } = entry;
      const item = known?.entries.get(name);
      const isData =
        item?.type === 'file' && !mayBeBinary(name, item.mode) && !isPackageName(name) && !written.has(name);
      if (isData && entry.isFile()) continue;
      const file = folder + path.sep + name;
      if (!entry.isDirectory()) found.push(file);
      else if (enter(file)) visit(file, item?.type === 'folder' ? item : undefined);
    }
  };
  visit(root, snapshot.root);
  return found;
}
