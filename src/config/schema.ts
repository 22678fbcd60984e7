import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { ALLOCATORS } from '../ingredients/ingredient.js';
import { ALLOWANCES } from '../ingredients/recipe.js';
import { shareCommand } from '../system/sharing.js';
import { shellLine } from '../system/shell-line.js';
import { instrumentSchema } from './instrument.js';
import { overrideSchema } from './override.js';
import { recipeSchema } from './recipe.js';

const command = z.string().regex(/\S/, 'must not be empty').transform(shellLine);
const globs = z.array(z.string().min(1));

const SECONDS_IN = { ms: 0.001, s: 1, m: 60, h: 3600 };
const DURATION = /^(\d+(?:\.\d+)?) ?(ms|s|m|h)?$/;
/** Node's timers are limited to 32-bit milliseconds. */
const LONGEST_SECONDS = 500 * 3600;

export const duration = z
  .union([z.number(), z.string().regex(DURATION, 'must be a time such as 90, "45s", "10m" or "1h"')])
  .transform((value) => {
    const [, amount = value, unit = 's'] = DURATION.exec(String(value)) ?? [];
    return Number(amount) * SECONDS_IN[unit as keyof typeof SECONDS_IN];
  })
  .pipe(z.number().positive().max(LONGEST_SECONDS, 'must be at most 500 hours'));

function syntaxProblem(pattern: string): string | undefined {
  try {
    new RegExp(pattern);
  } catch (cause) {
    return `must be a regular expression: ${(cause as Error).message.split(': ').at(-1) ?? ''}`;
  }
  return undefined;
}

function captureProblem(pattern: string): string | undefined {
  // An empty alternative makes the pattern match, and the match shows how many groups it has.
  const match = new RegExp(`${pattern}|`).exec('');
  const numbers = (match?.length ?? 1) - (match?.groups && 'name' in match.groups ? 2 : 1);
  return numbers === 1
    ? undefined
    : 'must have one pair of brackets, around the number. Write others as (?:...)';
}

const regularExpression = (otherProblem?: (pattern: string) => string | undefined) =>
  z
    .string()
    .min(1)
    .superRefine((pattern, context) => {
      const problem = syntaxProblem(pattern) ?? otherProblem?.(pattern);
      if (problem !== undefined) context.addIssue(problem);
    });

const metricSchema = z.strictObject({
  pattern: regularExpression(captureProblem).describe(
    'A regular expression with a capture group for the number, and optionally (?<name>...) for its name.',
  ),
  better: z.enum(['higher', 'lower']).describe('Which way the number goes in a faster build.'),
});

const workloadKeys = {
  name: z.string().min(1).optional().describe('The name of this workload in messages and results.'),
  setup: command.optional().describe('Runs before the workload, and is neither timed nor trained on.'),
  run: command.describe('The shell command that runs the program.'),
  serve: command.optional().describe('A command that starts a server, which runs until `run` has ended.'),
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
    .optional()
    .describe(
      'Files to compare between builds, besides those that the workload is seen to write. `!glob` excludes files. Where writes cannot be seen, [] says that there are no more.',
    ),
  ignore: z
    .array(regularExpression())
    .default([])
    .describe('Regular expressions for text that is left out of each line before builds are compared.'),
  verify: z
    .enum(['output', 'status'])
    .default('output')
    .describe('"status" compares only the exit status, and not the output.'),
  weight: z
    .number()
    .min(1e-3)
    .max(1e3)
    .optional()
    .describe("The workload's relative weight in the profile, however long it runs."),
  metric: metricSchema.optional().describe('A score that `run` prints, to measure instead of its time.'),
  concurrent: z
    .boolean()
    .default(false)
    .describe('Several copies may run at once, which makes timing more precise.'),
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
    .describe('`tune` uses this workload only for the final speed-up, and not to choose a recipe.'),
});

const measureSchema = z.strictObject({
  time: duration.default(60).describe('The time limit for measuring each workload.'),
  precision: z
    .number()
    .positive()
    .max(1)
    .default(0.01)
    .describe('Stop measuring once the 95% interval is within this fraction on each side.'),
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
    .describe(
      'Recipe ingredients with side effects besides speed, which `tune` may choose only if they are listed here.',
    ),
});

export const configSchema = z.strictObject({
  build: command.optional().describe('The shell command that makes a release build from a clean tree.'),
  test: command.optional().describe('A test command that must pass before a build is delivered.'),
  package: command.optional().describe('Runs once, in the build that is delivered, with $PGOKIT_OUT set.'),
  artifacts: globs
    .optional()
    .describe('Globs of the files to deliver. Default: the packages, executables and shared libraries.'),
  root: z.string().default('.').describe('The folder that is copied, and that commands run from.'),
  exclude: globs.default([]).describe('Globs of files to leave out of the private copy.'),
  include: globs
    .default([])
    .describe('Globs of files to copy unchanged, even if they look like build output.'),
  clean: command.optional().describe('Runs in each fresh copy, before the build.'),
  train_on_build: z
    .boolean()
    .default(false)
    .describe('Also train on the instrumented programs that the build itself runs.'),
  profiling_debug_info: z
    .boolean()
    .default(false)
    .describe('Give each delivery line tables and a build id, so that a recording of it can be a profile.'),
  train: z.array(workloadSchema).default([]).describe('Workloads that the profile is made from.'),
  bench: z.array(benchSchema).default([]).describe('Workloads that are measured, and never trained on.'),
  override: z.array(overrideSchema).default([]).describe('Flags for single files, in every build.'),
  cure_budget: duration
    .or(z.literal(0))
    .optional()
    .describe(
      'If PGO breaks the build, how long to search for per-file changes that fix it. 0 fails at once.',
    ),
  instrument: instrumentSchema.prefault({}),
  measure: measureSchema.prefault({}),
  tune: tuneSchema.prefault({}),
  allocators: z
    .partialRecord(z.enum(ALLOCATORS), z.string().min(1))
    .default({})
    .describe("Each allocator's source folder, static archive or object, relative to the root."),
  recipe: recipeSchema.optional().describe('What `pgokit tune --write` found to be fastest.'),
});

/** For editors, and for suggesting the right spelling of a key. */
export const configJsonSchema = (): object => z.toJSONSchema(configSchema, { io: 'input' });

export type Config = z.output<typeof configSchema>;
export type Metric = z.output<typeof metricSchema>;
export type Workload = z.output<typeof workloadSchema>;

/** The user's own label, or else the harmless words of the command. `loadProject` makes these names unique. */
export const workloadName = (workload: Workload): string => workload.name ?? shareCommand(workload.run);

const workOf = ({ run, setup, serve, cwd, env }: Workload) => ({ run, setup, serve, cwd, env });

export const runTheSameWork = (a: Workload, b: Workload): boolean => isDeepStrictEqual(workOf(a), workOf(b));
