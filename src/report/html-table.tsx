import type { ComponentChild } from 'preact';
import type { Table } from './table.js';

/** Further rows are hidden behind "Show more", so that a report on 10,000 files opens quickly. */
const PAGE_ROWS = 50;
const WORTH_FILTERING = 12;

export function HtmlTable({ title, columns, rows }: Table): ComponentChild {
  if (rows.length === 0) return null;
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
              {columns.map(({ heading, isNumeric }) => (
                <th class={isNumeric ? 'number' : undefined}>
                  <button>{heading}</button>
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
