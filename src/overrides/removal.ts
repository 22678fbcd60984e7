// Removes flags from a command line, however they are spelled.
import { escapeRegExp } from '../base/wording.js';
import { printArguments, spelledFlags, type Argument } from '../toolchains/arguments/arguments.js';

type Parse = (words: readonly string[]) => Argument[];

/** `-D X` is `-DX`, `--param x` is `--param=x`, and in cl's dialect `/O2` is `-O2`. */
function spellings({ words, flag = '', value }: Argument): string[] {
  const joined = value === undefined ? [flag] : ['', ' ', '='].map((joint) => flag + joint + value);
  return [words.join(' '), ...joined];
}

/** In `patterns`, `*` matches any text. Input files and the flags that choose the output never match. */
export function flagMatcher(patterns: readonly string[], parse: Parse): (argument: Argument) => boolean {
  const expressions = parse(patterns)
    .flatMap((pattern) => (pattern.flag === undefined ? pattern.words : spellings(pattern)))
    .map((spelling) => new RegExp(`^${spelling.split('*').map(escapeRegExp).join('.*')}$`, 's'));
  return (argument) =>
    !/^(|-c|--|--?of?|-Fo:?|-T[cp]|-link|--out-dir|--emit)$/.test(argument.flag ?? '') &&
    spellings(argument).some((spelling) => expressions.some((expression) => expression.test(spelling)));
}

export function takeOut(
  args: readonly string[],
  parse: Parse,
  isUnwanted: (argument: Argument) => boolean,
): { kept: string[]; removed: string[] } {
  const parsed = parse(args);
  return {
    kept: printArguments(parsed.filter((argument) => !isUnwanted(argument))),
    removed: spelledFlags(parsed.filter(isUnwanted)),
  };
}
