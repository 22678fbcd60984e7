import { chunks, isFile } from './files.js';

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

/** Reads a file with one JSON value on each line, if it exists. A line that a crash truncated is skipped. */
export function* readJsonLines(file: string): Generator {
  for (const line of isFile(file) ? linesOf(file) : []) {
    try {
      if (line) yield JSON.parse(line);
    } catch {
      continue;
    }
  }
}
