// Keeps the hottest missed optimizations of a build, in bounded memory.
import type { Miss } from './findings.js';

/** With symbols and paths as the compiler gave them. */
export interface RawMiss extends Omit<Miss, 'source'> {
  cwd: string;
}

export type Origin = Pick<RawMiss, 'unit' | 'cwd'>;

const KEPT = 10_000;

/** A key names one call or loop in one function. A later pass, or the link, may still optimize what one missed. */
export class Misses {
  private readonly kinds = { 'not-inlined': new Ranking(), 'not-vectorized': new Ranking() };

  /** Lets a reader skip the details of a remark that would not be kept. */
  wants(kind: Miss['kind'], hotness: number): boolean {
    return hotness > this.kinds[kind].floor;
  }

  /** The last word on a place stands. */
  add(key: string, miss: RawMiss): void {
    if (this.wants(miss.kind, miss.hotness)) this.kinds[miss.kind].add(key, miss);
  }

  withdraw(kind: Miss['kind'], key: string): void {
    this.kinds[kind].entries.delete(key);
  }

  /** Hottest first. */
  all(): RawMiss[] {
    return Object.values(this.kinds)
      .flatMap(({ entries }) => [...entries.values()])
      .sort((a, b) => b.hotness - a.hotness);
  }
}

class Ranking {
  entries = new Map<string, RawMiss>();
  floor = 0;

  add(key: string, miss: RawMiss): void {
    this.entries.set(key, miss);
    if (this.entries.size < 2 * KEPT) return;
    const hottest = [...this.entries].sort(([, a], [, b]) => b.hotness - a.hotness).slice(0, KEPT);
    this.floor = hottest.at(-1)?.[1].hotness ?? 0;
    this.entries = new Map(hottest);
  }
}
