import fs from 'node:fs';

/**
 * Copies a file that one private copy of the project has made to another, with the new root in the place of the old.
 * All roots have the same length, so no offset in a binary file moves.
 */
export function copyBetweenTrees(file: string, to: string, oldRoot: string, newRoot: string): void {
  const bytes = fs.readFileSync(file);
  for (let at = bytes.indexOf(oldRoot); at >= 0; at = bytes.indexOf(oldRoot, at + 1))
    bytes.write(newRoot, at);
  fs.rmSync(to, { force: true });
  fs.writeFileSync(to, bytes);
}
