// Reads the scores that a workload prints, with their units. No I/O.
import { stripVTControlCharacters } from 'node:util';
import { groupBy } from '../../base/collections.js';
import type { Metric } from '../../config/schema.js';
import { geometricMean } from './statistics.js';

export interface Figure {
  /** In the unit without its prefix: 2 ms is 0.002 s. */
  value: number;
  /** Empty if none was printed. */
  unit: string;
  /** The value of its last printed digit. */
  step: number;
}

export interface Score extends Figure {
  /** Empty for a workload's only score. */
  name: string;
}

/** The lines as they would be left on a terminal, where a carriage return lets one line overwrite another. */
export const shownLines = (output: string): string[] =>
  // libtest ends a colour with an escape sequence that selects the character set, which Node does not strip.
  stripVTControlCharacters(output.replaceAll('\x1b(B', ''))
    .split('\n')
    .map((line) => line.split('\r').findLast((part) => part.trim() !== '') ?? '');

const SECONDS = new Map(
  Object.entries({
    ps: 1e-12,
    ns: 1e-9,
    us: 1e-6,
    µs: 1e-6,
    μs: 1e-6,
    ms: 1e-3,
    s: 1,
    min: 60,
    mins: 60,
    minutes: 60,
  }),
);
const NUMBER = /^\s*\+?(\d[\d,_']*\.?\d*|\.\d+)(e[+-]?\d+)?/i;

/** Programs change prefix with the size of a number, so 990 kB/s may have to be compared with 1.01 MB/s. */
function unitOf(word: string): { scale: number; unit: string } {
  const [, time = '', per] = /^([^/]+?)(?:ecs?|econds?)?(\/.+)?$/.exec(word) ?? [];
  const seconds = SECONDS.get(time);
  if (seconds !== undefined) return { scale: seconds, unit: `s${per ?? ''}` };
  const [, prefix, isBinary, unit = ''] =
    /^([kKMGT])(i)?((?:[Bb]|bits?|[bn]ps|Hz|FLOPS?|[Ff]lops?|I?OPS|(?:ops?|req|items)?(?=\/))(?:\/.+)?)?$/.exec(
      word,
    ) ?? [];
  if (prefix === undefined) return { scale: 1, unit: /^B$|\//.test(word) ? word : '' };
  return { scale: (isBinary ? 1024 : 1000) ** ('KMGT'.indexOf(prefix.toUpperCase()) + 1), unit };
}

/** Reads a number, and the unit in the text that follows it. Undefined unless the number is above zero. */
export function readFigure(text: string, following = ''): Figure | undefined {
  // Go and the shell's `time` print 62.5 seconds as 1m2.5s.
  const [, hours = 0, minutes, seconds] = /^\s*(?:(\d+)h)?(\d+)m ?([\d.]+)s\b/.exec(text + following) ?? [];
  if (seconds !== undefined) {
    const whole = 3600 * Number(hours) + 60 * Number(minutes) + Number(seconds);
    return readFigure(whole.toFixed(seconds.split('.')[1]?.length), 's');
  }
  const [written, digits, exponent = ''] = NUMBER.exec(text) ?? [];
  if (written === undefined || digits === undefined) return undefined;
  // A comma that does not set off thousands is a decimal comma.
  const plain = digits.replace(/^(0|\d+(?!,\d{3}$)),(\d+)$/, '$1.$2').replace(/[,_']/g, '');
  const word = /^ *([\p{L}/]+)/u.exec(text.slice(written.length) + following)?.[1];
  const { scale, unit } = unitOf(word ?? '');
  const value = Number(plain + exponent) * scale;
  const step = Number(`1${exponent}`) * 10 ** -(plain.split('.')[1]?.length ?? 0) * scale;
  return value > 0 && value < Infinity ? { value, unit, step } : undefined;
}

/** One score for each name. Several scores with one name, such as repetitions, give their geometric mean. */
export const mergedByName = (scores: readonly Score[]): Score[] =>
  [...groupBy(scores, ({ name }) => name).values()].map((alike) =>
    alike.length === 1
      ? alike[0]
      : {
          ...alike[0],
          value: geometricMean(alike.map(({ value }) => value)),
          step: geometricMean(alike.map(({ step }) => step)),
        },
  );

export function metricScores({ pattern }: Metric, lines: readonly string[]): Score[] {
  const text = lines.join('\n');
  const scores = [...text.matchAll(new RegExp(pattern, 'dgm'))].flatMap(({ indices, groups }) => {
    const number = indices?.slice(1).find((range) => range !== indices.groups?.name);
    const figure = number && readFigure(text.slice(...number), text.slice(number[1], number[1] + 40));
    return figure ? { ...figure, name: groups?.name?.trim() ?? '' } : [];
  });
  return mergedByName(scores);
}
