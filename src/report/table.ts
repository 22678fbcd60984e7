// A table of findings, apart from how it is shown. Each table is defined once, and the terminal, the HTML report and
// the CI summary each have one function that lays out any table.
import { describeBytes, duration, percent, ratioWithInterval } from '../base/wording.js';

/** A numeric cell is sorted by `value` and shown as `text`. `bar` is a fraction of the column's width. */
export type Cell = string | undefined | { value: number; text: string; bar?: number };

export interface Table {
  title: string;
  columns: { heading: string; isNumeric: boolean }[];
  rows: Cell[][];
}

export const cellText = (cell: Cell): string => (typeof cell === 'object' ? cell.text : (cell ?? ''));

/** Leaves out the columns that are empty in every row. */
export function tableFrom(title: string, headings: readonly string[], rows: readonly Cell[][]): Table {
  const isUsed = headings.map((_, column) => rows.some((row) => cellText(row[column])));
  const used = <T>(row: readonly T[]) => row.filter((_, column) => isUsed[column]);
  const columns = headings.map((heading, column) => ({
    heading,
    isNumeric: rows.some((row) => typeof row[column] === 'object'),
  }));
  return { title, columns: used(columns), rows: rows.map(used) };
}

/** A row for each item. `columns` maps each heading to the function that makes its cell. */
export function tableOf<T>(
  title: string,
  items: readonly T[],
  columns: Record<string, (item: T) => Cell>,
): Table {
  const rows = items.map((item) => Object.values(columns).map((cell) => cell(item)));
  return tableFrom(title, Object.keys(columns), rows);
}

/** Makes a kind of numeric cell, which is empty if the value is unknown. */
export const numeric =
  (spell: (value: number) => string) =>
  (value: number | null | undefined): Cell =>
    value === null || value === undefined ? undefined : { value, text: spell(value) };

export const cells = {
  count: numeric(wholeNumber),
  bytes: numeric(describeBytes),
  seconds: numeric(duration),
  share: (value: number | null | undefined): Cell =>
    value === null || value === undefined ? undefined : { value, text: percent(value), bar: value },
  ratio: (interval: { ratio: number; low: number; high: number } | null | undefined): Cell =>
    interval ? { value: interval.ratio, text: ratioWithInterval(interval) } : undefined,
};

export function wholeNumber(value: number): string {
  return Math.round(value).toLocaleString('en-US');
}
