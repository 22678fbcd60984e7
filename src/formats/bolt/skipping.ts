// Tells BOLT which functions to leave alone.
import { groupBy } from '../../base/collections.js';
import { escapeRegExp } from '../../base/wording.js';

/**
 * One expression that matches the skipped among `names`, and no other of them. BOLT compiles each expression anew for
 * each function, so thousands of them would take hours. A run of neighbouring names comes out about as long as one.
 */
export function skipPattern(names: readonly string[], skipped: ReadonlySet<string>): string | undefined {
  function branch(group: readonly string[], at: number): string {
    if (group.every((name) => skipped.has(name))) return '.*';
    const choices = [...groupBy(group, (name) => name.charAt(at))]
      .filter(([, alike]) => alike.some((name) => skipped.has(name)))
      // BOLT calls a local function `name/1`, or `name/file.c/1`.
      .map(([letter, alike]) => (letter === '' ? '(/.*)?' : escapeRegExp(letter) + branch(alike, at + 1)));
    return choices.length > 1 ? `(${choices.join('|')})` : choices.join('');
  }
  return names.some((name) => skipped.has(name)) ? branch(names, 0) : undefined;
}
