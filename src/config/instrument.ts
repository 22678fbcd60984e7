import * as z from 'zod';

const BYTES_IN = { b: 1, kb: 1e3, mb: 1e6, gb: 1e9, kib: 2 ** 10, mib: 2 ** 20, gib: 2 ** 30 };
const SIZE = /^(\d+(?:\.\d+)?) ?([bB]|[kKmMgG]i?[bB])?$/;

const size = z
  .union([z.number(), z.string().regex(SIZE, 'must be a size such as "800kB", "1.5GB" or "2GiB"')])
  .transform((value) => {
    const [, amount = value, unit = 'b'] = SIZE.exec(String(value)) ?? [];
    return Math.floor(Number(amount) * BYTES_IN[unit.toLowerCase() as keyof typeof BYTES_IN]);
  })
  .pipe(z.number().positive());

const sources = z.array(
  z
    .string()
    .min(1)
    .regex(/^[^/!]/, 'must be a glob relative to the root, with no leading / or !'),
);

export const instrumentSchema = z.strictObject({
  kind: z
    .enum(['ir', 'front-end'])
    .optional()
    .describe(
      'Whether Clang instruments the IR or in the front end. Default: "ir", unless that exceeds `max_size`.',
    ),
  value_profiling: z
    .boolean()
    .optional()
    .describe(
      'Record the targets of indirect calls and the sizes passed to memcpy. Default: true, unless that exceeds `max_size`.',
    ),
  atomic: z
    .boolean()
    .optional()
    .describe('Update counters atomically. Default: true if the program may use threads.'),
  include: sources.optional().describe('Globs of the sources to profile. Default: all.'),
  exclude: sources.optional().describe('Globs of sources not to profile.'),
  max_size: size.optional().describe('The size limit for each instrumented artifact and its PDB.'),
});

export type InstrumentConfig = z.output<typeof instrumentSchema>;
