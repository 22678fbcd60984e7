// Follows a build's ledger from a binary back to the compiles whose code it holds.
import path from 'node:path';
import { groupBy, remember } from '../base/collections.js';
import { binaryKind, isLinked, objectsIn, thinMembers } from '../binary/binaries.js';
import { codeId, quickDigest } from '../binary/code-id.js';
import { wholeFile } from '../binary/extents.js';
import { unitKey, type Entry } from '../intercept/ledger.js';
import { isFile } from '../system/files.js';
import type { BuiltTree } from './artifacts.js';

/**
 * Returns a function that gives a binary's `unitKey`s. All members of a linked archive count, even those that the linker
 * did not need. The units of a shared library count only for the library itself.
 */
export function unitFinder({
  tree,
  ledger,
}: BuiltTree): (file: string, name: string, code: string) => string[] {
  const steps = ledger.succeeded();
  const byOutput = groupBy(steps, ({ output }) => output);
  const byDigest = groupBy(steps, ({ outputDigest }) => outputDigest);
  const byBaseName = groupBy(steps, ({ output }) => path.basename(output));
  const byWhole = groupBy(steps, ({ partOf }) => partOf);
  let linksByCode: Map<string, Entry[]> | undefined;

  const writers = new Map<string, Entry[]>();
  const writersOf = (file: string): Entry[] =>
    remember(writers, file, () => {
      const own =
        byOutput.get(tree.name(file)) ?? (isFile(file) ? byDigest.get(quickDigest(wholeFile(file))) : []);
      if (own) return own.slice(-1);
      const thin = thinMembers(file);
      if (thin.length > 0) return thin.flatMap((member) => byOutput.get(tree.name(member))?.slice(-1) ?? []);
      // The members of a stripped archive are known only by name.
      return (binaryKind(file) === 'archive' ? objectsIn(file) : []).flatMap(
        (member) => byDigest.get(quickDigest(member)) ?? byBaseName.get(path.basename(member.name)) ?? [],
      );
    });

  /** For a program that was stripped, installed or packed. The file that its link wrote may be gone by now. */
  function linkOf(name: string, code: string): Entry[] {
    const idOf = ({ output }: Entry) => (isFile(tree.path(output)) ? codeId(tree.path(output)) : 'gone');
    linksByCode ??= groupBy(ledger.links(), idOf);
    const gone = linksByCode
      .get('gone')
      ?.filter(({ output }) => path.basename(output) === path.basename(name));
    return (linksByCode.get(code) ?? gone ?? []).slice(-1);
  }

  return (file, name, code) => {
    const known = writersOf(file);
    const reached = new Set(known.length === 0 && isLinked(file) ? linkOf(name, code) : known);
    for (const { inputs, given, output } of reached) {
      // Cargo gives a library crate only the metadata of its dependencies, but their code reaches the final link.
      const crates = given.flatMap((word) => /^[^=]+=(.*)\.rmeta$/.exec(word)?.[1]?.concat('.rlib') ?? []);
      const written = [...inputs, ...crates].flatMap((input) => writersOf(tree.path(input)));
      for (const step of [...written, ...(byWhole.get(output) ?? [])])
        if (step.link !== 'shared' && step.link !== 'program') reached.add(step);
    }
    return [...reached].flatMap((step) => (step.sources.length > 0 ? unitKey(step) : [])).sort();
  };
}
