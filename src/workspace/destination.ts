// The one rule for every file that the user names as a destination: it replaces pgokit's own earlier output, and nothing else.
import fs from 'node:fs';
import path from 'node:path';
import { Failure, UsageFailure } from '../base/diagnostic.js';
import { isSymlink, readRange, realPath, statOf, writeWhole } from '../system/files.js';

export interface OutputKind {
  /** Completes "is not ... of pgokit's". */
  what: string;
  /** Given the start of a file. */
  isOwn(text: string, file: string): boolean;
  /** By default a refusal ends the command with status 1. */
  isUsage?: boolean;
}

const RECOGNIZED_BYTES = 1 << 22;

/** Checks, before the long builds, that a file can be written. Returns its real path, since a link at that name is the user's. */
export function claimDestination(named: string, kind: OutputKind): string {
  const file = realPath(named);
  const refuse = (problem: string) => {
    const [message, fix] = [
      `Cannot write ${named}: ${problem}.`,
      'Name another place, or move that out of the way.',
    ];
    return kind.isUsage
      ? new UsageFailure('bad-destination', message, fix)
      : new Failure('bad-destination', message, fix);
  };
  let folder = path.dirname(file);
  while (!statOf(folder)) folder = path.dirname(folder);
  if (!statOf(folder)?.isDirectory()) throw refuse(`${folder} is not a folder`);
  const stats = statOf(file);
  if (stats ? !stats.isFile() : isSymlink(file)) throw refuse('it is not a regular file');
  const text = stats && new TextDecoder().decode(readRange(file, 0, RECOGNIZED_BYTES));
  if (text?.trim() && !kind.isOwn(text, file))
    throw refuse(`it is there already, and is not ${kind.what} of pgokit's`);
  try {
    fs.accessSync(folder, fs.constants.W_OK);
  } catch {
    throw refuse(`${folder} is read-only`);
  }
  return file;
}

/** Checks now, and again when it writes. Does nothing where the user has named no file. */
export function destination(
  cwd: string,
  named: string | undefined,
  kind: OutputKind,
): (data: () => string | Buffer) => void {
  if (named === undefined) return () => undefined;
  const claim = () => claimDestination(path.resolve(cwd, named), kind);
  claim();
  return (data) => writeWhole(claim(), data());
}
