// The commands around a build that another tool starts.
import type { Command } from '@commander-js/extra-typings';
import * as pgokit from '../index.js';
import { shellWord } from '../intercept/shell.js';
import { isWindows } from '../system/platform.js';
import { defineCommand, MIN_MATCH, perform } from './command.js';
import { summarizeMatch } from './summary.js';

/** PowerShell also ends a string at a typographic single quote. */
const powerShellWord = (text: string) => `'${text.replace(/['\u2018-\u201b]/g, '$&$&')}'`;

/** Without variables the command has failed, and then the lines fail too: `eval` would hide the exit status. */
export function variableLines(
  variables: pgokit.BuildVariables | undefined,
  forPowerShell: boolean,
): string[] {
  if (!variables) return [forPowerShell ? "throw 'pgokit env failed'" : 'false'];
  return Object.entries(variables).flatMap(([name, value]) => {
    if (forPowerShell) return `\${env:${name}} = ${value === null ? '$null' : powerShellWord(value)}`;
    // A shell cannot set a name such as CC_x86_64-unknown-linux-gnu.
    if (!/^\w+$/.test(name)) return [];
    return value === null ? `unset ${name}` : `export ${name}=${shellWord(value)}`;
  });
}

export function addEnvCommands(program: Command): void {
  defineCommand(program, 'env', 'eval "$(pgokit env --profile pgo)" && cargo build --release')
    .description('print the variables under which any build gets a profile, whoever starts it')
    .argument('[name]', 'print only the value of this variable, such as PATH')
    .option('--profile <path>', 'the profile to apply (default: .pgokit/profile)')
    .action((name, options) =>
      // The lines are the command's product, so --quiet must not drop them.
      perform(pgokit.env, { ...options, name, quiet: false }, ({ variables }) =>
        name === undefined ? variableLines(variables, isWindows) : variables ? [variables[name] ?? ''] : [],
      ),
    );

  defineCommand(program, 'check', 'pgokit check --min-match 0.95')
    .description('give the match of what was built with the variables of `pgokit env`')
    .option(...MIN_MATCH)
    .action((options) => perform(pgokit.check, options, summarizeMatch));
}
