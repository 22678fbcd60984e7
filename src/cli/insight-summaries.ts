// What `stats`, `size` and `coverage` print on stdout.
import { duration, percent, plural } from '../base/wording.js';
import type { Insights } from '../report/findings.js';
import * as tables from '../report/insight-tables.js';
import { wholeNumber } from '../report/table.js';
import type { Miss } from '../toolchains/reports/misses.js';
import { indent, printable, type Style } from './style.js';
import { aligned, andMore, shortened, titledTable } from './tables.js';

/** The value of --top. */
type Top = Record<'top', number>;

export function summarizeStats({ stats }: Insights, style: Style, { top }: Top): string[] {
  if (!stats) return [];
  const misses = (title: string, kind: Miss['kind']) => {
    const all = stats.misses.filter((miss) => miss.kind === kind);
    return all.length > 0 ? ['', style('bold', title), ...listMisses(all, style, Math.ceil(top / 3))] : [];
  };
  const totals = stats.sides.map(({ label, files, cpuSeconds }) => [
    `${label}:`,
    `${plural(files, 'file')}, ${duration(cpuSeconds)} of CPU time, including the time to write these reports`,
  ]);
  return [
    ...aligned(totals),
    ...tables.statsTables(stats).flatMap((table) => titledTable(table, style, top)),
    ...misses('Hottest calls that were not inlined', 'not-inlined'),
    ...misses('Hottest loops that were not vectorized', 'not-vectorized'),
  ];
}

/** A table row would be too wide, so each miss has a line for its place, its source and its reason. */
function listMisses(misses: readonly Miss[], style: Style, top: number): string[] {
  const width = wholeNumber(misses[0]?.hotness ?? 0).length;
  const margin = ' '.repeat(width + 4);
  const lines = misses.slice(0, top).flatMap((miss) => {
    const count = wholeNumber(miss.hotness).padStart(width);
    const place = miss.line > 0 ? `${miss.file}:${miss.line}:${miss.column}` : miss.unit;
    const subject = miss.callee === undefined ? '' : `${shortened(miss.callee, 60)} `;
    return [
      printable(`  ${count}  ${place}  ${subject}in ${shortened(miss.function, 60)}`),
      ...(miss.source ? [margin + style('dim', printable(shortened(miss.source, 110)))] : []),
      margin + printable(shortened(miss.reason, 200)),
    ];
  });
  return [...lines, ...andMore(misses.length, top)];
}

export function summarizeSizes({ size }: Insights, style: Style, { top }: Top): string[] {
  if (!size) return [];
  const method = tables.describeSlowdownMethod(size);
  return [
    ...titledTable(tables.costsTable(size), style),
    ...(method ? [indent(style('dim', method))] : []),
    ...titledTable(tables.tradeOffsTable(size), style),
    ...titledTable(tables.growthTable(size), style, top),
  ];
}

export function summarizeCoverage({ coverage }: Insights, style: Style, { top }: Top): string[] {
  if (!coverage) return [];
  const { bench, lcov } = coverage;
  const lines = [tables.describeReach(coverage), ...titledTable(tables.reachTable(coverage), style, top), ''];
  if (bench) {
    lines.push(
      `overlap of train and bench: ${percent(bench.overlap)} (100% if both run the same code in the same proportions)`,
    );
    lines.push(...titledTable(tables.untrainedTable(bench), style, top));
    if (bench.missed.length === 0) lines.push('No function is hot in bench and cold in train.');
  } else {
    lines.push('Add a [[bench]] to learn whether the training is representative.');
  }
  return [...lines, '', printable(`LCOV: ${lcov}`)];
}
