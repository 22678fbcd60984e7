import { Failure } from '../../base/diagnostic.js';

export interface ResponseDialect {
  split(content: Uint8Array): string[];
  join(words: readonly string[]): string | Buffer;
  /** Whether a response file may include another. */
  nests: boolean;
}

/** GCC's rules, which Clang, LDC and the ELF linkers share. A backslash escapes inside either kind of quotes. */
export const gnuResponseFiles: ResponseDialect = {
  nests: true,
  split(content) {
    const words: string[] = [];
    let word: string | undefined;
    let quote: string | undefined;
    let escaped = false;
    for (const character of new TextDecoder().decode(content)) {
      if (!escaped && quote === undefined && ' \t\r\n\f\v'.includes(character)) {
        if (word !== undefined) words.push(word);
        word = undefined;
        continue;
      }
      word ??= '';
      if (escaped) [word, escaped] = [word + character, false];
      else if (character === '\\') escaped = true;
      else if (character === quote) quote = undefined;
      else if (quote === undefined && `'"`.includes(character)) quote = character;
      else word += character;
    }
    return word === undefined ? words : [...words, word];
  },
  join: (words) => words.map((word) => `"${word.replace(/["\\]/g, '\\$&')}"\n`).join(''),
};

/** rustc's rule: one argument per line. */
export const lineResponseFiles: ResponseDialect = {
  nests: false,
  split(content) {
    const text = new TextDecoder().decode(content);
    return text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/);
  },
  join: (words) => words.map((word) => `${word}\n`).join(''),
};

/** GCC has the same limit. It also stops exponential growth, where each file includes the next one twice. */
const MOST_EXPANSIONS = 2000;

/** Returns a file's identity and bytes, or undefined if it does not exist, as with `@rpath/libfoo.dylib`. */
export type ResponseReader = (name: string) => { id: string; content: Uint8Array } | undefined;

/** Replaces each `@file` with the arguments in that file. */
export function expandResponseFiles(
  args: readonly string[],
  dialect: ResponseDialect,
  read: ResponseReader,
): { args: string[]; expanded: boolean } {
  const result: string[] = [];
  let expansions = 0;
  const refuse = (problem: string) =>
    new Failure(
      'bad-response-file',
      problem,
      'Correct the response files, which the compiler would refuse too.',
    );

  function expand(words: readonly string[], open: readonly { id: string; name: string }[]): void {
    for (const word of words) {
      const file =
        word.startsWith('@') && (dialect.nests || open.length === 0) ? read(word.slice(1)) : undefined;
      if (!file) {
        result.push(word);
        continue;
      }
      const chain = [...open, { id: file.id, name: word }];
      if (open.some(({ id }) => id === file.id)) {
        throw refuse(`Response files include each other: ${chain.map(({ name }) => name).join(' -> ')}.`);
      }
      if (++expansions > MOST_EXPANSIONS)
        throw refuse(`A command includes over ${MOST_EXPANSIONS} response files.`);
      expand(dialect.split(file.content), chain);
    }
  }

  expand(args, []);
  return { args: result, expanded: expansions > 0 };
}
