// From a finished build to `.pgokit/out`.
import path from 'node:path';
import { note, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, isLinked, loadsFrom } from '../system/binaries.js';
import { fileHolds, isProgram, isSymlink, walk } from '../system/files.js';
import { shellCommand } from '../system/host.js';
import { withSlashes } from '../system/platform.js';
import type { Delivery } from '../workspace/delivery.js';
import { runCommand } from './build.js';
import type { Build } from './builder.js';
import type { Context } from './context.js';
import type { Claim } from './verification/claim.js';
import { refuseInstrumented } from './verification/instrumented.js';
import type { Products } from './verification/products.js';

/** Returns the claim as it stands after `package`, which may have changed what was verified. */
export async function deliver(
  context: Context,
  delivery: Delivery,
  { build, products }: { build: Build; products: Products },
  claim: Claim,
): Promise<Claim> {
  const { config, report } = context;
  const { artifacts } = products;
  let changed: string[] = [];
  products.restore();
  await delivery.replace(build.root, artifacts, async () => {
    if (config.package !== undefined) {
      const command = {
        argv: shellCommand(config.package),
        text: config.package,
        env: { PGOKIT_OUT: delivery.folder },
      };
      await runCommand(context, build, { ...command, role: 'package' });
      const files = [...walk(delivery.folder)];
      refuseInstrumented(context, files);
      changed = files
        .filter((file) => !isSymlink(file) && isLinked(file) && products.code.isOtherVersion(file))
        .map((file) => withSlashes(path.relative(delivery.folder, file)));
    }
    const tied = artifacts
      .map((artifact) => artifact.path)
      .filter((name) => needsTree(build, build.tree.path(name)));
    if (tied.length === 0) return undefined;
    const message = `${listSome(tied)} will look for files in the private copy ${build.root}, which stays until the next delivery.`;
    report(note('needs-build-tree', message, 'For files that can be moved, install them with `package`.'));
    return build.root;
  });
  if (changed.length === 0) return claim;
  const verification = `\`package\` delivered ${listSome(changed)} with other code than the build made`;
  const fix = 'Have `package` copy or install the programs, and not build them again.';
  report(warning('not-verified', `The delivery is not verified: ${verification}.`, fix));
  return { verified: false, verification };
}

/** By an RPATH, or as a wrapper script. */
function needsTree({ root }: Build, file: string): boolean {
  if (isSymlink(file)) return false;
  return binaryKind(file) ? loadsFrom(file, root) : isProgram(file) && fileHolds(file, [root]);
}
