// Fits a unit's counts to a compile whose functions GCC may number differently, as it does in another checkout.
import { auxiliaryName } from '../../toolchains/gcc/auxiliary-name.js';
import { GCOV_KIND, type GcovCounters, type GcovUnit, type NotedFunction } from './counts.js';
import type { CountedFunction } from './files.js';

const CRC_TABLE = Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  return crc;
});

function identOf(...words: string[]): number {
  let crc = 0;
  for (const byte of Buffer.from([...words, ''].join('\0')))
    crc = (crc << 8) ^ (CRC_TABLE[(crc >>> 24) ^ byte] ?? 0);
  return crc & 0x7fffffff || 1;
}

/**
 * The number that GCC will give a function when it compiles to `output`: `coverage_compute_profile_id` in
 * gcc/coverage.cc. A static function's depends on paths. A wrong guess only costs a second compile.
 */
export function predictIdent(
  { name, file, ident }: Pick<NotedFunction, 'name' | 'file' | 'ident'>,
  output: string,
): number {
  return ident === identOf(name) ? ident : identOf(file, name, auxiliaryName(output));
}

export interface Fit {
  functions: CountedFunction[];
  /** Positions in the unit's functions. One that the compile no longer has is in neither list. */
  fitting: number[];
  mismatched: number[];
}

/** Functions are matched by name, and get their counts only if their control flow is the same. */
export function fitCounts(unit: GcovUnit, notes: readonly NotedFunction[]): Fit {
  const noted = new Map(notes.map((fn) => [fn.name, fn]));
  // Indirect calls know their targets by the same numbers.
  const idents = new Map(
    unit.functions.map(({ name, ident }) => [String(ident), String(noted.get(name)?.ident ?? ident)]),
  );
  const renumber = (block: GcovCounters): GcovCounters => {
    if (block.kind !== GCOV_KIND.indirectCalls || !('sites' in block)) return block;
    return {
      ...block,
      sites: block.sites.map((site) => ({
        ...site,
        seen: site.seen.map(([id, count]) => [idents.get(id) ?? id, count]),
      })),
    };
  };

  const fit: Fit = { functions: [], fitting: [], mismatched: [] };
  const taken = new Set<number>();
  unit.functions.forEach(({ name, lineChecksum, cfgChecksum, counters }, index) => {
    const now = noted.get(name);
    if (!now) return;
    // GCC calls a file corrupt if two of its functions happen to have one number.
    if (now.cfgChecksum !== cfgChecksum || taken.has(now.ident)) fit.mismatched.push(index);
    else {
      taken.add(now.ident);
      fit.fitting.push(index);
      fit.functions.push({ ident: now.ident, lineChecksum, cfgChecksum, counters: counters.map(renumber) });
    }
  });
  return fit;
}
