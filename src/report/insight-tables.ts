// The tables of what `stats`, `slow`, `size` and `coverage` found. The most important rows come first.
import { groupBy, unique } from '../base/collections.js';
import { percent } from '../base/wording.js';
import type { Coverage } from '../commands/coverage/coverage.js';
import type { ModeCost, Sizes } from '../commands/size/size.js';
import { describeTime, type CompileTime, type SlowFindings } from '../commands/slow/findings.js';
import type { Comparison, StatsRow } from '../commands/stats/comparison.js';
import { FIGURES } from '../formats/footprint/footprint.js';
import type { Reach } from '../formats/line-counts.js';
import { cells, numeric, tableFrom, tableOf, wholeNumber, type Cell, type Table } from './table.js';

/** Counters of GCC's internal bookkeeping. They are sorted last, so that they do not crowd out the optimizations. */
const BOOKKEEPING = /^(RPO |SSA name|Incremental SSA|unused VAR_DECLs|compute_bb_dataflow)/;
const FRONT_END = /^(file-search|source-manager)$/;

export function statsTables({ sides, counters, remarks, timings }: Comparison): Table[] {
  function figures(title: string, rows: StatsRow[], spell: (value: number) => string): Table {
    const signed = numeric((value) => `${value > 0 ? '+' : '-'}${spell(Math.abs(value))}`);
    const change = ([before = 0, after = before]: number[]) =>
      after === before ? '' : signed(after - before);
    return tableFrom(
      title,
      ['pass', 'what', ...sides.map(({ label }) => label), 'change'],
      rows.map(({ pass, name, values }) => [pass, name, ...values.map(numeric(spell)), change(values)]),
    );
  }
  const isLast = ({ name }: StatsRow) => Number(BOOKKEEPING.test(name));
  const isOnlyFrontEnd = remarks.length > 0 && counters.every(({ pass }) => FRONT_END.test(pass));
  const shownCounters = isOnlyFrontEnd ? [] : counters.toSorted((a, b) => isLast(a) - isLast(b));
  return [
    figures("The compilers' counters", shownCounters, wholeNumber),
    figures("Counts of LLVM's remarks (not its statistics)", remarks, wholeNumber),
    figures('Seconds in each pass', timings, (seconds) => seconds.toFixed(3)),
  ];
}

export const missesTable = ({ misses }: Comparison): Table =>
  tableOf('Hottest missed optimizations', misses, {
    location: ({ file, line }) => `${file}:${line}`,
    function: (miss) => miss.function,
    missed: ({ kind, callee }) => [kind, callee].join(' '),
    why: ({ reason }) => reason,
    count: ({ hotness }) => cells.count(hotness),
  });

export const compileName = ({ source, crate }: Pick<CompileTime, 'source' | 'crate'>): string =>
  crate ? `${crate} (${source})` : source;

export const compilesTable = (title: string, compiles: readonly CompileTime[]): Table =>
  tableOf(title, compiles, {
    file: compileName,
    toolchain: ({ toolchain }) => toolchain,
    time: (compile) => ({ value: compile.seconds, text: describeTime(compile) }),
    'expected for its size': ({ expectedSeconds }) => cells.seconds(expectedSeconds),
    instrumented: ({ builds }) => cells.seconds(builds?.instrumented),
    optimized: ({ builds }) => cells.seconds(builds?.optimized),
    'peak memory': ({ peakBytes }) => cells.bytes(peakBytes),
  });

export const outliersTable = ({ outliers }: SlowFindings): Table =>
  tableOf('Unusually slow files', outliers, {
    file: compileName,
    time: ({ seconds }) => cells.seconds(seconds),
    'slowest pass': ({ passes }) => passes[0]?.name,
    cure: ({ cure }) => cure?.override ?? 'none found',
    'time with the cure': ({ cure }) => cells.seconds(cure?.seconds),
  });

const FOOTPRINT_ROWS = {
  file: { label: 'file size', cell: cells.bytes },
  code: { label: 'code', cell: cells.bytes },
  counters: { label: 'counters', cell: cells.bytes },
  records: { label: 'records', cell: cells.bytes },
  names: { label: 'names', cell: cells.bytes },
  coverageMapping: { label: 'coverage mapping', cell: cells.bytes },
  debugInfo: { label: 'debug info', cell: cells.bytes },
  functions: { label: 'functions', cell: cells.count },
  keptForAddress: { label: 'kept only for their address', cell: cells.count },
};

