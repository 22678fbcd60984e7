// A reused compile repeats its messages, which quote lines of the sources with their comments. So those lines are part of
// its key, byte for byte.
import fs from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { unique } from '../../base/collections.js';
import { sha256 } from '../../base/digest.js';
import { isFile } from '../../system/files.js';

/** The files that a compiler's messages point into, and the numbers of the lines that they name or show in any of them. */
export function quotedIn(stderr: string): { files: string[]; lines: number[] } {
  const text = stripVTControlCharacters(Buffer.from(stderr, 'latin1').toString());
  return {
    files: unique(text.match(/^\S.*?(?=:\d+:)/gm) ?? []),
    lines: unique(text.match(/(?<=:)\d+(?=:)|(?<=^ *)\d+(?= \|)/gm) ?? []).map(Number),
  };
}

export function digestOfLines(file: string, numbers: readonly number[]): string {
  const lines = isFile(file) ? fs.readFileSync(file, 'latin1').split('\n') : [];
  return sha256(numbers.map((number) => lines[number - 1]).join('\n'));
}
