import { chunks } from './files.js';

/** The lines of a text file that may be larger than a string can be. */
export function* linesOf(file: string): Generator<string> {
  const decoder = new TextDecoder();
  let unfinished = '';
  for (const chunk of chunks(file)) {
    const lines = (unfinished + decoder.decode(chunk, { stream: true })).split(/\r?\n/);
    unfinished = lines.pop() ?? '';
    yield* lines;
  }
  yield unfinished;
}
