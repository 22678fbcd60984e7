// Guards every output path that the user names: pgokit overwrites its own earlier output, and nothing else.
import fs from 'node:fs';
import path from 'node:path';
import { succeeds } from '../base/attempts.js';
import { Failure, UsageFailure } from '../base/diagnostic.js';
import { isSymlink, readRange, realPath, statOf, writeWhole } from '../system/files.js';

export interface OutputKind {
  /** Completes the message "is not ... that pgokit wrote". */
  what: string;
  /** Whether pgokit wrote the file. `text` is its first few megabytes. */
  isOwn(text: string, file: string): boolean;
  /** Makes a refusal a usage error, with exit status 2 instead of 1. */
  isUsage?: boolean;
}

const RECOGNIZED_BYTES = 1 << 22;

/** Checks that a file may be written, and returns its real path, so that a symlink at that name is preserved. */
export function claimDestination(named: string, kind: OutputKind): string {
  const file = realPath(named);
  const Refusal = kind.isUsage ? UsageFailure : Failure;
  const fix = 'Choose another path, or move the existing file away.';
  const refuse = (problem: string) =>
    new Refusal('bad-destination', `Cannot write ${named}: ${problem}.`, fix);
  let folder = path.dirname(file);
  while (!statOf(folder)) folder = path.dirname(folder);
  if (!statOf(folder)?.isDirectory()) throw refuse(`${folder} is not a folder`);
  const stats = statOf(file);
  if (stats ? !stats.isFile() : isSymlink(file)) throw refuse('it is not a regular file');
  const text = stats && new TextDecoder().decode(readRange(file, 0, RECOGNIZED_BYTES));
  if (text?.trim() && !kind.isOwn(text, file))
    throw refuse(`it already exists, and is not ${kind.what} that pgokit wrote`);
  if (!succeeds(() => fs.accessSync(folder, fs.constants.W_OK))) throw refuse(`${folder} is read-only`);
  return file;
}

/** Checks now, before the long builds, and returns a writer that checks again. Does nothing if `named` is undefined. */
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
