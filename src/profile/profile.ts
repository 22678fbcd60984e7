// The counts of a training, in a form that depends on neither the compiler version nor the checkout's path.
import * as z from 'zod';
import { sum } from '../base/collections.js';
import { countsIn, type ProfileFormat, type Trained, type TrainedFunction } from '../formats/format.js';
import { APPLIED_FORMATS } from '../formats/formats.js';
import type { Recipe } from '../ingredients/recipe.js';

export const trainedWorkloadSchema = z.object({
  name: z.string(),
  counts: z.number(),
  weight: z.number().positive().optional(),
  /** For each origin of counts from another machine, its total when it was read. */
  origins: z.record(z.string(), z.number()).optional(),
  /** The programs and libraries whose counts came from another machine. */
  ranElsewhere: z.array(z.string()).optional(),
});

/** `words` is a digest that does not depend on the order of the file's words. */
export const generatedSchema = z.record(z.string(), z.object({ text: z.string(), words: z.string() }));

export interface Profile extends Trained {
  /** The recipe of the instrumented build. The optimized build must use it too. */
  recipe: Recipe;
  /** The commit that was checked out during the training. */
  commit?: string;
  /** The sources and headers that the instrumented build generated, by path. */
  generated?: z.infer<typeof generatedSchema>;
  workloads: z.infer<typeof trainedWorkloadSchema>[];
}

export const totalCounts = (
  profile: Pick<Trained, 'counts'>,
  formats: readonly ProfileFormat[] = APPLIED_FORMATS,
): number => sum(formats, (format) => format.total(countsIn(profile, format)));

export const functionsOf = (profile: Trained): TrainedFunction[] =>
  APPLIED_FORMATS.flatMap((format) => format.functions(countsIn(profile, format)));

export const hasCounts = ({ counts }: Trained, { name }: ProfileFormat): boolean => name in counts;

/** Keeps only the counts of these formats. */
export const narrowedTo = (profile: Profile, formats: readonly ProfileFormat[]): Profile => ({
  ...profile,
  counts: Object.fromEntries(formats.map((format) => [format.name, countsIn(profile, format)])),
});