const modeLabel = ({ mode, pass }: ModeCost) => (pass === undefined ? mode : `${mode}, group ${pass}`);

/** A column for the baseline, and one for each mode. */
export function costsTable({ baseline, modes }: Sizes): Table {
  const totals = [baseline.total, ...modes.map(({ bytes }) => bytes?.total)];
  const rows: Cell[][] = FIGURES.filter(
    (figure) => figure === 'keptForAddress' || totals.some((total) => total?.[figure]),
  ).map((figure) => {
    const { label, cell } = FOOTPRINT_ROWS[figure];
    return [label, ...totals.map((total) => cell(total?.[figure]) ?? '?')];
  });
  const times = numeric((ratio) => `${ratio.toFixed(2)}x`);
  const growth = modes.map(({ bytes }) =>
    bytes ? times(bytes.total.file / baseline.total.file) : 'too large',
  );
  rows.splice(1, 0, ['relative to the baseline', '', ...growth]);

  const slowdowns = modes.map(({ slowdown }) => slowdown);
  if (slowdowns.some(Boolean)) {
    const intervals = slowdowns.map((each) =>
      each ? `${each.low.toFixed(2)} to ${each.high.toFixed(2)}` : '',
    );
    rows.push(['training slowdown', '', ...slowdowns.map((each) => times(each?.ratio))]);
    rows.push(['its 95% interval', '', ...intervals]);
  }
  const peaks = slowdowns.map((each) => each?.peakMemory);
  const usualPeak = peaks.find(Boolean)?.baseline;
  if (usualPeak)
    rows.push(['peak memory', ...[usualPeak, ...peaks.map((peak) => peak?.candidate)].map(cells.bytes)]);

  const [only, ...others] = baseline.artifacts;
  const subject = only && others.length === 0 ? only.path : `${baseline.artifacts.length} artifacts`;
  return tableFrom(`The cost of instrumenting ${subject}`, ['', 'baseline', ...modes.map(modeLabel)], rows);
}

/** Empty if no slowdown was measured. */
export function describeSlowdownMethod({ modes }: Sizes): string {
  const measured = unique(modes.flatMap(({ slowdown }) => slowdown?.measured ?? []));
  return measured.length > 0 ? `The slowdown is measured by ${measured.join(' and ')}.` : '';
}

export const tradeOffsTable = ({ modes }: Sizes): Table =>
  tableOf('What each mode gives up', [...groupBy(modes, ({ mode }) => mode)], {
    mode: ([mode]) => mode,
    'gives up': ([, [{ givesUp }]]) => givesUp,
  });

export function growthTable({ modes }: Sizes): Table {
  const first = modes.find(({ bytes }) => bytes?.growth.length);
  return tableOf('Objects that grow most', first?.bytes?.growth ?? [], {
    source: ({ file }) => file,
    baseline: ({ baseline }) => cells.bytes(baseline),
    [first ? modeLabel(first) : 'instrumented']: ({ instrumented }) => cells.bytes(instrumented),
    growth: ({ baseline, instrumented }) => cells.bytes(instrumented - baseline),
  });
}

const outOf = ({ reached, total }: Reach) => `${wholeNumber(reached)} of ${wholeNumber(total)}`;

export const describeReach = ({ lines, functions }: Coverage): string =>
  `the training reached ${outOf(lines)} lines (${lines.total > 0 ? percent(lines.reached / lines.total) : 'none'}) and ${outOf(functions)} functions`;

export function reachTable({ files }: Coverage): Table {
  const missed = ({ reached, total }: Reach) => total - reached;
  const worstFirst = files.toSorted((a, b) => missed(b.lines) - missed(a.lines));
  return tableOf('Files with the most missed lines', worstFirst, {
    file: ({ file }) => file,
    'lines reached': ({ lines }) => ({ value: lines.total, text: outOf(lines) }),
    share: ({ lines }) => cells.share(lines.total > 0 ? lines.reached / lines.total : undefined),
    'functions reached': ({ functions }) => ({ value: functions.total, text: outOf(functions) }),
  });
}

export const untrainedTable = ({ missed, missedShare }: NonNullable<Coverage['bench']>): Table =>
  tableOf(`Hot in bench and cold in train (${percent(missedShare)} of the bench's counts)`, missed, {
    function: (each) => each.function,
    location: ({ file, line = 0 }) => file && `${file}:${line}`,
    bench: ({ bench }) => cells.share(bench),
    train: ({ train }) => ({ value: train, text: train === 0 ? 'never' : `${(train * 100).toFixed(3)}%` }),
  });
