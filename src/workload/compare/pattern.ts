// A line as a pattern: its tokens, and the edits that have been seen to turn it into its counterparts in other runs.
import type { Line } from './lines.js';

/** A word or a number, with its unit if that is attached, or a run of one punctuation mark. */
const TOKEN = /[\w\x80-\xff]+(?:(?<=\d)\.\d[\w\x80-\xff]*)?|(\S)\1*/g;
/** Lines with more pairs of tokens than this are not aligned, and so have to keep their punctuation. */
const LARGEST_ALIGNMENT = 1 << 21;

export interface Row extends Line {
  index: number;
  tokens: string[];
  /** `3` replaces token 3 with another of its class, `-3` removes it, and `+w3` or `+,3` inserts one before it. */
  seen?: Set<string>;
  /** Its words have been seen to change places, so they are compared as a set. */
  isShuffled?: boolean;
  /** The tokens that all its counterparts have, and the most that one of them has. */
  kept?: { tokens: string[]; most: number };
}

export const rowOf = (line: Line, index: number): Row => ({ ...line, index, tokens: tokensOf(line) });
const tokensOf = ({ text }: Line) => text.match(TOKEN) ?? [];
/** `w` for a word, and the mark itself for punctuation. */
export const classOf = (token = ''): string => (/^[\w\x80-\xff]/.test(token) ? 'w' : token.charAt(0));

/** The fewest edits not yet seen that turn a line into `other`. Padding may change wherever a token does. */
export function newEdits({ text, tokens: from, seen }: Row, other: Row): string[] {
  const to = other.tokens;
  if (text === other.text) return [];
  if (from.length === to.length && from.every((token, at) => classOf(token) === classOf(to[at]))) {
    const edits = from.flatMap((token, at) => (token === to[at] ? [] : `${at}`));
    return edits.length === 0 && !seen ? ['spacing'] : edits.filter((edit) => !seen?.has(edit));
  }
  if (from.length * to.length > LARGEST_ALIGNMENT) return [other.text];
  // Edit distance, in which the edits that have been seen cost nothing.
  type Path = { cost: number; edit?: string; before?: Path } | undefined;
  const step = (before: Path, edit: string, best?: Path): Path => {
    const cost = (before?.cost ?? Infinity) + (seen?.has(edit) ? 0 : 1);
    return cost >= (best?.cost ?? Infinity) ? best : cost === before?.cost ? before : { cost, edit, before };
  };
  const classes = to.map((token) => classOf(token));
  let paths: Path[] = [];
  for (let at = 0; at <= from.length; at++) {
    const [above, token, change, removal] = [paths, from[at - 1], `${at - 1}`, `-${at - 1}`];
    const [own, insertions] = [classOf(token), new Map([...new Set(classes)].map((c) => [c, `+${c}${at}`]))];
    paths = [at === 0 ? { cost: 0 } : step(above[0], removal)];
    for (const [place, kind] of classes.entries()) {
      const kept = token === to[place] ? above[place] : step(own === kind ? above[place] : undefined, change);
      paths.push(step(paths[place], insertions.get(kind) as string, step(above[place + 1], removal, kept)));
    }
  }
  const edits: string[] = [];
  for (let path = paths.at(-1); path?.edit; path = path.before) edits.push(path.edit);
  return edits;
}

/** A token that is sometimes absent may also have another value. */
export function learn(row: Row, other: Row): void {
  for (const edit of newEdits(row, other)) (row.seen ??= new Set()).add(edit).add(edit.replace(/^-/, ''));
}
