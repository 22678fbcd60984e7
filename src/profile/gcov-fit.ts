// Fits a unit's counts to a compile whose functions may have moved, within the file or to another checkout.
import type { NotedFunction } from '../intercept/ledger.js';
import { auxiliaryName } from '../toolchains/gcc/profile-flags.js';
import type { CountedFunction } from './gcov-files.js';
import { GCOV_KIND, type GcovCounters, type GcovUnit } from './profile.js';

/** The source and the output of a compile, as its command spells them. */
export interface Spelling {
  input: string;
  output: string;
}

const CRC_TABLE = Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  return crc;
});

/**
 * The number under which GCC records a call to a static function: `coverage_compute_profile_id` in gcc/coverage.cc.
 * It depends on paths, so in another checkout those calls would lose their targets without a word.
 */
export function staticCallId({ name, file, line }: NotedFunction, { input, output }: Spelling): number {
  let crc = line;
  for (const byte of Buffer.from([file, name, input, auxiliaryName(output), ''].join('\0'))) {
    crc = (crc << 8) ^ (CRC_TABLE[(crc >>> 24) ^ byte] ?? 0);
  }
  return crc & 0x7fffffff || 1;
}

export interface Fit {
  functions: CountedFunction[];
  /** Positions in the unit's functions. One that the compile no longer has is in neither list. */
  fitting: number[];
  mismatched: number[];
}

/** Functions are matched by name, and get their counts only if their control flow is the same. */
export function fitCounts(unit: GcovUnit, notes: readonly NotedFunction[], spelling: Spelling): Fit {
  const noted = new Map(notes.map((fn) => [fn.name, fn]));
  const callIds = new Map<string, string>();
  for (const { name, callId } of unit.functions) {
    const now = noted.get(name);
    if (now) callIds.set(String(callId), String(staticCallId(now, spelling)));
  }
  const renumber = (block: GcovCounters): GcovCounters =>
    block.kind === GCOV_KIND.indirectCalls && 'sites' in block
      ? {
          ...block,
          sites: block.sites.map((site) => ({
            ...site,
            seen: site.seen.map(([id, count]) => [callIds.get(id) ?? id, count]),
          })),
        }
      : block;

  const fit: Fit = { functions: [], fitting: [], mismatched: [] };
  unit.functions.forEach(({ name, cfgChecksum, counters }, index) => {
    const now = noted.get(name);
    if (now?.cfgChecksum === cfgChecksum) {
      fit.fitting.push(index);
      fit.functions.push({
        ident: now.ident,
        lineChecksum: now.lineChecksum,
        cfgChecksum,
        counters: counters.map(renumber),
      });
    } else if (now) fit.mismatched.push(index);
  });
  return fit;
}
