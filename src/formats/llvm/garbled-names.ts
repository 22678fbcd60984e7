// Finds function names in a listing that several threads wrote at once. Each name is written atomically, but other
// names or digits may be joined to either end of it.
import { groupBy } from '../../base/collections.js';

/** A suffix of this length does not match another name by chance. Mangled names differ most at their ends. */
const TAIL = 24;

/** Returns a function that splits a word of the listing into possible names. */
export function nameCutter(names: readonly string[]): (word: string) => string[] {
  const long = names.filter((name) => name.length >= TAIL).sort((a, b) => b.length - a.length);
  const byTail = groupBy(long, (name) => name.slice(-TAIL));
  const withoutDigits = (rest: string) =>
    /[A-Za-z_]/.test(rest) ? [rest, rest.replace(/^\d+/, ''), rest.replace(/^\d+|\d+$/g, '')] : [];

  return (word) => {
    const pieces: string[] = [];
    let rest = word.length;
    for (let end = rest; end >= TAIL;) {
      const name = byTail.get(word.slice(end - TAIL, end))?.find((each) => word.endsWith(each, end));
      if (name === undefined) end--;
      else {
        pieces.push(name, ...withoutDigits(word.slice(end, rest)));
        rest = end -= name.length;
      }
    }
    return [...pieces, ...withoutDigits(word.slice(0, rest))];
  };
}
