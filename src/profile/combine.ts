// Adds profiles together.
import { sum, unique } from '../base/collections.js';
import { HIDDEN } from '../base/redaction.js';
import { claimName } from '../base/wording.js';
import { mergeBy, piecesOf, type Scaled } from '../formats/counts.js';
import { countsIn, type ProfileFormat, type Trained } from '../formats/format.js';
import { COMPILER_FORMATS } from '../formats/formats.js';
import { unitKey } from '../intercept/ledger.js';
import { totalCounts, type Profile } from './profile.js';

/**
 * Without weights, the counts are summed. If any workload has a weight, each profile's share of the total is its weight
 * (default 1). Only `formats` are kept, because a refinement's counts fit only the code that was built from its own
 * first profile.
 */
export function combineProfiles(
  profiles: readonly [Profile, ...Profile[]],
  formats: readonly ProfileFormat[] = COMPILER_FORMATS,
): Profile {
  const parts = scaled(profiles, formats);
  const counts = piecesOf(parts, (each) => [each.counts]);
  // Different commands can look alike once their values are hidden.
  const taken = new Set<string>();
  return {
    ...profiles[0],
    workloads: profiles
      .flatMap(({ workloads }) => workloads)
      .map((each) => (each.name.includes(HIDDEN) ? { ...each, name: claimName(each.name, taken) } : each)),
    units: mergeBy(
      piecesOf(parts, ({ units }) => units),
      unitKey,
      (first, all) => ({
        ...first,
        names: unique(all.flatMap(({ item }) => item.names)).sort((a, b) => a - b),
      }),
    ),
    counts: mergeCounts(counts, formats),
  };
}

/** Scales the counts of each part, and adds them up format by format. */
export function mergeCounts(
  parts: readonly Scaled<Trained['counts']>[],
  formats: readonly ProfileFormat[],
): Trained['counts'] {
  const merged = (format: ProfileFormat) =>
    format.merge(piecesOf(parts, (counts) => [countsIn({ counts }, format)]));
  return Object.fromEntries(formats.map((format) => [format.name, merged(format)]));
}

/** Counts are only scaled up, so that a rare branch is never rounded to zero. */
function scaled(profiles: readonly Profile[], formats: readonly ProfileFormat[]): Scaled<Profile>[] {
  const isWeighted = profiles.some(({ workloads }) => workloads.some(({ weight }) => weight !== undefined));
  const parts = profiles.map((item) => ({
    item,
    worth: isWeighted ? sum(item.workloads, ({ weight = 1 }) => weight) / totalCounts(item, formats) : 1,
  }));
  const isUsable = (worth: number) => worth > 0 && worth < Infinity;
  const least = Math.min(...parts.map(({ worth }) => worth).filter(isUsable));
  return parts.map(({ item, worth }) => ({ item, factor: isUsable(worth) ? worth / least : 1 }));
}
