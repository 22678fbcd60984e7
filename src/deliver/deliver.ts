// Copies a verified build's artifacts and their debug info to the output folder, runs `package`, and checks what that added.
import { Failure, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { runCommand } from '../build/build.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import { shellCommand } from '../system/host.js';
import { withSlashes } from '../system/platform.js';
import { handleSignals } from '../system/pace.js';
import type { Claim } from '../verify/claim.js';
import type { Artifact, Delivery, DeliveredFile } from '../workspace/delivery.js';
import { matcher } from '../workspace/survey.js';
import { debugFilesOf, reportUnsampleable } from './debug-files.js';
import { reportTreeInUse, reportUnusedLibraries } from './libraries.js';
import { checkPackaged, namesIn } from './packaged.js';

/** Returns what was delivered, and the claim as it stands after `package`, which may have rebuilt what was verified. */
export async function deliver(
  context: Context,
  delivery: Delivery,
  builds: { baseline: Build; build: Build },
  claim: Claim,
  requireVerified = false,
): Promise<Claim & { artifacts: Artifact[] }> {
  const { config, report } = context;
  const { build } = builds;
  let changed: string[] = [];
  build.inventory.restoreLateArtifacts();
  const files = filesToDeliver(context, build);
  if (config.profiling_debug_info) reportUnsampleable(report, files);
  let artifacts: Artifact[] = [];
  // The last moment at which an interruption leaves the earlier delivery untouched.
  await handleSignals(context.signal);
  await delivery.replace(files, async () => {
    artifacts = files.map((file) => delivery.describe(file));
    if (config.package !== undefined) {
      const command = {
        argv: shellCommand(config.package),
        text: config.package,
        env: { PGOKIT_OUT: delivery.folder },
      };
      const before = build.ledger.all();
      await runCommand(context, build, { ...command, role: 'package' });
      changed = await checkPackaged(context, builds, delivery.folder, before);
      if (requireVerified && changed.length > 0) throw unverified(rebuiltByPackage(changed), KEEP_THE_CODE);
      artifacts = namesIn(delivery.folder).map((name) => delivery.describe({ name }));
    }
    const names = artifacts.map((artifact) => artifact.path);
    reportUnusedLibraries(context, delivery, build, names);
    return reportTreeInUse(report, build);
  });
  if (changed.length === 0) return { ...claim, artifacts };
  const verification = rebuiltByPackage(changed);
  report(warning('not-verified', `The delivery is not verified: ${verification}.`, KEEP_THE_CODE));
  return { verified: false, verification, artifacts };
}

const rebuiltByPackage = (names: readonly string[]) =>
  `\`package\` delivered ${listSome(names)} with other code than the build made`;
const KEEP_THE_CODE = 'Have `package` copy or install the programs, and not build them again.';

export const unverified = (reason: string, fix: string): Failure =>
  new Failure('verification-required', `--require-verified was given, but ${reason}.`, fix);

/** Fails before the long builds if the baseline's artifacts would replace files of the user's. */
export function requireRoom(context: Context, { out }: Delivery, baseline: Build): void {
  // `package` may rename them.
  if (context.config.package === undefined)
    out?.requireRoom(namedArtifacts(context, baseline).map(({ name }) => name));
}

/**
 * An artifact from above the root goes to the top of the delivery, and a default artifact from libtool's hidden `.libs` takes
 * the place of its wrapper.
 */
function namedArtifacts(context: Context, build: Build): DeliveredFile[] {
  const files = new Map<string, DeliveredFile>();
  const { artifacts } = build.inventory;
  const unhidden = artifacts.map((artifact) => artifact.path.replace(/(?<=^|\/)\.libs\//, ''));
  const unhides = context.config.artifacts === undefined && new Set(unhidden).size === artifacts.length;
  for (const [index, { path: made, sha256 }] of artifacts.entries()) {
    const name = ((unhides && unhidden[index]) || made).replace(/^\.\.\//, '');
    if ((files.get(name)?.sha256 ?? sha256) !== sha256)
      throw new Failure(
        'artifact-clash',
        `../${name} and ${name} would be delivered as one file.`,
        'Leave one out of `artifacts`.',
      );
    files.set(name, { file: build.tree.path(made), name, sha256 });
  }
  return [...files.values()];
}

/** The artifacts and their debug info. */
function filesToDeliver(context: Context, build: Build): DeliveredFile[] {
  const files = new Map(namedArtifacts(context, build).map((file) => [file.name, file]));
  const isUnwanted = matcher(
    context.config.artifacts?.flatMap((glob) => (glob.startsWith('!') ? glob.slice(1) : [])) ?? [],
  );
  for (const binary of [...files.values()])
    for (const { file, name: spelled } of debugFilesOf(context, build, binary)) {
      const name = withSlashes(spelled);
      if (!files.has(name) && !isUnwanted(name) && !name.startsWith('../')) files.set(name, { file, name });
    }
  return [...files.values()];
}
