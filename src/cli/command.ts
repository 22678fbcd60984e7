// What all commands share: their common flags, signals, output and exit status.
import { InvalidArgumentError, type Command } from '@commander-js/extra-typings';
import fs from 'node:fs';
import { constants } from 'node:os';
import type { Result } from '../commands/result.js';
import type { Options } from '../commands/operate.js';
import { duration } from '../config/schema.js';
import { annotation, stepSummary } from '../report/github.js';
import { Progress, type Verbosity } from './progress.js';
import { styleFor, type Style } from './style.js';

export function defineCommand(program: Command, name: string, example: string) {
  return program
    .command(name)
    .option('--config <file>', 'the config file (default: pgokit.toml, if there is one)')
    .option('--json', 'print the result as JSON, and nothing else on stdout')
    .option('-q, --quiet', 'print only errors')
    .option('-v, --verbose', 'also print each compile and link, and notes that need no action')
    .addHelpText('after', `\nExample:\n  ${example}`);
}

export async function perform<O extends Verbosity, R extends Result>(
  operation: (options: NoInfer<O> & Pick<Options, 'signal' | 'onEvent'>) => Promise<R>,
  options: O,
  summarize: (result: R, style: Style, options: O) => string[] = () => [],
): Promise<void> {
  const progress = await Progress.start(options);
  const interruption = new AbortController();
  let interruptedBy: NodeJS.Signals | undefined;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      // A second signal exits at once. The watchdog kills any remaining child processes.
      if (interruptedBy) process.exit(128 + constants.signals[signal]);
      interruptedBy = signal;
      interruption.abort();
    });
  }
  const result = await operation({ ...options, signal: interruption.signal, onEvent: progress.show });
  progress.stop();
  const lines = options.json
    ? [JSON.stringify(result, null, 2)]
    : options.quiet
      ? []
      : summarize(result, styleFor(process.stdout), options);
  if (lines.length > 0) process.stdout.write(`${lines.join('\n')}\n`);
  tellGitHub(result);
  process.exitCode =
    interruptedBy && result.status === 'failed' ? 128 + constants.signals[interruptedBy] : result.exitStatus;
}

/** Annotations go to stderr, which GitHub also reads, so that stdout holds only the result. */
function tellGitHub(result: Result): void {
  const { GITHUB_ACTIONS, GITHUB_STEP_SUMMARY } = process.env;
  if (GITHUB_ACTIONS === 'true')
    for (const diagnostic of result.diagnostics) process.stderr.write(`${annotation(diagnostic)}\n`);
  const isWorthASummary = result.status === 'failed' || result.match !== null;
  if (GITHUB_STEP_SUMMARY && isWorthASummary) fs.appendFileSync(GITHUB_STEP_SUMMARY, stepSummary(result));
}

export const repeatable = (value: string, earlier: string[] | undefined): string[] => [
  ...(earlier ?? []),
  value,
];

export const BUILD = ['--build <command>', 'the shell command that makes a release build'] as const;
export const TRAIN = [
  '--train <command>',
  'a typical run of the program, to record the profile from (repeatable)',
  repeatable,
] as const;
export const SUPPLIED_PROFILE = [
  '--profile <path>',
  'use this saved profile, .profdata, pprof file or perf recording, and skip the training',
] as const;

export const numberBetween = (low: number, high: number) => (text: string) => {
  const value = text.trim() === '' ? NaN : Number(text);
  if (!(value >= low && value <= high))
    throw new InvalidArgumentError(`It must be a number from ${low} to ${high}.`);
  return value;
};

export const MIN_MATCH = [
  '--min-match <share>',
  'fail if the build uses less than this fraction of the profile, from 0 to 1',
  numberBetween(0, 1),
] as const;

export function parseSeconds(text: string): number {
  const { data } = duration.safeParse(text);
  if (data === undefined) throw new InvalidArgumentError('It must be a time such as 90, 45s, 10m or 1h.');
  return data;
}
