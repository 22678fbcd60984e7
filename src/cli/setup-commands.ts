// The commands that build nothing: init, report and completion.
import path from 'node:path';
import { createInterface } from 'node:readline/promises';
import { Argument, type Command } from '@commander-js/extra-typings';
import { init, report, type InitOptions } from '../index.js';
import { defineCommand, perform } from './command.js';
import { completionScript, SHELLS } from './completion.js';
import { defineRunCommand } from './build-commands.js';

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
  defineRunCommand(program, 'init', "pgokit init --train './app input.txt'")
    .description('write a pgokit.toml for the project in this folder')
    .option('-y, --yes', 'accept the suggestions without asking')
    .action((options) => {
      const asks = process.stdin.isTTY && process.stderr.isTTY && !options.yes;
      const asking = (given: InitOptions) =>
        init({ ...given, ask: (question, suggestion) => askOnTerminal(question, suggestion, given.signal) });
      return perform(asks ? asking : init, options, ({ written }) =>
        written
          ? [
              `wrote ${path.relative('.', written)}. Make its [[train]] do what your users do, and then run \`pgokit run\`.`,
            ]
          : [],
      );
    });

  defineCommand(program, 'report', 'pgokit report')
    .description('regenerate .pgokit/report.html from the last results')
    .action((options) =>
      perform(report, options, (result) =>
        result.report ? [`wrote ${path.relative('.', result.report)}`] : [],
      ),
    );

  program
    .command('completion')
    .description('print a shell completion script')
    .addArgument(new Argument('<shell>').choices(SHELLS))
    .addHelpText('after', '\nExample:\n  source <(pgokit completion bash)')
    .action((shell) => void process.stdout.write(`${completionScript(shell, program)}\n`));
}
