import fs from 'node:fs';
import { isFile } from './files.js';

/** Reads a file with one JSON value on each line. A line that a crash truncated is skipped. */
export function* readJsonLines(file: string): Generator {
  const bytes = isFile(file) ? fs.readFileSync(file) : Buffer.alloc(0);
  for (let start = 0, end; (end = bytes.indexOf('\n', start)) >= 0; start = end + 1) {
    try {
      yield JSON.parse(bytes.toString('utf8', start, end));
    } catch {
      continue;
    }
  }
}
