// Keeps the hottest missed optimizations of a build, in bounded memory.
import * as z from 'zod';

export const missSchema = z.object({
  kind: z.enum(['not-inlined', 'not-vectorized']),
  /** How often the training executed the call or the loop body. */
  hotness: z.number(),
  file: z.string(),
  line: z.number(),
  column: z.number(),
  function: z.string(),
  callee: z.string().optional(),
  reason: z.string(),
  /** The text of that line. */
  source: z.string().optional(),
  /** The `file` of the compile that reported it. */
  unit: z.string(),
});

export type Miss = z.infer<typeof missSchema>;

/** With symbols and paths as the compiler gave them. */
export interface RawMiss extends Omit<Miss, 'source'> {
  cwd: string;
}

export type Origin = Pick<RawMiss, 'unit' | 'cwd'>;

const KEPT = 10_000;

/** The misses of one kind. A key identifies one call or loop in one function. */
class Ranking {
  private entries = new Map<string, { hotness: number; describe: () => RawMiss }>();
  private floor = 0;

  /** Lets a parser skip a remark that would not be kept. */
  wants(hotness: number): boolean {
    return hotness > this.floor;
  }

  /** A later remark on the same key replaces an earlier one. `describe` is lazy, because most misses are dropped. */
  add(key: string, hotness: number, describe: () => RawMiss): void {
    if (!this.wants(hotness)) return;
    this.entries.set(key, { hotness, describe });
    if (this.entries.size < 2 * KEPT) return;
    const hottest = [...this.entries].sort(([, a], [, b]) => b.hotness - a.hotness).slice(0, KEPT);
    this.floor = hottest.at(-1)?.[1].hotness ?? 0;
    this.entries = new Map(hottest);
  }

  /** Removes a miss that a later pass, or the link, has optimized after all. */
  withdraw(key: string): void {
    this.entries.delete(key);
  }

  described(): RawMiss[] {
    return [...this.entries.values()].map(({ describe }) => describe());
  }
}

export class Misses {
  readonly calls = new Ranking();
  readonly loops = new Ranking();

  /** Hottest first. */
  all(): RawMiss[] {
    return [...this.calls.described(), ...this.loops.described()].sort((a, b) => b.hotness - a.hotness);
  }
}
