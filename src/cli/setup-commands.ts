// The commands around the work itself: init, report and completion.
import path from 'node:path';
import { createInterface } from 'node:readline/promises';
import { Argument, type Command } from '@commander-js/extra-typings';
import { init, report } from '../index.js';
import { defineCommand, perform } from './command.js';
import { completionScript, SHELLS } from './completion.js';
import { defineRunCommand } from './pipeline-commands.js';

async function askOnTerminal(
  question: string,
  suggestion: string | undefined,
  signal?: AbortSignal,
): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  try {
    return await terminal.question(`${question}${suggestion === undefined ? '' : `\n  [${suggestion}]`}: `, {
      signal,
    });
  } finally {
    terminal.close();
  }
}

export function addSetupCommands(program: Command): void {
  defineRunCommand(
    program,
    'init',
    'write a pgokit.toml for the project in this folder',
    "pgokit init --train './app input.txt'",
  )
    .option('-y, --yes', 'take the suggestions, even on a terminal')
    .action((options) => {
      const asks = process.stdin.isTTY && process.stderr.isTTY && !options.yes;
      return perform(
        options,
        (hooks) =>
          init({
            ...options,
            ...hooks,
            ask: asks
              ? (question, suggestion) => askOnTerminal(question, suggestion, hooks.signal)
              : undefined,
          }),
        ({ written }) =>
          written ? [`wrote ${path.relative('.', written)}. Read it, and then run \`pgokit run\`.`] : [],
      );
    });

  defineCommand(program, 'report', 'write .pgokit/report.html again', 'pgokit report').action((options) =>
    perform(
      options,
      (hooks) => report({ ...options, ...hooks }),
      (result) => (result.report ? [`wrote ${path.relative('.', result.report)}`] : []),
    ),
  );

  program
    .command('completion')
    .description('print a completion script')
    .addArgument(new Argument('<shell>').choices(SHELLS))
    .addHelpText('after', '\nExample:\n  source <(pgokit completion bash)')
    .action((shell) => void process.stdout.write(`${completionScript(shell, program)}\n`));
}
