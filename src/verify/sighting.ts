// Which of a build's code, and of its artifacts, a command ran.
import path from 'node:path';
import { unique } from '../base/collections.js';
import type { LoadedFile } from '../guard/trace.js';
import type { Entry } from '../intercept/ledger.js';
import { fileSha256, statOf } from '../system/files.js';
import type { Build } from '../build/builder.js';
import type { BuildCode } from './build-code.js';
import type { Products } from './products.js';

export interface Sighting {
  ranOwnCode: boolean;
  /** Some of it on another machine. */
  ranElsewhere?: boolean;
  /** The build's programs and libraries that ran, by the digest of their code. */
  code: { digest: string; name: string }[];
  /** The labels of the delivered code that ran. */
  delivered: string[];
  /** Other copies of the build's programs that ran in their place. */
  impostors: string[];
}

/** `builtSteps` are those of `build` itself. Any other in the ledger is a workload's or the test's. `steps` are this command's. */
export function sightingIn(
  loaded: readonly LoadedFile[],
  { ledger, tree }: Build,
  products: Products,
  builtSteps: ReadonlySet<Entry>,
  steps: readonly Entry[],
  rival: BuildCode | undefined,
): Sighting {
  const links = ledger.succeeded().filter(({ link, purpose }) => link && !purpose);
  const linkedSince = links.filter((link) => !builtSteps.has(link)).map(({ output }) => tree.path(output));
  // Such a step keeps no file to know its program by, and may give it the name of the delivered one.
  const ranUnkept = steps.some(({ runsProgram }) => runsProgram);
  const { own, impostors } = products.code.evidenceIn(loaded, new Set(linkedSince), ranUnkept, rival);
  // The code of a static library runs in the programs that were linked from it.
  const ranNames = new Set([...own.values()].map((file) => path.basename(file)));
  const ranLinks = links.filter(({ output }) => ranNames.has(path.basename(output)));
  const inputs = unique(ranLinks.flatMap((link) => link.inputs)).map((name) => tree.path(name));
  const delivered = products.delivered.filter(({ isLinked, digest, size }) =>
    isLinked
      ? own.has(digest)
      : inputs.some((file) => statOf(file)?.size === size && fileSha256(file) === digest),
  );
  return {
    ranOwnCode: own.size > 0 || ranUnkept,
    code: [...own].map(([digest, file]) => ({ digest, name: tree.name(file) })),
    delivered: delivered.map(({ label }) => label),
    impostors,
  };
}
