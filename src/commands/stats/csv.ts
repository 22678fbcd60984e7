import { compare, compareByFile, type Filter, type LabelledStats } from './comparison.js';

/** A spreadsheet would read these as a formula, a number, a date or a boolean. */
const NOT_PLAIN_TEXT =
  /^([^\p{L}_/<]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s./-]*\d+$)/iu;

export function csvCell(value: string | number): string {
  if (typeof value === 'number') return String(value);
  const text = NOT_PLAIN_TEXT.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

const KINDS = { counters: 'counter', remarks: 'remark', timings: 'seconds' };

/** One row for each figure of each file, so that a column's sum is the build's, and one for each miss. */
export function printCsv(sides: readonly LabelledStats[], filter: Filter): string {
  const rows: (string | number)[][] = [
    ['kind', 'file', 'line', 'pass', 'name', ...sides.map(({ label }) => label)],
  ];
  for (const { measure, file, pass, name, values } of compareByFile(sides, filter))
    rows.push([KINDS[measure], file, '', pass, name, ...values]);
  for (const { kind, file, line, callee, reason, hotness, ...miss } of compare(sides, filter).misses) {
    const name = `${callee === undefined ? 'loop' : callee} in ${miss.function}: ${reason}`;
    rows.push([kind, file, line, '', name, ...sides.slice(1).map(() => ''), hotness]);
  }
  return rows.map((row) => `${row.map(csvCell).join(',')}\r\n`).join('');
}
