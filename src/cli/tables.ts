// Lays out tables for the terminal.
import { cellText, wholeNumber, type Table } from '../report/table.js';
import { indent, printable, type Style } from './style.js';

const LONGEST_NAME = 70;

/** Cuts out the middle, because long C++ names can differ at either end. */
export function shortened(text: string, length: number): string {
  const line = text.replace(/\s+/g, ' ');
  return line.length <= length ? line : `${line.slice(0, length * 0.7)}…${line.slice(-length * 0.3 + 1)}`;
}

export const andMore = (total: number, shown: number): string[] =>
  total > shown ? [`  and ${wholeNumber(total - shown)} more`] : [];

/** Rows with their columns lined up: numbers to the right, and text to the left. */
export function aligned(rows: readonly (readonly string[])[], columns: Table['columns'] = []): string[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  const padded = (cell: string, column: number) =>
    columns[column]?.isNumeric ? cell.padStart(widths[column] ?? 0) : cell.padEnd(widths[column] ?? 0);
  return rows.map((row) => printable(row.map(padded).join('  ')).trimEnd());
}

/** The headings and the rows. With `top`, only so many rows are shown, and long names are shortened. */
export function tableLines({ columns, rows }: Table, style: Style, top?: number): string[] {
  if (rows.length === 0) return [];
  const fitted = (text: string) => (top === undefined ? text : shortened(text, LONGEST_NAME));
  const shown = rows.slice(0, top).map((row) => row.map(cellText).map(fitted));
  const [headings = '', ...lines] = aligned([columns.map(({ heading }) => heading), ...shown], columns);
  return [style('dim', headings), ...lines];
}

/** A table under its title. An empty table prints nothing. */
export function titledTable(table: Table, style: Style, top?: number): string[] {
  const lines = tableLines(table, style, top).map((line) => indent(line));
  const more = andMore(table.rows.length, top ?? Infinity);
  return lines.length > 0 ? ['', style('bold', printable(table.title)), ...lines, ...more] : [];
}
