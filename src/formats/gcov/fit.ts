// Fits a unit's counts to a compile whose functions GCC may number differently, as it does in another checkout.
import { GCOV_KIND, type GcovCounters, type GcovFunction, type NamedFunction } from './counts.js';
import type { DumpedFunction } from './dump.js';
import type { CountedFunction } from './files.js';

const CRC_TABLE = Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  return crc;
});

/** `coverage_compute_profile_id` in gcc/coverage.cc. A static function's number also depends on two paths. */
function identOf(...words: string[]): number {
  let crc = 0;
  for (const byte of Buffer.from([...words, ''].join('\0')))
    crc = (crc << 8) ^ (CRC_TABLE[(crc >>> 24) ^ byte] ?? 0);
  return crc & 0x7fffffff || 1;
}

/** The number that GCC will give a function in a compile with that auxiliary name. A wrong guess only costs a second compile. */
export const predictIdent = ({ name, file, ident }: NamedFunction, auxiliary: string): number =>
  ident === identOf(name) ? ident : identOf(file, name, auxiliary);

/** A body also holds inlined statements of other files. For a static function, its number tells which is its own. */
export function withOwnFiles(
  functions: readonly DumpedFunction[],
  source: string,
  auxiliary: string,
): NamedFunction[] {
  const all = [...new Set([source, ...functions.flatMap(({ files }) => files)])];
  return functions.map(({ name, ident, files }) => {
    const isOwn = (file: string) => identOf(file, name, auxiliary) === ident;
    const proven = ident === identOf(name) ? undefined : (files.find(isOwn) ?? all.find(isOwn));
    return { name, ident, file: proven ?? (files.includes(source) ? source : (files[0] ?? source)) };
  });
}

/** Gives functions the numbers that `numbered` has for their names, and leaves out the others. */
export function renumber(
  functions: readonly GcovFunction[],
  numbered: readonly Pick<NamedFunction, 'name' | 'ident'>[],
): CountedFunction[] {
  const numbers = new Map(numbered.map(({ name, ident }) => [name, ident]));
  // Indirect calls know their targets by the same numbers.
  const targets = new Map(
    functions.map(({ name, ident }) => [String(ident), String(numbers.get(name) ?? ident)]),
  );
  const withTargets = (block: GcovCounters): GcovCounters => {
    if (block.kind !== GCOV_KIND.indirectCalls || !('sites' in block)) return block;
    return {
      ...block,
      sites: block.sites.map((site) => ({
        ...site,
        seen: site.seen.map(([id, count]) => [targets.get(id) ?? id, count]),
      })),
    };
  };
  // GCC calls a file corrupt if two of its functions happen to have one number.
  const taken = new Set<number>();
  return functions.flatMap(({ name, lineChecksum, cfgChecksum, counters }) => {
    const ident = numbers.get(name);
    if (ident === undefined || taken.has(ident)) return [];
    taken.add(ident);
    return { ident, lineChecksum, cfgChecksum, counters: counters.map(withTargets) };
  });
}
