// Parses the output of GCC's -fdump-statistics-stats and -ftime-report (gcc/statistics.cc and timevar.cc).
import { addTo, count, type Figures } from '../reports/figures.js';

/** A pass that runs several times is summed over its instances. */
export function addGccStatistics(text: string, { counters }: Figures): void {
  for (const [, pass = '', name = '', amount] of text.matchAll(/^-?\d+ (.+?) "(.*)" (\d+)\r?$/gm)) {
    // A histogram bucket, such as "Iterations == 3", does not count an optimization.
    if (!/ == -?\d+$/.test(name)) count(counters, pass, name, Number(amount));
  }
}

/** The heading may be translated, but the rows are not. */
const TIME_REPORT =
  /(?:\r?\n)?^.*\bwall +GGC\r?\n((?: .*\r?\n)*?) TOTAL +:.*\r?\n(?:Extra diagnostic checks.*\n.*\n)?/gm;
/** These overlap the other timers, and would count the same time twice. */
const OVERLAPPING = /^(phase |\||`|callgraph (functions expansion|ipa passes)$)/;

/** Reads the time reports in GCC's stderr, and returns the rest of it. */
export function takeGccTimes(text: string, { timings }: Figures): string {
  return text.replace(TIME_REPORT, (_, rows: string) => {
    for (const [, name = '', columns = ''] of rows.matchAll(/^ (.+?) *:( +\d+\.\d+ .*)/gm)) {
      // User, system and wall time, or from GCC 15 wall time alone.
      const [first = 0, system = 0] = (columns.match(/\d+\.\d+/g) ?? []).map(Number);
      if (!OVERLAPPING.test(name)) addTo(timings, name, first + system);
    }
    return '';
  });
}
