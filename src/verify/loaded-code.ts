// Works out which of a build's binaries a command ran, from the contents of the files that the guard saw it load.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { binaryKind } from '../binary/binaries.js';
import { codeId } from '../binary/code-id.js';
import type { Build } from '../build/builder.js';
import { isLoadable, labelOf, type Binary, type Inventory } from '../build/inventory.js';
import type { LoadedFile } from '../guard/trace.js';
import type { Entry } from '../intercept/ledger.js';

export interface LoadedCode {
  ranOwnCode: boolean;
  /** Some of it ran on another machine. */
  ranElsewhere?: boolean;
  /** The build's programs and libraries that ran. */
  code: { codeId: string; name: string }[];
  /** The labels of the delivered binaries that ran. */
  delivered: string[];
  /** Other versions of the build's programs that ran in their place. */
  substitutes: string[];
}

/** A project may build a library that other tools load from the system, as CMake does with expat. */
const SYSTEM_LIBRARY = /^(\/usr)?\/lib[^/]*\/([^/]+-linux-[^/]+\/)?[^/]+\.so(\.[\d.]+)?$/;

const baseNames = ({ binaries }: Inventory, isWanted: (binary: Binary) => boolean) =>
  binaries.flatMap((binary) => (isLoadable(binary) && isWanted(binary) ? path.basename(binary.path) : []));

/** `steps` are the command's own compiles and links. `other` belongs to the build that this one is compared with. */
export function loadedCode(
  loaded: readonly LoadedFile[],
  { ledger, tree, inventory }: Build,
  steps: readonly Entry[],
  other?: Inventory,
): LoadedCode {
  // The inventory does not list the benches and tests that the build has left in Cargo's `deps` folder.
  const inDeps = ledger
    .links()
    .filter(({ output, sources }) => sources[0]?.language === 'rust' && /(^|\/)deps\/[^/]+$/.test(output));
  const unlisted = new Set([...inventory.laterLinks(), ...inDeps.map(({ output }) => tree.path(output))]);
  const own = new Map<string, string>();
  const foreign: LoadedFile[] = [];
  for (const file of loaded) {
    const id =
      inventory.identify(file.content)?.codeId ??
      (unlisted.has(file.path) ? codeId(file.content) : undefined);
    if (id === undefined) foreign.push(file);
    else own.set(id, file.path);
  }
  // A step such as `go run` keeps no file to recognize its program by, and may give it the name of a delivered one.
  const ranOwnCode = own.size > 0 || steps.some(({ runsProgram }) => runsProgram);
  const allNames = baseNames(inventory, () => true);
  const ranNames = baseNames(inventory, (binary) => own.has(binary.codeId));
  const isSubstitute = ({ path: file, content }: LoadedFile) => {
    const id = other?.identify(content)?.codeId;
    // A workload may run an old version beside the new one, to compare them.
    if (other && id)
      return !baseNames(other, (binary) => binary.codeId === id).some((name) => ranNames.includes(name));
    return !ranOwnCode && allNames.includes(path.basename(file)) && !SYSTEM_LIBRARY.test(file);
  };
  // The code of a static library runs in the programs that were linked against it.
  const ranFiles = new Set([...own.values()].map((file) => path.basename(file)));
  const ranLinks = ledger.links().filter(({ output }) => ranFiles.has(path.basename(output)));
  const inputs = unique(ranLinks.flatMap((link) => link.inputs)).map((name) => tree.path(name));
  const kinds = new Set<string | undefined>(
    inventory.delivered.flatMap((each) => (isLoadable(each) ? [] : each.kind)),
  );
  const linkedIn = new Set(
    inputs
      .filter((file) => kinds.size > 0 && kinds.has(binaryKind(file)))
      .map((file) => inventory.identify(file)),
  );
  return {
    ranOwnCode,
    code: [...own].map(([id, file]) => ({ codeId: id, name: tree.name(file) })),
    delivered: inventory.delivered
      .filter((binary) => own.has(binary.codeId) || linkedIn.has(binary))
      .map(labelOf),
    substitutes: unique(foreign.filter(isSubstitute).map((file) => file.path)),
  };
}
