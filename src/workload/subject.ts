// Decides which side of a workload with a server runs the program that is being optimized.
import type { Inventory } from '../build/inventory.js';
import type { LoadedFile } from '../guard/trace.js';
import { isInside } from '../system/files.js';

/** The server does, unless only the client runs delivered code, as when a download tool is trained against a stock web server. */
export function isServerTheSubject(
  sides: { server: readonly LoadedFile[]; client: readonly LoadedFile[] },
  { root, inventory }: { root: string; inventory: Pick<Inventory, 'runsDelivered'> },
): boolean {
  const rank = (loaded: readonly LoadedFile[]) =>
    inventory.runsDelivered(loaded) ? 2 : Number(loaded.some((file) => isInside(root, file.path)));
  return rank(sides.server) >= Math.max(1, rank(sides.client));
}
