// Splits a line for /bin/sh or cmd.exe into simple commands and their words. Nothing is expanded or run, and no line is
// refused: an unclosed quote reaches to the end. `if`, `for` and the like are ordinary words here.
//
// No library fits. sh-syntax returns only the positions of statements, shlex knows no operators, and neither reads cmd.exe.
import { isWindows } from './platform.js';

declare const opaque: unique symbol;

/**
 * A command line of the user's, which may hold passwords. It is a string at run time, but not to the type checker, so
 * it cannot get into a message or a result by accident. `shareCommand` gives the text that may be shown.
 */
export interface ShellLine {
  readonly [opaque]: true;
}

export const shellLine = (text: string): ShellLine => text as unknown as ShellLine;

/** For running or parsing the line, and never for showing it. */
export const unsafeText = (line: ShellLine | string): string => line as string;

export interface ShellWord {
  /** As it was written. */
  raw: string;
  /** Without quotes and escapes. Variables and substitutions stay as they were written. */
  text: string;
  /** The operator in front of a redirection's target, such as `2>` or `<<`. */
  redirection?: string;
}

export interface SimpleCommand {
  words: ShellWord[];
  /** What ends it: `&&`, `|`, `;`, a bracket, a line break and so on, or nothing at the end of the line. */
  operator: string;
  /** The offset just after the operator. */
  end: number;
}

const SH = {
  blank: /(?:[ \t\r]|\\\n)*(?:#.*)?/y,
  operator: /&&|\|\||;;|[;&|()\n]/y,
  endsWord: ' \t\r\n;&|)<>',
  escape: '\\',
  closers: { "'": "'", '"': '"', '`': '`', '(': ')', '$(': ')', '${': '}' } as Partial<
    Record<string, string>
  >,
};
const CMD: typeof SH = {
  blank: /(?:[ \t\r]|\^\r?\n)*/y,
  operator: /&&|\|\||[&|()\n]/y,
  endsWord: ' \t\r\n&|)<>',
  escape: '^',
  closers: { '"': '"', '(': ')' },
};
const REDIRECTION = /\d?(?:<<[<-]?|[<>]&|>[>|]|<>|[<>])/y;

/** Comments and the bodies of here-documents are left out. */
export function parseShellLine(source: ShellLine | string, forCmd = isWindows): SimpleCommand[] {
  const [line, dialect] = [unsafeText(source), forCmd ? CMD : SH];
  const commands: SimpleCommand[] = [];
  const delimiters: string[] = [];
  let words: ShellWord[] = [];
  let at = 0;
  const take = (pattern: RegExp) => {
    pattern.lastIndex = at;
    const found = pattern.exec(line)?.[0];
    at += found?.length ?? 0;
    return found;
  };
  for (take(dialect.blank); at < line.length; take(dialect.blank)) {
    const operator = take(dialect.operator);
    if (operator === undefined) {
      const redirection = take(REDIRECTION);
      take(dialect.blank);
      const word = wordAt(line, at, dialect);
      at += word.raw.length;
      words.push({ ...word, redirection });
      if (/^\d?<<-?$/.test(redirection ?? '')) delimiters.push(word.text);
      continue;
    }
    if (words.length > 0 || operator !== '\n') commands.push({ words, operator, end: at });
    words = [];
    while (operator === '\n' && delimiters.length > 0 && at < line.length)
      if (take(/[^\n]*\n?/y)?.replace(/^\t+|\r?\n$/g, '') === delimiters[0]) delimiters.shift();
  }
  return words.length > 0 ? [...commands, { words, operator: '', end: at }] : commands;
}

function wordAt(line: string, start: number, dialect: typeof SH): ShellWord {
  /** The characters that close what is open, with the innermost last. */
  const open: string[] = [];
  let [at, text] = [start, ''];
  while (at < line.length) {
    const [character, pair, closer] = [line.charAt(at), line.slice(at, at + 2), open.at(-1)];
    if (closer === undefined && dialect.endsWord.includes(character)) break;
    const isLiteral = closer === "'" || (closer === '"' && dialect === CMD);
    const isEscape =
      !isLiteral && character === dialect.escape && (closer !== '"' || /^.["$`\\\n]/.test(pair));
    const piece = isEscape || (!isLiteral && pair in dialect.closers) ? pair : character;
    // Double quotes leave only substitutions special.
    const opens = isLiteral || (closer === '"' && /^['(]/.test(piece)) ? undefined : dialect.closers[piece];
    at += piece.length;
    if (piece === closer) open.pop();
    else if (opens) open.push(opens);
    const isQuote = (piece === closer || opens !== undefined) && /^["']/.test(piece);
    if (!isQuote) text += isEscape ? pair.slice(1).replace('\n', '') : piece;
  }
  return { raw: line.slice(start, at), text };
}

/** Every word that may name a program or a file, also inside `sh -c '...'` and `$(...)`. */
export const allWords = (line: ShellLine | string): string[] =>
  parseShellLine(line).flatMap(({ words }) =>
    words.flatMap(({ text }) => [...new Set([text, ...text.split(/[\s;&|()<>`"']+/).filter(Boolean)])]),
  );

/** Whether a command runs no other command for its words, and is no part of an `if`, a loop or a function. */
export const isSelfContained = ({ words }: SimpleCommand): boolean =>
  words.length > 0 &&
  !/^(if|while|until|for|case|function|[{!]|\[\[)$/.test(words[0]?.raw ?? '') &&
  words.every(({ raw, redirection }) => !/\$\(|`|\(\)/.test(raw) && !redirection?.includes('<<'));
