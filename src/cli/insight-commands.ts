// The commands that analyze a build: stats, size, coverage and slow.
import { InvalidArgumentError, Option, type Command } from '@commander-js/extra-typings';
import * as pgokit from '../index.js';
import {
  BUILD,
  defineCommand,
  parseSeconds,
  perform,
  repeatable,
  SUPPLIED_PROFILE,
  TRAIN,
} from './command.js';
import { summarizeCoverage, summarizeSizes, summarizeStats } from './insight-summaries.js';
import { summarizeSlow } from './slow-summary.js';

function parseRows(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

const TOP = ['--top <rows>', 'how many rows of each table to print', parseRows] as const;

export function addInsightCommands(program: Command): void {
  defineCommand(program, 'stats', 'pgokit stats --pass inline --file src/vm.c')
    .description('show what the optimizer did, what each pass cost, and what the profile changed')
    .argument('[saved...]', 'a saved result to show again, or two to compare, without building')
    .option(...BUILD)
    .option(...TRAIN)
    .option(...SUPPLIED_PROFILE)
    .option('--baseline-only', 'build once, with no profile')
    .option('--pass <name>', 'show only passes with this in their name (repeatable)', repeatable)
    .option('--file <glob>', 'show only these files (repeatable)', repeatable)
    .option(...TOP, 15)
    .option('--save <file>', 'also save the result here, to compare with later')
    .option('--csv <file>', "write each file's figures as CSV")
    .addOption(
      new Option('--side <build>', 'which build of two saved results to compare').choices([
        'baseline',
        'optimized',
      ] as const),
    )
    .action((saved, options) => perform(pgokit.stats, { ...options, saved }, summarizeStats));

  defineCommand(program, 'size', 'pgokit size --mode ir --mode front-end-no-values')
    .description('show what each instrumentation mode costs in bytes and in run time')
    .option(...BUILD)
    .option(...TRAIN)
    .option('--artifact <glob>', 'files to measure (repeatable; default: all binaries)', repeatable)
    .option('--mode <name>', `build only this mode (repeatable): ${pgokit.MODE_NAMES.join(', ')}`, repeatable)
    .option('--no-measure', 'skip measuring the slowdown')
    .option(...TOP, 5)
    .action((options) => perform(pgokit.size, options, summarizeSizes));

  defineCommand(program, 'coverage', 'pgokit coverage --lcov lcov.info && genhtml lcov.info -o html')
    .description('show which lines the training reaches, and how closely it resembles [[bench]]')
    .option(...BUILD)
    .option(...TRAIN)
    .option('--bench <command>', 'a workload to compare the training with (repeatable)', repeatable)
    .option('--train-only', 'skip the [[bench]] workloads')
    .option('--lcov <file>', 'also write the line counts here, as LCOV')
    .option(...TOP, 10)
    .action((options) => perform(pgokit.coverage, options, summarizeCoverage));

  defineCommand(program, 'slow', 'pgokit slow --write')
    .description('find the files that are slow to compile, and flags that speed each up')
    .argument('[files...]', 'sources or crates to examine (default: the unusually slow ones)')
    .option(...BUILD)
    .option('--budget <time>', 'time limit for recompiling the slow files (default: 15m)', parseSeconds)
    .option('--limit <time>', 'CPU time limit per compile (default: a third of the budget)', parseSeconds)
    .option('--against <file>', 'compare with a result saved by `pgokit slow --json`')
    .option('--profile <path>', 'the profile that tells how hot each file is (default: .pgokit/profile)')
    .option('--no-replay', 'only time the build; do not recompile any file')
    .addOption(new Option('--write', 'add each cure to the config as an [[override]]').conflicts('replay'))
    .action((files, options) => perform(pgokit.slow, { ...options, files }, summarizeSlow));
}
