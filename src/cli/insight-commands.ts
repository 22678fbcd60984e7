// The commands that analyze a build: stats, size and coverage.
import { InvalidArgumentError, Option, type Command } from '@commander-js/extra-typings';
import * as pgokit from '../index.js';
import { BUILD, defineCommand, perform, repeatable, SUPPLIED_PROFILE, TRAIN } from './command.js';
import { summarizeCoverage } from './coverage-summary.js';
import { summarizeSizes } from './size-summary.js';
import { summarizeStats } from './stats-summary.js';

function parseRows(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

const TOP = ['--top <rows>', 'how many rows of each table to print', parseRows] as const;

export function addInsightCommands(program: Command): void {
  defineCommand(
    program,
    'stats',
    'show what the optimizer did, what each pass cost, and what the profile changed',
    'pgokit stats --pass inline --file src/vm.c',
  )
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
    .action((saved, options) =>
      perform(
        pgokit.stats,
        { ...options, saved },
        ({ stats }, style) => stats && summarizeStats(stats, options, style),
      ),
    );

  defineCommand(
    program,
    'size',
    'show what each instrumentation mode costs in bytes and in run time',
    'pgokit size --mode ir --mode front-end-no-values',
  )
    .option(...BUILD)
    .option(...TRAIN)
    .option(
      '--artifact <glob>',
      'what to measure (repeatable; default: programs and shared libraries)',
      repeatable,
    )
    .option('--mode <name>', `build only this mode (repeatable): ${pgokit.MODE_NAMES.join(', ')}`, repeatable)
    .option('--no-measure', 'skip measuring the slowdown')
    .option(...TOP, 5)
    .action((options) =>
      perform(pgokit.size, options, ({ size }, style) => size && summarizeSizes(size, options, style)),
    );

  defineCommand(
    program,
    'coverage',
    'show which lines the training reaches, and how closely it resembles the [[bench]] workloads',
    'pgokit coverage --lcov lcov.info && genhtml lcov.info -o html',
  )
    .option(...BUILD)
    .option(...TRAIN)
    .option('--bench <command>', 'a workload to compare the training with (repeatable)', repeatable)
    .option('--train-only', 'skip the [[bench]] workloads')
    .option('--lcov <file>', 'also write the line counts here, as LCOV')
    .option(...TOP, 10)
    .action((options) =>
      perform(
        pgokit.coverage,
        options,
        ({ coverage }, style) => coverage && summarizeCoverage(coverage, options, style),
      ),
    );
}
