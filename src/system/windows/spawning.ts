import path from 'node:path';
import { shortDigest } from '../../base/digest.js';
import { findProgram, isFile, searchFolders, writeWhole } from '../files.js';
import { cacheFolder, type Environment } from '../host.js';
import { hasFolder } from '../platform.js';
import { commandLine, splitProgram } from './commands.js';
import { KEEPER_NAME, keeperProgram } from './starters.js';

/** What Node's `spawn` takes. */
export interface Spawning {
  file: string;
  args: string[];
  options?: { argv0?: string; windowsVerbatimArguments?: boolean };
}

/** Resolves the program first, because Windows would search pgokit's own PATH, and only for an .exe. */
export function resolvedLine(
  [name = '', ...args]: readonly string[],
  cwd = '.',
  env: Environment = process.env,
): string {
  const folders = hasFolder(name) ? [cwd] : searchFolders(env.PATH);
  return commandLine([findProgram(name, folders) ?? name, ...args]);
}

export function direct(line: string): Spawning {
  const [file, rest] = splitProgram(line);
  return { file, args: rest ? [rest] : [], options: { argv0: `"${file}"`, windowsVerbatimArguments: true } };
}

/** Windows kills Node's children when Node is killed, so a keeper needs no watchdog. */
export function inKeeper(line: string): Spawning {
  const program = keeperProgram();
  const file = path.join(cacheFolder('keepers', shortDigest(program.toString('hex'))), `${KEEPER_NAME}.exe`);
  if (!isFile(file)) writeWhole(file, program);
  return { file, args: [line], options: { argv0: KEEPER_NAME, windowsVerbatimArguments: true } };
}
