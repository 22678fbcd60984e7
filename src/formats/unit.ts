// What a profile records about one compile, in order to explain a mismatch later.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { concealFlag } from '../base/redaction.js';
import { countsSchema } from './counts.js';

const source = z.object({ path: z.string(), language: z.string(), digest: z.string() });

export const unitSchema = z.object({
  sources: z.tuple([source], source),
  output: z.string(),
  repeat: z.int().positive().optional(),
  toolchain: z.string(),
  flags: z.array(z.string()),
  /** The `nameDigest` of each trained function in it, for formats whose counts do not name their compile. */
  names: countsSchema,
});

export type Unit = z.infer<typeof unitSchema>;

/** C++ units repeat thousands of long names, so ledgers and profiles keep a 48-bit hash of each. */
export const nameDigest = (name: string): number =>
  createHash('sha256').update(name).digest().readUIntLE(0, 6);

/** Either list may have flag values in plain text, as a job does, or as hashes. */
export function flagDifference(before: readonly string[], after: readonly string[]): string[] {
  const only = (list: readonly string[], others: readonly string[]) => {
    const known = new Set(others.map(concealFlag));
    const [unknown, patterns] = [
      list.filter((flag) => !known.has(concealFlag(flag))),
      others.filter(isBlanked),
    ];
    return unknown.filter(
      (flag) => !isBlanked(flag) && !patterns.some((each) => flag.startsWith(each.replace(BLANK, ''))),
    );
  };
  return [
    ...only(before, after).map((flag) => `no longer ${concealFlag(flag)}`),
    ...only(after, before).map((flag) => `now ${concealFlag(flag)}`),
  ];
}

/** Profiles from version 0.1 have `$NAME` where a flag held the value of that variable, which cannot be compared. */
const BLANK = /\$[A-Za-z_].*/;
const isBlanked = (flag: string) => BLANK.test(flag);

/**
 * Version 0.1 stored flag values in plain text. They must not be copied into a profile that is derived from an old one.
 */
export const withConcealedFlags = (unit: Unit): Unit => ({
  ...unit,
  flags: unit.flags.map((flag) => (isBlanked(flag) ? flag : concealFlag(flag))),
});
