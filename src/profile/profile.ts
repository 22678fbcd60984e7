// The counts of a training, in a form that belongs to no compiler version and no checkout.
import { z } from 'zod';
import { sum } from '../base/collections.js';
import { countsIn, type ProfileFormat, type Trained, type TrainedFunction } from '../formats/format.js';
import { COMPILER_FORMATS } from '../formats/formats.js';
import type { Recipe } from '../toolchains/recipe.js';

export const trainedWorkloadSchema = z.object({
  name: z.string(),
  counts: z.number(),
  weight: z.number().positive().optional(),
  /** For each origin of counts from elsewhere, the total that it had by then. */
  origins: z.record(z.string(), z.number()).optional(),
  /** The programs and libraries whose counts came from elsewhere. */
  ranElsewhere: z.array(z.string()).optional(),
});

export interface Profile extends Trained {
  /** What the build was made with, and has to be made with again. */
  recipe: Recipe;
  workloads: z.infer<typeof trainedWorkloadSchema>[];
}

export const totalCounts = (profile: Trained, formats: readonly ProfileFormat[] = COMPILER_FORMATS): number =>
  sum(formats, (format) => format.total(countsIn(profile, format)));

export const functionsOf = (profile: Trained): TrainedFunction[] =>
  COMPILER_FORMATS.flatMap((format) => format.functions(countsIn(profile, format)));

export const hasCounts = ({ counts }: Trained, { name }: ProfileFormat): boolean => name in counts;

/** With the counts of these formats alone. */
export const narrowedTo = (profile: Profile, formats: readonly ProfileFormat[]): Profile => ({
  ...profile,
  counts: Object.fromEntries(formats.map((format) => [format.name, countsIn(profile, format)])),
});
