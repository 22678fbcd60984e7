// Parses the output of GCC's -fdump-statistics-stats and -ftime-report (gcc/statistics.cc and timevar.cc).
import { addTo, count, emptyFigures, type Figures } from '../reports/figures.js';

/** A pass that runs several times is summed over its instances. */
export function addGccStatistics(text: string, { counters }: Figures): void {
  for (const [, pass = '', name = '', amount] of text.matchAll(/^-?\d+ (.+?) "(.*)" (\d+)\r?$/gm)) {
    // A histogram bucket, such as "Iterations == 3", does not count an optimization.
    if (!/ == -?\d+$/.test(name)) count(counters, pass, name, Number(amount));
  }
}

/** The heading may be translated, but the rows are not. */
const TIME_REPORT =
  /(?:\r?\n)?^.*\bwall +GGC\r?\n(?: .*\r?\n)*? TOTAL +:.*\r?\n(?:Extra diagnostic checks.*\n.*\n)?/gm;
/** These overlap the other timers, and would count the same time twice. */
const OVERLAPPING = /^(phase |\||callgraph (functions expansion|ipa passes)|TOTAL)/;
/** Analyses that run on behalf of a pass. With -ftime-report-details, their time is attributed to that pass. */
const SERVICE =
  /^(alias (stmt walking|analysis)|df |tree (SSA (incremental|rewrite|other)|operand scan)|dominance)/;
/** Up to GCC 14 the columns are user, system and wall time. From 15 there is only wall time. */
const ROW = /^ (`- )?(\S.*?) *: *(\d+\.\d+) \( *\d+%\)(?: +(\d+\.\d+) \()?/gm;

export function readGccTimes(report: string): [name: string, seconds: number][] {
  const { timings } = emptyFigures();
  let parent = '';
  for (const [, isChild, name = '', first, second = 0] of report.matchAll(ROW)) {
    const seconds = Number(first) + Number(second);
    if (!isChild) addTo(timings, (parent = name), seconds);
    else if (SERVICE.test(name) && !OVERLAPPING.test(parent)) {
      addTo(timings, parent, seconds);
      addTo(timings, name, -seconds);
    }
  }
  return Object.entries(timings).filter(([name]) => !OVERLAPPING.test(name));
}

/** Reads the time reports in GCC's stderr, and returns the rest of it. */
export function takeGccTimes(text: string, { timings }: Figures): string {
  return text.replace(TIME_REPORT, (report) => {
    for (const [name, seconds] of readGccTimes(report)) addTo(timings, name, seconds);
    return '';
  });
}
