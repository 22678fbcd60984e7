// Gives a build whose commands cannot be followed a way to undo them.
import path from 'node:path';
import { NO_GUARD, type Guard } from '../guard/trace.js';
import { remove } from '../system/files.js';
import { ScanningGuard } from '../guard/scanning-guard.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';

const scanners = new WeakMap<Tree, Guard>();

export const isUnguarded = ({ guard }: Build): boolean => guard === NO_GUARD;

export function undoable({ state, defer }: Context, build: Build): Build {
  if (!isUnguarded(build)) return build;
  let guard = scanners.get(build.tree);
  if (!guard) {
    // The next build in the same copy takes over the folder, so a long search does not fill the disk.
    const spares = state.privateFolder('spares', path.basename(path.dirname(build.root)));
    defer(() => remove(spares));
    scanners.set(build.tree, (guard = new ScanningGuard(build.root, spares)));
  }
  return { ...build, guard };
}
