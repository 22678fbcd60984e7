import { duration, plural } from '../base/wording.js';
import type { Comparison, StatsRow } from '../commands/stats/comparison.js';
import type { Miss } from '../toolchains/reports/misses.js';
import { andMore, figureTable, shortened, wholeNumber, type Top } from './figures.js';
import { printable, table, type Style } from './style.js';

/** Counters of GCC's internal bookkeeping. They are sorted last, so that they do not crowd out the optimizations. */
const BOOKKEEPING = /^(RPO |SSA name|Incremental SSA|unused VAR_DECLs|compute_bb_dataflow)/;
const FRONT_END = /^(file-search|source-manager)$/;

export function summarizeStats({ stats }: { stats?: Comparison }, style: Style, { top }: Top): string[] {
  if (!stats) return [];
  const found = stats.misses;
  const labels = stats.sides.map(({ label }) => label);

  function section(title: string, rows: StatsRow[], print: (value: number) => string): string[] {
    if (rows.length === 0) return [];
    const hasNames = rows.some(({ name }) => name);
    const change = ([before = 0, after]: number[]) =>
      after === undefined
        ? []
        : [after === before ? '' : `${after > before ? '+' : '-'}${print(Math.abs(after - before))}`];
    const heading = [
      'pass',
      ...(hasNames ? ['what'] : []),
      ...labels,
      ...(labels.length > 1 ? ['change'] : []),
    ];
    const body = rows
      .slice(0, top)
      .map(({ pass, name, values }) => [
        shortened(pass, 50),
        ...(hasNames ? [shortened(name, 60)] : []),
        ...values.map(print),
        ...change(values),
      ]);
    return [...figureTable(title, [heading, ...body], hasNames ? 2 : 1, style), ...andMore(rows.length, top)];
  }

  function misses(title: string, kind: Miss['kind']): string[] {
    const all = found.filter((miss) => miss.kind === kind);
    const shown = all.slice(0, Math.ceil(top / 3));
    const width = wholeNumber(all[0]?.hotness ?? 0).length;
    const lines = shown.flatMap((miss) => {
      const subject = miss.callee === undefined ? '' : `${shortened(miss.callee, 60)} `;
      const place = miss.line > 0 ? `${miss.file}:${miss.line}:${miss.column}` : miss.unit;
      const margin = ' '.repeat(width + 4);
      return [
        printable(
          `  ${wholeNumber(miss.hotness).padStart(width)}  ${place}  ${subject}in ${shortened(miss.function, 60)}`,
        ),
        ...(miss.source ? [margin + style('dim', printable(shortened(miss.source, 110)))] : []),
        margin + printable(shortened(miss.reason, 200)),
      ];
    });
    return all.length > 0 ? ['', style('bold', title), ...lines, ...andMore(all.length, shown.length)] : [];
  }

  const isLast = ({ name }: StatsRow) => Number(BOOKKEEPING.test(name));
  const counters = stats.counters.toSorted((a, b) => isLast(a) - isLast(b));
  const isOnlyFrontEnd = stats.remarks.length > 0 && counters.every(({ pass }) => FRONT_END.test(pass));
  return [
    ...table(
      stats.sides.map(({ label, files, cpuSeconds }) => [
        `${label}:`,
        `${plural(files, 'file')}, ${duration(cpuSeconds)} of CPU time, including the time to write these reports`,
      ]),
    ),
    ...section("The compilers' counters", isOnlyFrontEnd ? [] : counters, wholeNumber),
    ...section("Counts of LLVM's remarks (not its statistics)", stats.remarks, wholeNumber),
    ...section('Seconds in each pass', stats.timings, (seconds) => seconds.toFixed(3)),
    ...misses('Hottest calls that were not inlined', 'not-inlined'),
    ...misses('Hottest loops that were not vectorized', 'not-vectorized'),
  ];
}
