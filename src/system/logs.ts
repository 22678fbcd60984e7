// Excerpts of what programs printed. Secrets go first, since part of one is no longer recognized.
import { stripVTControlCharacters } from 'node:util';
import { redact } from '../base/redaction.js';
import { readRange, statOf } from './files.js';

const TAIL_BYTES = 1 << 20;
/** Linux holds an environment variable to this size. */
const LONGEST_SECRET = 1 << 17;
const LONGEST_LINE = 300;
const TROUBLE =
  /\berror\b(?![-=_.])|undefined (reference|symbol)|not found|No such file|panicked at|\*\*\* /i;

/** The lines around the first sign of trouble, or else the last lines. */
export function tellingLines(text: string, count = 14): string {
  const lines = redact(stripVTControlCharacters(text))
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '')
    .map((line) => (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line));
  // Configure checks print "not found" about things that do not matter.
  const first = lines.findIndex((line) => TROUBLE.test(line) && !/^(checking |-- )/.test(line));
  const tail = Math.max(0, lines.length - count);
  if (first < 0 || first - 2 >= tail - 4)
    return lines.slice(first < 0 ? tail : Math.min(tail, Math.max(0, first - 2))).join('\n');
  const start = Math.max(0, first - 2);
  return [...lines.slice(start, start + count - 4), '…', ...lines.slice(-4)].join('\n');
}

/** An excerpt on one line: its first error, or else its start. */
export const gistOf = (excerpt: string): string =>
  /^.*(error|undefined).*/im.exec(excerpt)?.[0] ?? excerpt.split('\n').slice(0, 2).join('; ');

export function logExcerpt(log: string): string {
  const size = statOf(log)?.size;
  if (!size) return '';
  const start = Math.max(0, size - TAIL_BYTES);
  const text = readRange(log, start, TAIL_BYTES).toString();
  // The tail may begin inside a secret.
  return tellingLines(start > 0 ? redact(stripVTControlCharacters(text)).slice(LONGEST_SECRET) : text);
}
