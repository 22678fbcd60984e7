#!/usr/bin/env node
import { createRequire } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { Command, CommanderError } from '@commander-js/extra-typings';
import { addInsightCommands } from './insight-commands.js';
import { addBuildCommands } from './build-commands.js';
import { addSetupCommands } from './setup-commands.js';
import { addEnvCommands } from './env-commands.js';
import { addExportCommand } from './export-command.js';

const { version, description } = createRequire(import.meta.url)('../package.json') as {
  version: string;
  description: string;
};

const USAGE_STATUS = 2;

// Node 20 optimizes functions so early that this takes a quarter of pgokit's own CPU time. Later ones lack the flag.
if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=2000000');

process.on('uncaughtException', (cause: NodeJS.ErrnoException) => {
  // A reader such as `head` may close the pipe early, which is not an error.
  if (cause.code === 'EPIPE') return;
  process.stderr.write(`error[${cause.syscall ? 'system-error' : 'internal-error'}]: ${cause.message}\n`);
  if (process.argv.some((word) => word === '--verbose' || word === '-v'))
    process.stderr.write(`${cause.stack ?? ''}\n`);
  process.exit(1);
});

const program = new Command('pgokit')
  .description(description)
  .version(version)
  .enablePositionalOptions()
  .exitOverride();
addBuildCommands(program);
addEnvCommands(program);
addExportCommand(program);
addInsightCommands(program);
addSetupCommands(program);

try {
  await program.parseAsync();
} catch (cause) {
  if (!(cause instanceof CommanderError)) throw cause;
  process.exitCode = cause.exitCode === 0 ? 0 : USAGE_STATUS;
}
