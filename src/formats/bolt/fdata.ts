// BOLT's text profiles (.fdata). Each line has a branch's source and target, its mispredictions, and its count.
import { remember, sum } from '../../base/collections.js';
import type { Scaled } from '../counts.js';

const BRANCH = /^(.+) (\d+) (\d+)$/gm;

export const totalOfFdata = (text: string): number =>
  sum(text.matchAll(BRANCH), ([, , , count]) => Number(count));

export function mergeFdata(parts: Iterable<Scaled<string>>): string {
  const branches = new Map<string | undefined, { mispredicted: number; count: number }>();
  for (const { item, factor } of parts) {
    for (const [, ends, mispredicted, count] of item.matchAll(BRANCH)) {
      const branch = remember(branches, ends, () => ({ mispredicted: 0, count: 0 }));
      branch.mispredicted += Number(mispredicted) * factor;
      branch.count += Number(count) * factor;
    }
  }
  const whole = (count: number) => BigInt(Math.round(count));
  const lines = [...branches].map(
    ([ends, { mispredicted, count }]) => `${ends} ${whole(mispredicted)} ${whole(count)}\n`,
  );
  return lines.sort().join('');
}

/** BOLT ignores the numeric suffixes that LTO adds to a name, and names a local function `name/file.c/1`. */
const plainName = (name: string) => name.replace(/\/.*|\.(llvm|lto_priv|constprop)\..*/, '');

/** Sums the counts of functions that are not among `symbols`. PLT entries and anonymous code never have a symbol. */
export function countsWithoutSymbol(text: string, symbols: readonly string[]): number {
  const present = new Set(symbols.map(plainName));
  return sum(text.matchAll(BRANCH), ([, ends = '', , count]) => {
    const from = /^1 (?!__BOLT)([^@\s\\]+) /.exec(ends)?.[1];
    return from === undefined || present.has(plainName(from)) ? 0 : Number(count);
  });
}
