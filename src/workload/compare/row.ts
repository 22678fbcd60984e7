// Splits a line into its words and the punctuation around them, and recognizes readings of a clock.
import { availableParallelism } from 'node:os';
import type { Line } from './finding.js';

export interface Row {
  line: Line;
  /** The punctuation, less all padding. Lines that one `printf` made share it. */
  outline: string;
  /** A number and its unit of time are one word. */
  words: string[];
  /** The words, with undefined for each reading of a clock that is so coarse that it may repeat by chance. */
  values: (string | undefined)[];
}

const LETTER = String.raw`[\w\x80-\xff]`;
const NUMBER = String.raw`(?:(?<![^\s(])\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?`;
const SECONDS_IN: [string, number][] = [
  ['ps', 1e-12],
  ['ns(?:ecs?)?|nanoseconds?', 1e-9],
  [String.raw`(?:u|\xc2\xb5|\xce\xbc)s(?:ecs?)?|microseconds?`, 1e-6],
  ['ms(?:ecs?)?|milliseconds?', 1e-3],
  ['s(?:ecs?|econds?)?|(?<=\\d)(?:user|system|elapsed)', 1],
  ['min(?:s|utes?)?', 60],
];
const UNIT = SECONDS_IN.map(([names]) => names).join('|');
const DURATION = String.raw`(?:(\d{1,3})m ?)?(${NUMBER}) ?(${UNIT})(?!${LETTER})`;
/** Lengths and angles per second are no speed of the program's, and a bit rate is what an encoder computes. */
const RATE = String.raw`(?:${NUMBER}|inf) ?(?!(?:[kcm]?m|ft|rad|deg|[kKMG]?b(?:its?)?)/)(?:[kMG] )?[A-Za-z]{0,16}(?:/| per )s(?:ec|econd)?(?!${LETTER})`;
const STOPWATCH = String.raw`\d+:\d\d:\d\d(?:\.\d+)?(?!${LETTER})|\d+:\d\d\.\d\d(?:elapsed)?(?!${LETTER})`;
const WORD = new RegExp(
  String.raw`(${RATE})|(${STOPWATCH})|${DURATION}|(?:(?<!${LETTER}|-)[-+])?${NUMBER}(?!${LETTER})|${LETTER}+`,
  'g',
);
const UNITS = SECONDS_IN.map(([names, seconds]) => ({
  pattern: new RegExp(`^(?:${names.replace('(?<=\\d)', '')})$`),
  seconds,
}));

const TIME_LABEL =
  /(^|_)(elapsed|took|duration|latency|(run|wall|cpu)?time|sec(ond)?s)(_[mun]?s)?$|_[mun]s$/i;
/** Spares most lines the search for a label. */
const PART_OF_LABEL = /time|sec|took|elapsed|duration|latency|[mun]s\b|^(real|user|sys) /i;
const FILLER = /^([mun]?s|sec|was|is|in|taken|spent|used)$/;
const POSIX_TIME = /^(real|user|sys) \d+\.\d\d\s*$/;

/** A measured time with more digits than this does not come out the same twice. */
const COARSE_DIGITS = 3;
/** A workload may print the time of something that began before it. */
const SLACK_SECONDS = 60;
const CORES = availableParallelism();

export const isNumber = (word: string): boolean => /^[-+]?\d+(\.\d+)?$/.test(word);

/** Zeros at the end of a fraction are the format's, as in the 0.030000 of `%f`. */
export const isCoarse = (number: string): boolean =>
  number.replace(/(\.\d*?)0+$/, '$1').replace(/^[-+0.,]+|[.,]/g, '').length <= COARSE_DIGITS;

/** A time of day, or a Unix time, since pgokit started. A test script may print `date`, or a makefile compile it into a banner. */
export function isRecent(word: string): boolean {
  const [now, age] = [Date.now() / 1000, process.uptime() + 1];
  if (/^\d{10}$/.test(word)) return now - Number(word) >= 0 && now - Number(word) <= age;
  if (!/^\d\d:\d\d:\d\d$/.test(word)) return false;
  const seconds = word.split(':').reduce((total, part) => total * 60 + Number(part), 0);
  return [0, new Date().getTimezoneOffset() * 60].some((offset) => (now - offset - seconds) % 86_400 <= age);
}

export function parseRow(line: Line, runSeconds: number): Row {
  const { text } = line;
  const [words, values] = [[] as string[], [] as Row['values']];
  const longest = runSeconds * CORES + SLACK_SECONDS;
  const mayHaveLabel = PART_OF_LABEL.test(text);
  let [outline, end] = ['', 0];
  const addPunctuation = (until: number) => {
    for (; end < until; end++) {
      const mark = text.charAt(end);
      if (mark > ' ' && !outline.endsWith(mark)) outline += mark;
    }
  };
  for (let match = WORD.exec(text); match; match = WORD.exec(text)) {
    const isClock =
      (match[1] ?? match[2] ?? match[4]) === undefined
        ? mayHaveLabel &&
          isNumber(match[0]) &&
          isCoarse(match[0]) &&
          (isLabelledTime(words) || POSIX_TIME.test(text))
        : isCoarseClock(match, longest);
    addPunctuation(match.index);
    outline += 'w';
    end = WORD.lastIndex;
    words.push(match[0]);
    values.push(isClock ? undefined : match[0]);
  }
  addPunctuation(text.length);
  return { line, outline, words, values };
}

function isCoarseClock(match: RegExpExecArray, longest: number): boolean {
  const [, rate, stopwatch, minutes = 0, amount, unit] = match;
  if (stopwatch) {
    const parts = stopwatch.replace('elapsed', '').split(':');
    const seconds = parts.reduce((total, part) => total * 60 + Number(part), 0);
    return seconds <= longest && (Number.isInteger(seconds) || isCoarse(parts.join('')));
  }
  if (!amount || !unit) return rate !== undefined;
  return isCoarse(amount) && 60 * Number(minutes) + secondsOf(amount, unit) <= longest;
}

const secondsOf = (amount: string, unit: string): number =>
  parseFloat(amount) * (UNITS.find(({ pattern }) => pattern.test(unit))?.seconds ?? 1);

function isLabelledTime(before: readonly string[]): boolean {
  const label = before.slice(-3).findLast((word) => !FILLER.test(word));
  return label !== undefined && TIME_LABEL.test(label.replace(/(?<=[a-z])(?=[A-Z])/g, '_'));
}
