// Finds the client programs whose counts would dilute a server's profile.
import { unique } from '../base/collections.js';
import { binaryKind } from '../binary/binaries.js';
import type { Build } from '../build/builder.js';
import type { LoadedFile } from '../guard/trace.js';
import { realPath } from '../system/files.js';

/**
 * If the server runs delivered code: the build's programs that are neither delivered nor part of the server.
 * `server` is what it had loaded by the time that it was ready.
 */
export function loadGenerators(
  { inventory, ledger, tree }: Build,
  server: readonly LoadedFile[] = [],
): string[] {
  if (!inventory.runsDelivered(server)) return [];
  const serving = new Set(server.map((file) => file.path));
  // The ledger also has what the workload's `setup` linked.
  const files = [
    ...inventory.built.map(({ file }) => file),
    ...ledger.links().map(({ output }) => tree.path(output)),
  ];
  return unique(files.map(realPath)).filter(
    (file) =>
      binaryKind(file) === 'program' && !serving.has(file) && inventory.identify(file)?.role !== 'delivered',
  );
}
