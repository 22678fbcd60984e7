// LLVM's counts, in a form that depends on neither the LLVM version nor the checkout's path.
import { z } from 'zod';
import { countsSchema, oneLine, valueSiteSchema } from '../counts.js';

export const llvmFunctionSchema = z.object({
  name: oneLine,
  hash: z.string().regex(/^\d+$/),
  counts: countsSchema,
  /** By LLVM's number for the kind of value. */
  sites: z.record(z.string().regex(/^\d$/), z.array(valueSiteSchema)).optional(),
});

export const llvmSchema = z.object({
  header: z.array(z.string().regex(/^:\w+$/)),
  functions: z.array(llvmFunctionSchema),
  /** The order in which runs first called their functions, with a comma after each name. */
  traces: z.array(z.object({ weight: z.number().nonnegative(), names: oneLine })).optional(),
});

export type LlvmFunction = z.infer<typeof llvmFunctionSchema>;
export type LlvmCounts = z.infer<typeof llvmSchema>;
