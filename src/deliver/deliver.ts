// From a finished build to `.pgokit/out`.
import path from 'node:path';
import { Failure, note, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, isDebugFile, isLinked, loadsFrom } from '../binary/binaries.js';
import { fileHolds, isProgram, isSymlink, walk } from '../system/files.js';
import { shellCommand } from '../system/host.js';
import { binariesIn, packageKind, type Member } from '../binary/packages.js';
import { withSlashes } from '../system/platform.js';
import { describeArtifact, type Artifact, type Delivery, type Parcel } from '../workspace/delivery.js';
import { matcher } from '../workspace/survey.js';
import { runCommand } from '../build/build.js';
import type { Build } from '../build/builder.js';
import { scratchFor, type Context } from '../context/context.js';
import { debugFilesOf } from './debug-files.js';
import type { Claim } from '../verify/claim.js';
import { refuseInstrumented } from '../verify/instrumented.js';
import type { Products } from '../verify/products.js';

/** Returns what was delivered, and the claim as it stands after `package`, which may have changed what was verified. */
export async function deliver(
  context: Context,
  delivery: Delivery,
  { build, products }: { build: Build; products: Products },
  claim: Claim,
): Promise<Claim & { artifacts: Artifact[] }> {
  const { config, report } = context;
  let changed: string[] = [];
  products.restore();
  const parcels = await parcelsOf(context, build, products);
  const artifacts = parcels.map(describeArtifact);
  await delivery.replace(parcels, async () => {
    if (config.package !== undefined) {
      const command = {
        argv: shellCommand(config.package),
        text: config.package,
        env: { PGOKIT_OUT: delivery.folder },
      };
      await runCommand(context, build, { ...command, role: 'package' });
      const packaged = await binariesBelow(context, delivery.folder);
      refuseInstrumented(context, packaged);
      changed = packaged
        .filter(({ file, name }) => isLinked(file) && products.code.isOtherVersion(file, name))
        .map(({ label }) => label);
    }
    const tied = products.artifacts
      .map((artifact) => artifact.path)
      .filter((name) => needsTree(build, build.tree.path(name)));
    if (tied.length === 0) return undefined;
    const message = `${listSome(tied)} will look for files in the private copy ${build.root}, which stays until the next delivery.`;
    report(note('needs-build-tree', message, 'For files that can be moved, install them with `package`.'));
    return build.root;
  });
  if (changed.length === 0) return { ...claim, artifacts };
  const verification = `\`package\` delivered ${listSome(changed)} with other code than the build made`;
  const fix = 'Have `package` copy or install the programs, and not build them again.';
  report(warning('not-verified', `The delivery is not verified: ${verification}.`, fix));
  return { verified: false, verification, artifacts };
}

/** The artifacts, and the debug info that goes with them. What was left above the root goes to the top. */
async function parcelsOf(context: Context, build: Build, products: Products): Promise<Parcel[]> {
  const parcels = new Map<string, Parcel>();
  for (const { path: made, sha256 } of products.artifacts) {
    const name = made.replace(/^\.\.\//, '');
    if ((parcels.get(name)?.sha256 ?? sha256) !== sha256)
      throw new Failure(
        'artifact-clash',
        `../${name} and ${name} would be delivered as one file.`,
        'Leave one out of `artifacts`.',
      );
    parcels.set(name, { file: build.tree.path(made), name, sha256 });
  }
  const isUnwanted = matcher(
    context.config.artifacts?.flatMap((glob) => (glob.startsWith('!') ? glob.slice(1) : [])) ?? [],
  );
  const isNew = (file: string) => !products.isOld(build.tree.name(file));
  const made = { isNew, debugFiles: products.debugFiles() };
  for (const binary of [...parcels.values()])
    for (const { file, name: spelled } of await debugFilesOf(context, build, binary, made)) {
      const name = withSlashes(spelled);
      if (!parcels.has(name) && !isUnwanted(name) && !name.startsWith('../'))
        parcels.set(name, { file, name });
    }
  return [...parcels.values()];
}

/** Also those in packages. */
async function binariesBelow(context: Context, folder: string): Promise<(Member & { label: string })[]> {
  const { env, signal } = context;
  const binaries = [];
  for (const file of walk(folder)) {
    if (isSymlink(file) || isDebugFile(file)) continue;
    const name = withSlashes(path.relative(folder, file));
    const members = packageKind(file) && (await binariesIn(file, scratchFor(context), { env, signal }));
    if (members)
      binaries.push(...members.map((member) => ({ ...member, label: `${member.name} in ${name}` })));
    else binaries.push({ file, name, label: name });
  }
  return binaries;
}

/** By an RPATH, or as a wrapper script. */
function needsTree({ root }: Build, file: string): boolean {
  if (isSymlink(file)) return false;
  return binaryKind(file) ? loadsFrom(file, root) : isProgram(file) && fileHolds(file, [root]);
}
