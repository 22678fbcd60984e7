// A result as GitHub Actions shows it: a step summary in Markdown, and annotations.
import { withLabels } from '../tune/labels.js';
import type { Diagnostic } from '../base/diagnostic.js';
import { percent } from '../base/wording.js';
import type { Result } from '../commands/result.js';
import type { Tuning } from '../commands/tune.js';
import {
  describeMemory,
  describeRole,
  describeValues,
  measurementName,
  describeSpeedup,
} from '../workload/measure/wording.js';
import { conclusionOf, fileCount } from './verdict.js';

/** Escapes Markdown, so that names and messages appear literally, even in a table. */
const plain = (text: string) => text.replace(/[\\`*_[\]<>|&~#!@$]/g, '\\$&').replace(/\s*[\r\n]\s*/g, ' ');

function table(columns: string[], rows: string[][]): string[] {
  const line = (cells: string[]) => `| ${cells.join(' | ')} |`;
  return rows.length === 0
    ? []
    : [[columns, columns.map(() => '---'), ...rows.map((row) => row.map(plain))].map(line).join('\n')];
}

export function stepSummary(result: Result & Partial<Tuning>): string {
  const { headline, facts } = conclusionOf(result);
  const { measurements, recipes = [], languages, diagnostics } = result;
  const blocks = [
    `### pgokit: ${plain(headline)}`,
    plain(facts.join(' ')),
    ...table(
      ['Workload', 'Speed-up', 'Quantity', 'Baseline -> optimized', 'Peak memory', 'Rounds'],
      measurements.map((each) => [
        measurementName(each),
        describeSpeedup(each),
        describeRole(each),
        describeValues(each),
        each.peakMemory ? describeMemory(each.peakMemory) : '',
        String(each.samples.length),
      ]),
    ),
    ...table(
      ['Recipe', 'Speed-up', 'Outcome'],
      withLabels(recipes).map(({ label, speedup, outcome, reason }) => [
        label,
        speedup ? describeSpeedup(speedup) : '',
        reason ?? outcome,
      ]),
    ),
    ...table(
      ['Language', 'Toolchain', 'Files', 'Share of the profile', 'Match'],
      languages.map(({ language, toolchain, files, share, match }) => [
        language,
        toolchain,
        String(fileCount(files)),
        percent(share),
        match === null ? '' : percent(match),
      ]),
    ),
    ...table(
      ['Diagnostic', 'Message', 'Fix'],
      diagnostics.map(({ severity, id, message, fix }) => [`${severity}: ${id}`, message, fix]),
    ),
  ];
  return `${blocks.join('\n\n')}\n\n`;
}

const LEVELS = { error: 'error', warning: 'warning', note: 'notice' };

export function annotation({ severity, id, message, fix }: Diagnostic): string {
  const escaped = `${message}\nFix: ${fix}`
    .replaceAll('%', '%25')
    .replaceAll('\r', '%0D')
    .replaceAll('\n', '%0A');
  return `::${LEVELS[severity]} title=pgokit ${id}::${escaped}`;
}
