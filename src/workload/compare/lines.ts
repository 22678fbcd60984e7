// Reads any file as lines of bounded length.
import { chunks } from '../../system/files.js';

/** A line as Latin-1 text, in which each byte is one character. It includes its line break. */
export interface Line {
  text: string;
  number: number;
}

const LONGEST_LINE = 1 << 16;
/** A progress meter ends its lines with a carriage return. XML may have no line breaks, so it is cut between tags. */
const LINE_BREAK = /\r\n?|\n|>(?=<[A-Za-z/])/g;
/** A long line is cut after a count of words, not of bytes, so that a number of another width moves no later cut. */
const PIECE = /(?:[^\s,]*[\s,]+(?![\s,])){200}/y;

export function* linesOf(file: string): Generator<Line, void> {
  let [rest, number] = ['', 1];
  function* take(isLast: boolean): Generator<Line> {
    let start = 0;
    // Short of the file's end, enough is kept back that the place of a chunk's end decides no cut.
    while (start < rest.length - (isLast ? 0 : 2 * LONGEST_LINE)) {
      const window = rest.slice(start, start + LONGEST_LINE);
      LINE_BREAK.lastIndex = PIECE.lastIndex = 0;
      let text = LINE_BREAK.test(window) ? window.slice(0, LINE_BREAK.lastIndex) : window;
      if (text.length > 400 && PIECE.test(text)) text = text.slice(0, PIECE.lastIndex);
      yield { text, number };
      if (text.endsWith('\n')) number++;
      start += text.length;
    }
    rest = rest.slice(start);
  }
  for (const chunk of chunks(file)) {
    rest += chunk.toString('latin1');
    yield* take(false);
  }
  yield* take(true);
}

/** The lines without the text that matches `ignore`. A line of which only white space is left is dropped. */
export function* linesWithout(file: string, ignore: readonly RegExp[]): Generator<Line, void> {
  if (ignore.length === 0) return yield* linesOf(file);
  for (const line of linesOf(file)) {
    const text = Buffer.from(line.text.replace(/\r?\n$|\r$/, ''), 'latin1').toString();
    const rest = ignore.reduce((left, pattern) => left.replace(pattern, ''), text);
    if (rest === text && !(text === '' && ignore.some((pattern) => ''.match(pattern)))) yield line;
    else if (/\S/.test(rest)) yield { ...line, text: Buffer.from(`${rest}\n`).toString('latin1') };
  }
}
