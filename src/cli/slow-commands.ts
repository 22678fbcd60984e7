import { Option, type Command } from '@commander-js/extra-typings';
import * as pgokit from '../index.js';
import { BUILD, defineCommand, parseSeconds, perform } from './command.js';
import { summarizeSlow } from './slow-summary.js';

export function addSlowCommands(program: Command): void {
  defineCommand(
    program,
    'slow',
    'find the files that are slow to compile, and the smallest change of flags that speeds each up',
    'pgokit slow --write',
  )
    .argument('[files...]', 'sources or crates to examine (default: the unusually slow ones)')
    .option(...BUILD)
    .option(
      '--budget <time>',
      'how long to spend recompiling slow files, after the build (default: 15m)',
      parseSeconds,
    )
    .option(
      '--limit <time>',
      'stop a compile after this much CPU time (default: a third of the budget)',
      parseSeconds,
    )
    .option('--against <file>', 'compare with a result saved by `pgokit slow --json`')
    .option('--profile <path>', 'the profile that tells how hot each file is (default: .pgokit/profile)')
    .option('--no-replay', 'only time the build; do not recompile any file')
    .addOption(new Option('--write', 'add each cure to the config as an [[override]]').conflicts('replay'))
    .action((files, options) =>
      perform(
        pgokit.slow,
        { ...options, files },
        ({ slow, status }, style) => slow && summarizeSlow(slow, options.replay && status === 'ok', style),
      ),
    );
}
