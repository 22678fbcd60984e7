import { z } from 'zod';

export const instrumentSchema = z.strictObject({
  value_profiling: z
    .boolean()
    .default(true)
    .describe('Record the targets of indirect calls and sizes of copies.'),
  atomic: z
    .boolean()
    .optional()
    .describe('Update counters atomically. By default, where threads may be used.'),
});
