// Excerpts of what programs printed. Secrets are masked before lines are cut, since part of one is not recognized.
import { stripVTControlCharacters } from 'node:util';
import { sharedText, type Detail, type Excerpt } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { readRange, statOf } from './files.js';
import { shareOutput } from './sharing.js';

const TAIL_BYTES = 1 << 20;
/** Linux holds an environment variable to this size. */
const LONGEST_SECRET = 1 << 17;
const LONGEST_LINE = 300;
const SHOWN_LINES = 14;
const TROUBLE =
  /\berror\b(?![-=_.])|undefined (reference|symbol)|not found|No such file|panicked at|\*\*\* /i;

/** `text` has been through `redact`. */
export const excerptOf = (text: string): Excerpt => ({ local: text, shared: shareOutput(text) });

/** Cargo has rustc print JSON, a message on each line, and with `--message-format=json` wraps that in its own. */
const RUST_MESSAGE =
  /^\{"(?:\$message_type"|reason":"compiler-|message":".*"spans":|artifact":".*"emit":).*\}\r?$/gm;

/** Replaces each JSON message with the text that rustc would have printed. A notice of an artifact has none. */
export const withRustRendered = (text: string): string =>
  text.replace(RUST_MESSAGE, (line) => {
    try {
      const parsed = JSON.parse(line) as { rendered?: unknown; message?: { rendered?: unknown } };
      const rendered = parsed.rendered ?? parsed.message?.rendered;
      return typeof rendered === 'string' ? rendered : '';
    } catch {
      return line;
    }
  });

/** The lines around the first sign of trouble, or else the last lines. */
export function errorExcerpt(text: string): Excerpt {
  const lines = redact(stripVTControlCharacters(withRustRendered(text)))
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '')
    .map((line) => (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line));
  // Configure checks print "not found" about things that do not matter.
  const first = lines.findIndex((line) => TROUBLE.test(line) && !/^(checking |-- )/.test(line));
  const tail = Math.max(0, lines.length - SHOWN_LINES);
  const start = first < 0 ? tail : Math.min(tail, Math.max(0, first - 2));
  const shown =
    first < 0 || first - 2 >= tail - 4
      ? lines.slice(start)
      : [...lines.slice(start, start + SHOWN_LINES - 4), '…', ...lines.slice(-4)];
  return excerptOf(shown.join('\n'));
}

/** An excerpt on one line, for use in a message: its first error, or else its start. */
export function firstErrorLine(detail: Detail): string {
  const text = sharedText(detail);
  return /^.*(error|undefined).*/im.exec(text)?.[0] ?? text.split('\n').slice(0, 2).join('; ');
}

/** Paths under `root`, the folder that the command ran in, become relative. */
export function logExcerpt(log: string, root?: string): Excerpt {
  const size = statOf(log)?.size ?? 0;
  const start = Math.max(0, size - TAIL_BYTES);
  const tail = size > 0 ? readRange(log, start, TAIL_BYTES).toString() : '';
  const text = root === undefined ? tail : tail.replaceAll(`${root}/`, '');
  // The tail may begin inside a secret.
  return errorExcerpt(start > 0 ? redact(stripVTControlCharacters(text)).slice(LONGEST_SECRET) : text);
}
