// Tables of numbers.
import { indent, table, type Style } from './style.js';

/** The value of --top. */
export type Top = Record<'top', number>;

export const wholeNumber = (value: number): string => Math.round(value).toLocaleString('en-US');

/** Cuts out the middle, because long C++ names can differ at either end. */
export function shortened(text: string, length: number): string {
  const line = text.replace(/\s+/g, ' ');
  return line.length <= length ? line : `${line.slice(0, length * 0.7)}…${line.slice(-length * 0.3 + 1)}`;
}

/** A titled table whose first row is its heading. Columns from `firstNumber` on are aligned to the right. */
export function figureTable(title: string, rows: string[][], firstNumber: number, style: Style): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  const aligned = rows.map((row) =>
    row.map((cell, column) => (column < firstNumber ? cell : cell.padStart(widths[column] ?? 0))),
  );
  const lines = table(aligned).map((line, index) => indent(index === 0 ? style('dim', line) : line));
  return ['', style('bold', title), ...lines];
}

export const andMore = (total: number, shown: number): string[] =>
  total > shown ? [`  and ${wholeNumber(total - shown)} more`] : [];
