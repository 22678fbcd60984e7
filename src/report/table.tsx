import type { ComponentChild } from 'preact';
import { duration, percent, ratioWithInterval, describeBytes } from '../base/wording.js';

/** A numeric cell is sorted by `value` and shown as `text`. `bar` is a fraction of the column's width. */
export type Cell = string | undefined | { value: number; text: string; bar?: number };

const numeric =
  (spell: (value: number) => string) =>
  (value: number | null | undefined): Cell =>
    value === null || value === undefined ? undefined : { value, text: spell(value) };

export const cells = {
  count: numeric((value) => value.toLocaleString('en', { maximumFractionDigits: 3 })),
  bytes: numeric(describeBytes),
  seconds: numeric(duration),
  share: (value: number | null | undefined): Cell =>
    value === null || value === undefined ? undefined : { value, text: percent(value), bar: value },
  ratio: (interval: { ratio: number; low: number; high: number } | null | undefined): Cell =>
    interval ? { value: interval.ratio, text: ratioWithInterval(interval) } : undefined,
};

/** Further rows are hidden behind "Show more", so that a report on 10,000 files opens quickly. */
const PAGE_ROWS = 50;
const WORTH_FILTERING = 12;

export function Table({
  title,
  columns,
  rows,
}: {
  title: string;
  columns: string[];
  rows: Cell[][];
}): ComponentChild {
  if (rows.length === 0) return null;
  const isNumeric = columns.map((_, column) => rows.some((row) => typeof row[column] === 'object'));
  return (
    <div class="table" data-page={PAGE_ROWS}>
      <header>
        <h3>{title}</h3>
        {rows.length > WORTH_FILTERING && (
          <input type="search" placeholder="Filter" aria-label={`Filter ${title}`} />
        )}
      </header>
      <div class="scroll">
        <table aria-label={title}>
          <thead>
            <tr>
              {columns.map((name, column) => (
                <th class={isNumeric[column] ? 'number' : undefined}>
                  <button>{name}</button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row, index) => (
              <tr hidden={index >= PAGE_ROWS}>
                {row.map((cell) =>
                  typeof cell === 'object' ? (
                    <td
                      data-value={cell.value}
                      style={cell.bar === undefined ? undefined : `--bar:${(cell.bar * 100).toFixed(1)}%`}
                    >
                      {cell.text}
                    </td>
                  ) : (
                    <td>{cell}</td>
                  ),
                )}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <button class="more" hidden={rows.length <= PAGE_ROWS}>
        Show more
      </button>
    </div>
  );
}
