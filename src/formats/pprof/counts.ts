// The part of a CPU profile that Go's compiler uses: the time spent in each call site of each function.
import * as z from 'zod';
import { sum } from '../../base/collections.js';
import { mergeBy, oneLine, piecesOf, scaledSum, type Scaled } from '../counts.js';

/**
 * The call's line offset from the start of the function, the callee, and nanoseconds. Unlike sample counts, nanoseconds
 * have about the same magnitude as the counts of a program's C code.
 */
const callSchema = z.tuple([z.number().int(), oneLine, z.number().nonnegative()]);

const functionSchema = z.object({
  name: oneLine,
  /** Only the last folder and the file name, so that the checkout's path is not stored. */
  file: z.string(),
  calls: z.array(callSchema),
  /** Set if pgokit saw the build. `package` distinguishes main packages, and `digest` is a hash of that package. */
  origin: z
    .object({ package: z.string(), digest: z.string(), unit: z.string(), source: z.string() })
    .optional(),
  /** Test code, which is in no delivered program. The key is part of the saved format. */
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

/** The functions that count towards `match`. */
export const programFunctions = ({ functions }: PprofCounts): GoFunction[] =>
  functions.filter(({ isHarness }) => !isHarness);

/** A weight scales the times, but not the number of samples. */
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
