// What `stats`, `slow`, `size` and `coverage` found.
import type { ComponentChild } from 'preact';
import { percent } from '../base/wording.js';
import type { Insights } from './findings.js';
import { cells, Table } from './table.js';

type Props<Name extends keyof Insights> = Required<Pick<Insights, Name>>;

export function Stats({ stats }: Props<'stats'>): ComponentChild {
  const columns = ['Pass', 'What', ...stats.sides.map(({ label }) => label)];
  const rows = (list: typeof stats.counters) =>
    list.map(({ pass, name, values }) => [pass, name, ...values.map(cells.count)]);
  return (
    <>
      <Table
        title="Hottest missed optimizations"
        columns={['Location', 'Function', 'Missed', 'Why', 'Count']}
        rows={stats.misses.map((miss) => [
          `${miss.file}:${miss.line}`,
          miss.function,
          [miss.kind, miss.callee].join(' '),
          miss.reason,
          cells.count(miss.hotness),
        ])}
      />
      <Table title="Counters" columns={columns} rows={rows(stats.counters)} />
      <Table title="Counts of remarks" columns={columns} rows={rows(stats.remarks)} />
      <Table title="Seconds in each pass" columns={columns} rows={rows(stats.timings)} />
    </>
  );
}

export const Slow = ({ slow }: Props<'slow'>): ComponentChild => (
  <>
    <Table
      title="Unusually slow files"
      columns={['File', 'Time', 'Slowest pass', 'Cure', 'Time with the cure']}
      rows={slow.outliers.map(({ source, seconds, passes, cure }) => [
        source,
        cells.seconds(seconds),
        passes[0]?.name,
        cure?.override ?? 'none found',
        cells.seconds(cure?.seconds),
      ])}
    />
    <Table
      title="Compiles"
      columns={['File', 'Toolchain', 'Time', 'Peak memory']}
      rows={slow.compiles.map(({ source, toolchain, seconds, peakBytes }) => [
        source,
        toolchain,
        cells.seconds(seconds),
        cells.bytes(peakBytes),
      ])}
    />
  </>
);

export function Size({ size }: Props<'size'>): ComponentChild {
  const modes = [{ mode: 'baseline', bytes: size.baseline, slowdown: null, givesUp: '' }, ...size.modes];
  const parts = ['file', 'code', 'counters', 'records', 'names', 'debugInfo'] as const;
  const headings = ['File', 'Code', 'Counters', 'Records', 'Names', 'Debug info'];
  return (
    <Table
      title="Instrumentation modes"
      columns={['Mode', ...headings, 'Slowdown', 'Measured by', 'Peak memory', 'Gives up']}
      rows={modes.map(({ mode, bytes, slowdown, givesUp }) => [
        mode,
        ...parts.map((part) => cells.bytes(bytes?.total[part])),
        cells.ratio(slowdown),
        slowdown?.measured.join(', '),
        cells.bytes(slowdown?.peakMemory?.candidate),
        givesUp,
      ])}
    />
  );
}

export function Coverage({ coverage }: Props<'coverage'>): ComponentChild {
  const share = ({ reached, total }: typeof coverage.lines) => (total > 0 ? reached / total : undefined);
  const { lines, bench, files } = coverage;
  return (
    <>
      <p>
        {`The training reaches ${lines.reached} of ${lines.total} lines.`}
        {bench && ` Its profile overlaps that of the [[bench]] workloads by ${percent(bench.overlap)}.`}
      </p>
      <Table
        title="Hot in the bench, cold in the training"
        columns={['Function', 'File', 'Bench', 'Training']}
        rows={(bench?.missed ?? []).map((each) => [
          each.function,
          each.file,
          cells.share(each.bench),
          cells.share(each.train),
        ])}
      />
      <Table
        title="Reached by the training"
        columns={['File', 'Lines', 'Lines reached', 'Functions reached']}
        rows={files.map((each) => [
          each.file,
          cells.count(each.lines.total),
          cells.share(share(each.lines)),
          cells.share(share(each.functions)),
        ])}
      />
    </>
  );
}
