// What Go's compiler takes from a CPU profile: how much time was spent in each call of each function.
import { z } from 'zod';
import { sum } from '../../base/collections.js';
import { mergeBy, oneLine, piecesOf, scaledSum, type Scaled } from '../counts.js';

/**
 * The line of the call as an offset from the function's first, the callee, and nanoseconds. Those, unlike a number
 * of samples, are of about the size of the counts of a program's C half.
 */
const callSchema = z.tuple([z.number().int(), oneLine, z.number().nonnegative()]);

const functionSchema = z.object({
  name: oneLine,
  /** With the last of its folders only, so that no checkout's path is kept. */
  file: z.string(),
  calls: z.array(callSchema),
  /** Known where pgokit saw the build. `package` tells one `main` from another, and `digest` is of that package. */
  origin: z
    .object({ package: z.string(), digest: z.string(), unit: z.string(), source: z.string() })
    .optional(),
  /** Code of a test, which no program holds. */
  isHarness: z.literal(true).optional(),
});

export const pprofSchema = z.object({
  functions: z.array(functionSchema),
  /** Absent if no Go program ran. */
  samples: z.number().nonnegative().optional(),
});

export type GoCall = z.infer<typeof callSchema>;
export type GoFunction = z.infer<typeof functionSchema>;
export type PprofCounts = z.infer<typeof pprofSchema>;

export const weightOf = (calls: readonly GoCall[]): number => sum(calls, ([, , weight]) => weight);

/** Those that `match` is about. */
export const programFunctions = ({ functions }: PprofCounts): GoFunction[] =>
  functions.filter(({ isHarness }) => !isHarness);

/** A weight changes what a sample is worth, but not how many were taken. */
export function mergePprof(parts: readonly Scaled<PprofCounts>[]): PprofCounts {
  const functions = mergeBy(
    piecesOf(parts, (each) => each.functions),
    ({ name, origin }) => [name, origin?.package, origin?.digest].join('\n'),
    (first, all) => ({
      ...first,
      calls: mergeBy(
        piecesOf(all, ({ calls }) => calls),
        ([offset, callee]) => `${offset} ${callee}`,
        ([offset, callee], alike): GoCall => [offset, callee, scaledSum(alike, ([, , weight]) => weight)],
      ),
    }),
  );
  const taken = parts.flatMap(({ item: { samples }, factor }) =>
    samples === undefined ? [] : samples * Math.sign(factor),
  );
  return { functions, ...(taken.length > 0 && { samples: sum(taken, (count) => count) }) };
}
