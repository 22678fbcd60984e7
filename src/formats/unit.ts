// What a profile records about one compile, in order to explain a mismatch later.
import { createHash } from 'node:crypto';
import * as z from 'zod';
import { HIDDEN } from '../base/redaction.js';
import { shareFlag } from '../system/sharing.js';
import { seedIn } from '../toolchains/families.js';
import { countsSchema } from './counts.js';

const source = z.object({ path: z.string(), language: z.string(), digest: z.string() });

export const unitSchema = z.object({
  sources: z.tuple([source], source),
  output: z.string(),
  repeat: z.int().positive().optional(),
  toolchain: z.string(),
  /** Old profiles hold values, or digests of them, which must not pass into a new one. */
  flags: z.array(z.string().transform(shareFlag)),
  /** For a Rust crate, the output file names of the crates that it uses. Absent in old profiles. */
  crates: z.array(z.string()).optional(),
  /** Set if `run` delivered no binary with this source, as for a test's or a bench's own code. */
  isHelper: z.literal(true).optional(),
  /** The `nameDigest` of each trained function in it, for formats whose counts do not name their compile. */
  names: countsSchema,
});

export type Unit = z.infer<typeof unitSchema>;

/** C++ units repeat thousands of long names, so ledgers and profiles keep a 48-bit hash of each. */
export const nameDigest = (name: string): number =>
  createHash('sha256').update(name).digest().readUIntLE(0, 6);

/** The flags that were removed and added. A hidden value cannot be compared, so it counts as equal to any other. */
export function flagDifference(before: readonly string[], after: readonly string[]): string[] {
  const [old, now] = [before.map(shareFlag), after.map(shareFlag)];
  const covers = (hidden: string, flag: string) =>
    hidden.endsWith(HIDDEN) && flag.startsWith(hidden.slice(0, -HIDDEN.length));
  const missingFrom = (others: readonly string[]) => (flag: string) =>
    !others.includes(flag) && !others.some((other) => covers(other, flag) || covers(flag, other));
  return [
    ...old.filter(missingFrom(now)).map((flag) => `no longer ${flag}`),
    ...now.filter(missingFrom(old)).map((flag) => `now ${flag}`),
  ];
}

export const isDebugCrate = (flags: readonly string[]): boolean =>
  seedIn(flags) !== undefined && !flags.some((flag) => /^-O$|^-C ?opt.level=[^0]/.test(flag));
