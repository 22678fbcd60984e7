// LLVM's counts, in a form that depends on neither the LLVM version nor the checkout's path.
import * as z from 'zod';
import { countsSchema, oneLine, valueSiteSchema } from '../counts.js';

export const llvmFunctionSchema = z.object({
  name: oneLine,
  hash: z.string().regex(/^\d+$/),
  counts: countsSchema,
  /** Keyed by LLVM's number for the value kind. */
  sites: z.record(z.string().regex(/^\d$/), z.array(valueSiteSchema)).optional(),
});

export const llvmSchema = z.object({
  header: z.array(z.string().regex(/^:\w+$/)),
  functions: z.array(llvmFunctionSchema),
  /** Temporal profiles: the order in which each run first called its functions, with a comma after each name. */
  traces: z.array(z.object({ weight: z.number().nonnegative(), names: oneLine })).optional(),
});

export type LlvmFunction = z.infer<typeof llvmFunctionSchema>;
export type LlvmCounts = z.infer<typeof llvmSchema>;
