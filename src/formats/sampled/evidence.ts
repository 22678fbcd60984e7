// What a compiler's report says about a sampled profile: which lines of which functions took their samples.
import { remember, sum } from '../../base/collections.js';

/** For each function that the compiler found in the profile, the `positionKey`s that it applied. */
export type AppliedLines = Map<string, Set<string>>;

export const linesOfName = (applied: AppliedLines, name: string): Set<string> =>
  remember(applied, name, () => new Set<string>());

const [EXCUSED_LINES, LEAST_SHARE_OF_REST] = [3, 0.8];

/**
 * Whether a function's samples belong to its present code. In unchanged code a few lines take none, such as a lone jump.
 * In Lua's interpreter loop 98% of the samples apply, and once its lines have moved half of them still do, by chance.
 */
export function samplesFit(counts: ReadonlyMap<string, number>, applied: ReadonlySet<string>): boolean {
  // The prologue has the offset 0, and is not expected to apply.
  const taken = sum(applied, (position) => counts.get(position) ?? 0);
  const missed = [...counts]
    .flatMap(([position, count]) => (parseInt(position) > 0 && !applied.has(position) ? count : []))
    .sort((a, b) => b - a);
  const shareBeside = (others: number[]) => taken / (taken + sum(others, Number));
  return shareBeside(missed) >= 0.5 && shareBeside(missed.slice(EXCUSED_LINES)) >= LEAST_SHARE_OF_REST;
}
