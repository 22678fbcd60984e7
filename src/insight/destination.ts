import fs from 'node:fs';
import path from 'node:path';
import { UsageFailure } from '../base/diagnostic.js';
import type { Session } from '../pipeline/session.js';
import { statOf } from '../system/files.js';

/** Checks, before the long builds, that the file which `flag` names can be written. */
export function destination({ cwd }: Session, flag: string, named: string | undefined): string | undefined {
  if (named === undefined) return undefined;
  const file = path.resolve(cwd, named);
  const refuse = (problem: string) =>
    new UsageFailure('bad-destination', `${flag} cannot write ${file}: ${problem}.`, 'Name another file.');
  if (statOf(file)?.isFile() === false) throw refuse('it is not a regular file');
  let folder = path.dirname(file);
  while (!statOf(folder)) folder = path.dirname(folder);
  if (!statOf(folder)?.isDirectory()) throw refuse(`${folder} is not a folder`);
  try {
    fs.accessSync(folder, fs.constants.W_OK);
  } catch {
    throw refuse(`${folder} is read-only`);
  }
  return file;
}
