// Tells BOLT which functions not to rewrite.
import { groupBy } from '../../base/collections.js';
import { escapeRegExp } from '../../base/wording.js';

/**
 * Builds one trie-shaped regex that matches exactly the skipped names among `names`. BOLT recompiles each regex for
 * each function, so thousands of them would take hours. A range of adjacent names is about as long as one name.
 */
export function skipPattern(names: readonly string[], skipped: ReadonlySet<string>): string | undefined {
  function branch(group: readonly string[], at: number): string {
    if (group.every((name) => skipped.has(name))) return '.*';
    const choices = [...groupBy(group, (name) => name.charAt(at))]
      .filter(([, alike]) => alike.some((name) => skipped.has(name)))
      // BOLT names a local function `name/1` or `name/file.c/1`.
      .map(([letter, alike]) => (letter === '' ? '(/.*)?' : escapeRegExp(letter) + branch(alike, at + 1)));
    return choices.length > 1 ? `(${choices.join('|')})` : choices.join('');
  }
  return names.some((name) => skipped.has(name)) ? branch(names, 0) : undefined;
}

/**
 * Where a compiler finds out late which case of a `switch` is taken, it leaves a jump through one fixed entry of the jump
 * table. BOLT 22 reports such a jump, deletes a table that it expects to have recorded at that entry, and aborts if there
 * is none. This returns the function that the last line of its output names, if that line is the report.
 */
export const functionWithFixedBranch = (stdout: string): string | undefined =>
  /fixed PIC indirect branch detected in ([^\s/(]+).*\n?$/.exec(stdout)?.[1];
