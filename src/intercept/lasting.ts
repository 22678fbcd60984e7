// Tells the compiles that make the project's code from those of a hand-written configure script.
import fs from 'node:fs';
import path from 'node:path';
import { groupBy, remember } from '../base/collections.js';
import { fileSha256, isFile, walk } from '../system/files.js';
import type { Compiling } from '../toolchains/family.js';
import type { Tree } from '../workspace/tree.js';

/** What this needs of a ledger's entry. */
interface Made {
  sources: { path: string; digest: string }[];
  output: string;
  outputDigest?: string;
  partOf?: string;
  inputs: string[];
  link?: string;
  usage?: { used: number[] };
}

/** By base name, and valid until the build has made more steps. */
const inventories = new WeakMap<Tree, { steps: number; files: Map<string, string[]> }>();

function filesNamed(tree: Tree, steps: number, name: string): string[] {
  let inventory = inventories.get(tree);
  if (inventory?.steps !== steps) {
    const files = walk(tree.root, (folder) => !/^\.(git|pgokit)$/.test(path.basename(folder)));
    inventories.set(tree, (inventory = { steps, files: groupBy(files, (file) => path.basename(file)) }));
  }
  return inventory.files.get(path.basename(name)) ?? [];
}

/** A check leaves neither its source nor its product. Nor does a build in a temporary folder, but it leaves other signs. */
export function lastingOf<T extends Compiling<Made>>(
  compiles: readonly T[],
  links: readonly Made[],
  tree: Tree,
): T[] {
  const exists = (name: string) => fs.existsSync(tree.path(name));
  const namesakes = (name: string) => filesNamed(tree, compiles.length + links.length, name);
  const digests = new Map<string, string>();
  const isCopyOfOwnSource = ({ sources: [{ path: name, digest }] }: T) =>
    digest !== '' &&
    namesakes(name).some(
      (file) => isFile(file) && remember(digests, file, () => fileSha256(file)).startsWith(digest),
    );

  const lasting = new Set<T>();
  const vanished: T[] = [];
  for (const repeats of groupBy(
    compiles,
    ({ sources, output }) => `${sources[0].path}\n${output}`,
  ).values()) {
    // A compile that only made the same object again counts once.
    const distinct = new Map(repeats.map((entry) => [[entry.outputDigest, entry.usage?.used].join(), entry]));
    const lastDigest = repeats.at(-1)?.sources[0].digest;
    for (const entry of distinct.values()) {
      const { sources, output, partOf, usage } = entry;
      const isThere =
        sources[0].digest === lastDigest && (exists(sources[0].path) || exists(partOf ?? output));
      if (usage?.used.length || isThere || isCopyOfOwnSource(entry)) lasting.add(entry);
      else if (entry === repeats.at(-1)) vanished.push(entry);
    }
  }
  if (vanished.length > 0) {
    const objects = new Set([...lasting].map(({ output }) => output));
    // A module may have gone into a wheel, where it cannot be seen.
    const mayLast = ({ link, output, inputs }: Made) =>
      (link === 'shared' && !tree.holds(tree.path(output))) ||
      inputs.some((input) => objects.has(input)) ||
      namesakes(output).length > 0;
    const linked = new Set(links.filter(mayLast).flatMap(({ inputs, output }) => [...inputs, output]));
    for (const entry of vanished) if (linked.has(entry.output)) lasting.add(entry);
  }
  return compiles.filter((entry) => lasting.has(entry));
}
