// Reads any file as lines of bounded length.
import { chunks } from '../../system/files.js';
import type { Line } from './finding.js';

const LONGEST_LINE = 1 << 16;
/** A progress meter ends its lines with a carriage return. */
const LINE_BREAK = /\r\n?|\n/g;
/** A long line is cut after a count of words, not of bytes, so that a number of another width moves no later cut. */
const PIECE = /(?:[^\s,]*[\s,]+(?![\s,])){200}/y;

export function* linesOf(file: string): Generator<Line> {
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
