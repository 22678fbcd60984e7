// A result as GitHub Actions shows it: a step summary in Markdown, and annotations.
import type { Diagnostic } from '../base/diagnostic.js';
import type { Result } from '../commands/result.js';
import type { Tuning } from '../commands/tune.js';
import { languagesTable, measurementsTable, recipesTable } from './result-tables.js';
import { cellText, tableOf, type Table } from './table.js';
import { conclusionOf } from './verdict.js';

/** Escapes Markdown, so that names and messages appear literally, even in a table. */
const plain = (text: string) => text.replace(/[\\`*_[\]<>|&~#!@$]/g, '\\$&').replace(/\s*[\r\n]\s*/g, ' ');

function markdown({ columns, rows }: Table): string {
  const texts = rows.map((row) => row.map(cellText).map(plain));
  return [columns.map(({ heading }) => heading), columns.map(() => '---'), ...texts]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

export function stepSummary(result: Result & Partial<Tuning>): string {
  const { headline, facts } = conclusionOf(result);
  const diagnostics = tableOf('Diagnostics', result.diagnostics, {
    diagnostic: ({ severity, id }) => `${severity}: ${id}`,
    message: ({ message }) => message,
    fix: ({ fix }) => fix,
  });
  const tables = [
    measurementsTable(result),
    recipesTable(result.recipes ?? []),
    languagesTable(result),
    diagnostics,
  ]
    .filter(({ rows }) => rows.length > 0)
    .map(markdown);
  return `${[`### pgokit: ${plain(headline)}`, plain(facts.join(' ')), ...tables].join('\n\n')}\n\n`;
}

const LEVELS = { error: 'error', warning: 'warning', note: 'notice' };

export function annotation({ severity, id, message, fix }: Diagnostic): string {
  const escaped = `${message}\nFix: ${fix}`
    .replaceAll('%', '%25')
    .replaceAll('\r', '%0D')
    .replaceAll('\n', '%0A');
  return `::${LEVELS[severity]} title=pgokit ${id}::${escaped}`;
}
