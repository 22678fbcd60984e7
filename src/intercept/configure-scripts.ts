// Separates the compiles of the project's code from the test compiles of a hand-written configure script.
import fs from 'node:fs';
import path from 'node:path';
import { groupBy, remember } from '../base/collections.js';
import { fileSha256, isFile, walk } from '../system/files.js';
import type { Compiling } from '../toolchains/family.js';
import type { Tree } from '../workspace/tree.js';

/** The fields of a ledger entry that are used here. */
interface RecordedStep {
  sources: { path: string; digest: string }[];
  output: string;
  outputDigest?: string;
  partOf?: string;
  inputs: string[];
  link?: string;
  usage?: { used: number[] };
}

/** The tree's files by base name. Valid until the build runs more steps. */
const listings = new WeakMap<Tree, { steps: number; files: Map<string, string[]> }>();

function filesNamed(tree: Tree, steps: number, name: string): string[] {
  let listing = listings.get(tree);
  if (listing?.steps !== steps) {
    const files = walk(tree.root, (folder) => !/^\.(git|pgokit)$/.test(path.basename(folder)));
    listings.set(tree, (listing = { steps, files: groupBy(files, (file) => path.basename(file)) }));
  }
  return listing.files.get(path.basename(name)) ?? [];
}

/**
 * Drops configure checks, which leave neither their source nor their output behind. A real build in a temporary folder
 * leaves neither too, but its sources are copies of project files, or its objects reach a link that is kept.
 */
export function withoutConfigureChecks<T extends Compiling<RecordedStep>>(
  compiles: readonly T[],
  links: readonly RecordedStep[],
  tree: Tree,
): T[] {
  const exists = (name: string) => fs.existsSync(tree.path(name));
  const withSameName = (name: string) => filesNamed(tree, compiles.length + links.length, name);
  const digests = new Map<string, string>();
  const isCopyOfOwnSource = ({ sources: [{ path: name, digest }] }: T) =>
    digest !== '' &&
    withSameName(name).some(
      (file) => isFile(file) && remember(digests, file, () => fileSha256(file)).startsWith(digest),
    );

  const lasting = new Set<T>();
  const vanished: T[] = [];
  for (const repeats of groupBy(
    compiles,
    ({ sources, output }) => `${sources[0].path}\n${output}`,
  ).values()) {
    // A repeated compile that made the same object counts once.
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
    // An extension module built outside the tree may have been packed into a wheel.
    const mayLast = ({ link, output, inputs }: RecordedStep) =>
      (link === 'shared' && !tree.holds(tree.path(output))) ||
      inputs.some((input) => objects.has(input)) ||
      withSameName(output).length > 0;
    const linked = new Set(links.filter(mayLast).flatMap(({ inputs, output }) => [...inputs, output]));
    for (const entry of vanished) if (linked.has(entry.output)) lasting.add(entry);
  }
  return compiles.filter((entry) => lasting.has(entry));
}
