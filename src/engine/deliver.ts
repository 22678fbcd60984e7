// From a finished build to `.pgokit/out`.
import { Failure, note } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind } from '../system/binaries.js';
import { elfSection } from '../system/elf.js';
import { readExtent, wholeFile } from '../system/extents.js';
import { fileHolds, isProgram, isSymlink, walk } from '../system/files.js';
import { shellCommand } from '../system/host.js';
import { describeArtifact, type Artifact, type Delivery } from '../workspace/delivery.js';
import type { Snapshot } from '../workspace/snapshot.js';
import { findArtifacts } from './artifacts.js';
import { runCommand } from './build.js';
import type { Build } from './builder.js';
import type { Context } from './context.js';
import { refuseInstrumented } from './verify.js';

export async function runTests(context: Context, build: Build): Promise<void> {
  const { test } = context.config;
  if (test === undefined) return;
  const fix =
    'If it passes in a plain build, look for undefined behaviour with -fsanitize=undefined,address.';
  await runCommand(context, build, { argv: shellCommand(test), text: test, role: 'test', fix });
}

/** Runs `check`, and returns the artifacts as they were while it ran. */
export async function checkedArtifacts(
  context: Context,
  build: Build,
  snapshot: Snapshot,
  check: () => Promise<void>,
): Promise<Artifact[]> {
  const binaries = (list: Artifact[]) =>
    JSON.stringify(list.filter(({ path }) => binaryKind(build.tree.path(path))));
  const describe = () =>
    findArtifacts(build, snapshot, context.config.artifacts).map((name) =>
      describeArtifact(build.root, name),
    );
  const describeIfThere = () => {
    try {
      return describe();
    } catch (cause) {
      if (cause instanceof Failure) return [];
      throw cause;
    }
  };
  // A workload may link a program again, as `cargo bench` does. What it checked the first time is then gone.
  for (let attempt = 0, before = describeIfThere(); attempt < 2; attempt++) {
    await check();
    const after = describe();
    const names = new Set(before.map(({ path }) => path));
    if (binaries(after.filter(({ path }) => names.has(path))) === binaries(before)) return after;
    before = after;
  }
  throw new Failure(
    'artifact-changed',
    'The workloads change the artifacts each time they run.',
    'Keep workloads from rewriting artifacts.',
  );
}

export async function deliver(
  context: Context,
  delivery: Delivery,
  build: Build,
  artifacts: Artifact[],
): Promise<void> {
  const { config, report } = context;
  await delivery.replace(build.root, artifacts, async () => {
    if (config.package !== undefined) {
      const command = {
        argv: shellCommand(config.package),
        text: config.package,
        env: { PGOKIT_OUT: delivery.folder },
      };
      await runCommand(context, build, { ...command, role: 'package' });
      refuseInstrumented(context, [...walk(delivery.folder)]);
    }
    const tied = artifacts.map(({ path }) => path).filter((name) => needsTree(build, build.tree.path(name)));
    if (tied.length === 0) return undefined;
    const message = `${listSome(tied)} will look for files in the private copy ${build.root}, which stays until the next delivery.`;
    report(note('needs-build-tree', message, 'For files that can be moved, install them with `package`.'));
    return build.root;
  });
}

/** By an RPATH, or as a wrapper script. */
function needsTree({ root }: Build, file: string): boolean {
  if (isSymlink(file)) return false;
  if (!binaryKind(file)) return isProgram(file) && fileHolds(file, [root]);
  const strings = elfSection(wholeFile(file), '.dynstr');
  return strings !== undefined && readExtent(strings).includes(root);
}
