import { Argument, type Command } from '@commander-js/extra-typings';
import { join as joinWords } from 'shlex';
import * as pgokit from '../index.js';
import { defineCommand, perform } from './command.js';
import { printable } from './style.js';

export function addExportCommand(program: Command): void {
  defineCommand(
    program,
    'export',
    'make CFLAGS="-O2 $(pgokit export profile --profile pgo --compiler gcc --out exported)"',
  )
    .description('write the overrides or the profile for a build that does not use pgokit')
    .addArgument(new Argument('<what>').choices(['cmake', 'profile'] as const))
    .option(
      '--out <path>',
      "a file for cmake (default: stdout), or a folder for the profile (default: Go's one main package)",
    )
    .option('--profile <path>', 'the profile to export (default: .pgokit/profile)')
    .option(
      '--compiler <name>',
      'the compiler that will read it (default: the one used in training, or $CC, or cc)',
    )
    .action((what, options, command) => {
      const { out } = options;
      if (what === 'profile')
        return perform(pgokit.exportProfile, options, ({ exported }) =>
          exported ? [joinWords(exported.flags)] : [],
        );
      if (options.profile !== undefined || options.compiler !== undefined)
        return command.error('error: --profile and --compiler are for `export profile`');
      return perform(pgokit.exportCmake, options, ({ cmake }) =>
        cmake === undefined ? [] : [out === undefined ? cmake.trimEnd() : `wrote ${printable(out)}`],
      );
    });
}
