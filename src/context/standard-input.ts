// A file that is redirected into pgokit's stdin is meant for the workloads, and each of their runs needs all of it.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { note } from '../base/diagnostic.js';
import { createFile, emptyFolder, move, remove } from '../system/files.js';
import type { Context } from './context.js';

/** If the descriptor is a regular file's, returns a copy that is named by its digest. The file offset does not move. */
export function keepStandardInput(
  { state, report, env, defer }: Pick<Context, 'state' | 'report' | 'env' | 'defer'>,
  descriptor: number,
): string | undefined {
  const stats = fs.fstatSync(descriptor);
  // A CI runner gives every step a pipe, and waiting for the end of one could take for ever.
  if (stats.isFIFO() && !env.CI) {
    const message = 'The standard input of pgokit is a pipe, which the workloads do not get.';
    report(note('stdin-ignored', message, 'If they need it, save it in a file and redirect that with <.'));
  }
  if (!stats.isFile() || stats.size === 0) return undefined;
  const folder = emptyFolder(state.privateFolder('input'));
  defer(() => remove(folder));
  const [hash, buffer] = [createHash('sha256'), Buffer.allocUnsafe(1 << 20)];
  const copy = createFile(path.join(folder, 'unfinished'));
  try {
    for (let at = 0, size; (size = fs.readSync(descriptor, buffer, 0, buffer.length, at)) > 0; at += size) {
      hash.update(buffer.subarray(0, size));
      fs.appendFileSync(copy, buffer.subarray(0, size));
    }
  } finally {
    fs.closeSync(copy);
  }
  const file = path.join(folder, hash.digest('hex'));
  move(path.join(folder, 'unfinished'), file);
  return file;
}
