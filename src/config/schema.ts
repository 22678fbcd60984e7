import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { redact } from '../base/redaction.js';
import { ALLOCATORS } from '../ingredients/ingredient.js';
import { ALLOWANCES } from '../ingredients/recipe.js';
import { instrumentSchema } from './instrument.js';
import { overrideSchema } from './override.js';
import { recipeSchema } from './recipe.js';

const command = z.string().regex(/\S/, 'must not be empty');
const globs = z.array(z.string().min(1));

const SECONDS_IN = { ms: 0.001, s: 1, m: 60, h: 3600 };
const DURATION = /^(\d+(?:\.\d+)?) ?(ms|s|m|h)?$/;
/** Timers hold 32-bit milliseconds. */
const LONGEST_SECONDS = 500 * 3600;

export const duration = z
  .union([z.number(), z.string().regex(DURATION, 'must be a time such as 90, "45s", "10m" or "1h"')])
  .transform((value) => {
    const [, amount = value, unit = 's'] = DURATION.exec(String(value)) ?? [];
    return Number(amount) * SECONDS_IN[unit as keyof typeof SECONDS_IN];
  })
  .pipe(z.number().positive().max(LONGEST_SECONDS, 'must be at most 500 hours'));

/** What is wrong with a metric's pattern, if anything. */
function patternProblem(pattern: string): string | undefined {
  try {
    new RegExp(pattern);
  } catch (cause) {
    return `must be a regular expression: ${(cause as Error).message.split(': ').at(-1) ?? ''}`;
  }
  // With an empty alternative it matches anything, which shows how many groups it has.
  const match = new RegExp(`${pattern}|`).exec('');
  const numbers = (match?.length ?? 1) - (match?.groups && 'name' in match.groups ? 2 : 1);
  return numbers === 1
    ? undefined
    : 'must have one pair of brackets, around the number. Write others as (?:...)';
}

const metricSchema = z.strictObject({
  pattern: z
    .string()
    .superRefine((pattern, context) => {
      const problem = patternProblem(pattern);
      if (problem !== undefined) context.addIssue(problem);
    })
    .describe(
      'A regular expression with brackets around the number, and perhaps (?<name>...) around its name.',
    ),
  better: z.enum(['higher', 'lower']).describe('Which way the number goes in a faster build.'),
});

const workloadKeys = {
  name: z.string().min(1).optional().describe('What messages call this workload.'),
  setup: command.optional().describe('Runs before the workload, and is neither timed nor trained on.'),
  run: command.describe('The shell line that does the work.'),
  serve: command.optional().describe('A server, started first and stopped last.'),
  ready: command.optional().describe('Polled until it succeeds, before `run` starts.'),
  cwd: z.string().optional().describe('The folder to run in, relative to the root.'),
  env: z.record(z.string(), z.string()).optional().describe('Extra environment variables.'),
  timeout: duration.optional().describe('How long `ready` and `run` may each take.'),
  status: z
    .union([z.int(), z.array(z.int()).min(1)])
    .transform((allowed) => [allowed].flat())
    .default([0])
    .describe('The exit statuses that count as success.'),
  outputs: globs
    .default([])
    .describe('Files to compare, beside those that it writes. `!glob` leaves files out.'),
  verify: z.enum(['output', 'status']).default('output').describe('"status" compares the exit status alone.'),
  weight: z
    .number()
    .min(1e-3)
    .max(1e3)
    .optional()
    .describe('Its share of the profile, however long it runs.'),
  metric: metricSchema.optional().describe('A score that `run` prints, measured in place of its time.'),
  concurrent: z.boolean().default(false).describe('Two copies may run at once, which measures more exactly.'),
};

export const workloadSchema = z
  .strictObject(workloadKeys)
  .refine((workload) => workload.serve ?? !workload.ready, {
    path: ['ready'],
    error: 'needs a `serve` command to wait for',
  });

const benchSchema = workloadSchema.safeExtend({
  held_out: z
    .boolean()
    .optional()
    .describe('`tune` does not choose by it, and takes its final figure from it.'),
});

const measureSchema = z.strictObject({
  time: duration.default(60).describe('How long to measure each workload at most.'),
  precision: z
    .number()
    .positive()
    .max(1)
    .default(0.01)
    .describe('Stop once the interval is this narrow on each side.'),
});

const tuneSchema = z.strictObject({
  budget: duration
    .optional()
    .describe('How long to search. By default, 100 times as long as one plain build.'),
  change_compiler: z
    .boolean()
    .default(true)
    .describe('Whether to try the other installed versions of GCC and Clang.'),
  allow: z
    .array(z.enum(ALLOWANCES))
    .default([])
    .describe('Ingredients that change more than speed, and that the winner may have.'),
});

export const configSchema = z.strictObject({
  build: command.optional().describe('The shell line that makes a release build from a clean tree.'),
  test: command.optional().describe('Must pass on the build that is delivered.'),
  package: command.optional().describe('Runs once, in the build that is delivered, with $PGOKIT_OUT set.'),
  artifacts: globs
    .optional()
    .describe('What to deliver. By default, the packages, programs and shared libraries.'),
  root: z.string().default('.').describe('The folder that is copied, and that commands run from.'),
  exclude: globs.default([]).describe('Left out of the private copy.'),
  include: globs.default([]).describe('Copied as they are, even if they look like build output.'),
  clean: command.optional().describe('Runs in each fresh copy, before the build.'),
  train_on_build: z
    .boolean()
    .default(false)
    .describe('Count what instrumented programs do during the build.'),
  train: z.array(workloadSchema).default([]).describe('Workloads that the profile is made from.'),
  bench: z.array(benchSchema).default([]).describe('Workloads that are measured, and never trained on.'),
  override: z.array(overrideSchema).default([]).describe('Flags for single files, in every build.'),
  cure_budget: duration
    .or(z.literal(0))
    .optional()
    .describe('How long to search for the cure of a build that breaks. 0 fails at once.'),
  instrument: instrumentSchema.prefault({}),
  measure: measureSchema.prefault({}),
  tune: tuneSchema.prefault({}),
  allocators: z
    .partialRecord(z.enum(ALLOCATORS), z.string().min(1))
    .default({})
    .describe("Each allocator's source folder, static archive or object, relative to the root."),
  recipe: recipeSchema.optional().describe('What `pgokit tune --write` found to be fastest.'),
});

/** For editors, and for finding the nearest right spelling of a key. */
export const configJsonSchema = (): object => z.toJSONSchema(configSchema, { io: 'input' });

export type Config = z.output<typeof configSchema>;
export type Metric = z.output<typeof metricSchema>;
export type Workload = z.output<typeof workloadSchema>;

/** For messages, results and profiles, so without secrets. */
export const workloadName = (workload: Workload): string => redact(workload.name ?? workload.run.trim());

const workOf = ({ run, setup, serve, cwd, env }: Workload) => ({ run, setup, serve, cwd, env });

export const doTheSame = (a: Workload, b: Workload): boolean => isDeepStrictEqual(workOf(a), workOf(b));
