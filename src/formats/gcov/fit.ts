// Renumbers a unit's functions for a compile in which GCC gives them other ids, as it does in another checkout.
import type { Tree } from '../../workspace/tree.js';
import { GCOV_KIND, type GcovCounters, type GcovFunction, type NamedFunction } from './counts.js';
import type { ProfileDump } from './dump.js';
import type { CountedFunction } from './files.js';

const CRC_TABLE = Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  return crc;
});

/** Mirrors `coverage_compute_profile_id` in gcc/coverage.cc. A static function's id also depends on two paths. */
function identOf(...words: string[]): number {
  let crc = 0;
  for (const byte of Buffer.from([...words, ''].join('\0')))
    crc = (crc << 8) ^ (CRC_TABLE[(crc >>> 24) ^ byte] ?? 0);
  return crc & 0x7fffffff || 1;
}

/** The ids that GCC will give functions in a compile with this auxiliary name. A wrong guess only costs a second compile. */
export const predictIdents = (functions: readonly NamedFunction[], auxiliary: string, tree: Tree) =>
  functions.map(({ name, file, ident }) => ({
    name,
    ident: ident === identOf(name) ? ident : identOf(tree.local(file), name, auxiliary),
  }));

/** Finds the file that defines each static function, such as a header, by trying which one gives its id. */
export function withOwnFiles(
  { functions, files }: ProfileDump,
  source: string,
  auxiliary: string,
): NamedFunction[] {
  const candidates = [source, ...files];
  return functions.map(({ name, ident }) => {
    const isOwn = (file: string) => identOf(file, name, auxiliary) === ident;
    return { name, ident, file: (ident === identOf(name) ? undefined : candidates.find(isOwn)) ?? source };
  });
}

/** Gives functions the ids that `numbered` has for their names, and drops the others. */
export function renumber(
  functions: readonly GcovFunction[],
  numbered: readonly Pick<NamedFunction, 'name' | 'ident'>[],
): CountedFunction[] {
  const numbers = new Map(numbered.map(({ name, ident }) => [name, ident]));
  const targets = new Map(functions.map(({ name, ident }) => [ident, numbers.get(name) ?? ident]));
  // GCC rejects a file as corrupt if two of its functions have the same id.
  const taken = new Set<number>();
  return functions.flatMap(({ name, lineChecksum, cfgChecksum, counters }) => {
    const ident = numbers.get(name);
    if (ident === undefined || taken.has(ident)) return [];
    taken.add(ident);
    return { ident, lineChecksum, cfgChecksum, counters: withCallTargets(counters, targets) };
  });
}

/** Indirect calls name their targets by id, so they have to follow a renumbering. */
export const withCallTargets = (
  counters: readonly GcovCounters[],
  ids: ReadonlyMap<number, number>,
): GcovCounters[] =>
  counters.map((block) => {
    if (block.kind !== GCOV_KIND.indirectCalls || !('sites' in block)) return block;
    const idOf = (target: string) => String(ids.get(Number(target)) ?? target);
    const sites = block.sites.map((site) => ({
      ...site,
      seen: site.seen.map(([target, count]): [string, number] => [idOf(target), count]),
    }));
    return { ...block, sites };
  });
