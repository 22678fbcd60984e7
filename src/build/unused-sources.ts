// Finds the C and C++ files that need no profile, because they are in no delivered binary and no workload runs them: tests,
// their frameworks, examples and code generators. Later builds give them the baseline's flags, so the cache has their objects.
import path from 'node:path';
import { unitKey } from '../intercept/ledger.js';
import { namesOf } from '../intercept/recording.js';
import type { Skip } from '../toolchains/family.js';
import { isCompileJob, skipping, type Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from './builder.js';

const UNUSED: Skip = { code: 'unused', reason: 'in no delivered program, and no workload runs it' };

/** What the guard saw of one workload in the baseline. */
export interface SeenRun {
  loaded?: { ranOwnCode: boolean; code: { codeId: string }[] };
  compiles: boolean;
  staysHere: boolean;
}

/**
 * Returns `unitKey`s. A wrong answer would cost delivered code its profile, so there are none unless the guard saw all that
 * the workloads ran, and the ledger accounts for all that went into those binaries and the delivered ones.
 */
export function unusedUnits({ inventory, ledger }: Build, runs: readonly SeenRun[]): Set<string> {
  if (!runs.every(({ loaded, compiles, staysHere }) => loaded?.ranOwnCode && staysHere && !compiles))
    return new Set();
  const ran = runs.flatMap(({ loaded }) => loaded?.code.map(({ codeId }) => codeId) ?? []);
  const steps = ledger.succeeded();
  const neededIds = new Set([...inventory.shippable.map(({ codeId }) => codeId), ...ran]);
  const needed = [...neededIds].map(
    (id) => inventory.binaries.find(({ codeId }) => codeId === id)?.units ?? [],
  );
  const isTraceable =
    needed.every((units) => units.length > 0) &&
    inventory.unopened.length === 0 &&
    inventory.lateArtifacts.size === 0 &&
    ledger.linkedAgain.size === 0 &&
    steps.every(
      ({ sources, untrackedInputs, repeat }) =>
        !untrackedInputs && !repeat && sources.every(({ language }) => /^(c|cpp|assembly)$/.test(language)),
    );
  if (!isTraceable) return new Set();
  const neededUnits = new Set(needed.flat());
  const others = inventory.built.filter(({ codeId }) => !neededIds.has(codeId));
  // A link can find an archive in ways that the ledger does not follow, such as LIBRARY_PATH.
  const otherNames = new Set(others.map((binary) => binary.path));
  const words = ledger.links().flatMap(({ output, given }) => (otherNames.has(output) ? [] : given));
  const named = new Set(words.flatMap((word) => word.split(/[,=]/)).map(libraryName));
  for (const { kind, path: name, units } of others)
    if (kind === 'archive' && named.has(libraryName(name))) units.forEach((unit) => neededUnits.add(unit));
  const inOthers = new Set(others.flatMap(({ units }) => units));
  return new Set(steps.map(unitKey).filter((unit) => inOthers.has(unit) && !neededUnits.has(unit)));
}

const libraryName = (word: string) => path.basename(word).replace(/^(-l:?)?(lib)?|\.(a|lib)$/g, '');

export const skippingUnused =
  (unused: ReadonlySet<string>, tree: Tree): Layer =>
  (job, next) =>
    next(
      unused.size > 0 && isCompileJob(job) && unused.has(namesOf(job, tree).key)
        ? skipping(job, UNUSED)
        : job,
    );
