// Cargo compiles one crate several times, with different seeds, if its benches or tests need other settings than the
// release: `[profile.bench]`, `panic = "abort"`, or a dev-dependency's feature. The training may have run any of these
// copies, and the delivered one has to get their counts.
import path from 'node:path';
import { groupBy, sum } from '../../base/collections.js';
import type { Environment } from '../../system/host.js';
import { seedIn } from '../../toolchains/families.js';
import { totalOf } from '../counts.js';
import { countsIn, type Trained } from '../format.js';
import { isDebugCrate, nameDigest, type Unit } from '../unit.js';
import { llvmCounts } from './counts.js';
import { pairRenamed } from './renamed.js';

/** Copies of one kind get the same symbols from the same seed, and mostly the same control flow. */
export const kindOf = (flags: readonly string[]): string =>
  [
    isDebugCrate(flags),
    ...flags.filter((flag) => /^--(test$|crate-name|crate-type|target)/.test(flag)),
  ].join();

/**
 * The trained crates that ran, hottest first. Each is followed by those that it uses, even if they have no counts,
 * because their seeds are part of its symbols.
 */
export function cratesThatRan(profile: Trained): Unit[] {
  const crates = profile.units.filter(({ flags }) => seedIn(flags));
  if (crates.length === 0) return [];
  const byName = groupBy(countsIn(profile, llvmCounts).functions, ({ name }) => nameDigest(name));
  const byFile = groupBy(crates, ({ output }) => path.basename(output));
  const ran = new Set<Unit>();
  function add(unit: Unit): void {
    if (ran.has(unit)) return;
    ran.add(unit);
    unit.crates?.flatMap((file) => byFile.get(file) ?? []).forEach(add);
  }
  const totalIn = ({ names }: Unit) =>
    sum(
      names.flatMap((name) => byName.get(name) ?? []),
      ({ counts }) => totalOf(counts),
    );
  const hottestFirst = crates
    .map((unit) => ({ unit, total: totalIn(unit) }))
    .sort((a, b) => b.total - a.total);
  for (const { unit, total } of hottestFirst) if (total > 0) add(unit);
  return [...ran];
}

/** Two units with the same key are copies whose functions may have the same control flow. */
export const copyKey = ({ sources, flags }: Unit): string =>
  `${sources[0].path} ${String(isDebugCrate(flags))}`;

/** Where several copies of a crate ran, maps the others' function names to those of the hottest, so that their counts add up. */
export async function namesInHottestCopies(profile: Trained, env: Environment): Promise<Map<string, string>> {
  const pairs = new Map<string, string>();
  let byDigest: Map<number, string> | undefined;
  const namesOf = ({ names }: Unit) => {
    byDigest ??= new Map(countsIn(profile, llvmCounts).functions.map(({ name }) => [nameDigest(name), name]));
    return names.flatMap((digest) => byDigest?.get(digest) ?? []);
  };
  for (const copies of groupBy(cratesThatRan(profile), copyKey).values()) {
    const isTest = ({ flags }: Unit) => flags.some((flag) => flag === '--test');
    for (const copy of copies) {
      // A copy of another kind, as for another target, keeps its own seed and so its own names.
      const hottest = copies.find((each) =>
        isTest(copy) ? !isTest(each) : kindOf(each.flags) === kindOf(copy.flags),
      );
      if (hottest && copy !== hottest)
        for (const [was, now] of await pairRenamed(namesOf(copy), namesOf(hottest), env)) pairs.set(was, now);
    }
  }
  return pairs;
}
