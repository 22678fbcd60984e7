// Rewrites the path of one private copy to that of another, in text and binary files.
import fs from 'node:fs';
import { wholeFile } from '../../binary/extents.js';
import { renewSignature } from '../../binary/mach-o.js';
import { systemPath } from '../../system/file-names.js';

/** Changes `bytes` in place. The roots of all private copies have the same length, so no offset in a binary file moves. */
export function replaceRoot(bytes: Buffer, oldRoot: string, newRoot: string): Buffer {
  for (let at = bytes.indexOf(oldRoot); at >= 0; at = bytes.indexOf(oldRoot, at + 1))
    bytes.write(newRoot, at);
  return bytes;
}

/** Copies a file that one private copy of the project has made to another. */
export function copyBetweenTrees(file: string, to: string, oldRoot: string, newRoot: string): void {
  const bytes = replaceRoot(fs.readFileSync(systemPath(file)), oldRoot, newRoot);
  if (bytes.includes(newRoot)) renewSignature(bytes, wholeFile(file));
  fs.rmSync(systemPath(to), { force: true });
  fs.writeFileSync(systemPath(to), bytes);
}
