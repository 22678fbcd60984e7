import fs from 'node:fs';
import path from 'node:path';
import { Failure, type Detail } from '../base/diagnostic.js';
import { createFile } from '../system/files.js';
import { linesOf } from '../system/lines.js';
import { logExcerpt } from '../system/logs.js';
import { runToEnd } from '../system/processes.js';
import type { Tooling } from './format.js';

const coverageToolFailed = (message: string, detail: Detail) =>
  new Failure(
    'coverage-tool-failed',
    message,
    'Check that this tool has the same version as the compiler, and that the disk is not full.',
    detail,
  );

/** Runs a tool in `folder`. Its output goes through a file, because it may exceed the maximum string length. */
export async function linesFrom(
  argv: readonly string[],
  folder: string,
  { env, signal }: Tooling,
  failure = coverageToolFailed,
): Promise<Iterable<string>> {
  const [output, errors] = [path.join(folder, 'output'), path.join(folder, 'errors')];
  const [stdout, stderr] = [createFile(output), createFile(errors)];
  const { status } = await runToEnd(argv, { cwd: folder, env, signal, stdout, stderr }).finally(() => {
    fs.closeSync(stdout);
    fs.closeSync(stderr);
  });
  if (status !== 0) throw failure(`${argv[0] ?? ''} ended with status ${status}.`, logExcerpt(errors));
  return linesOf(output);
}
