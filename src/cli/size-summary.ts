import type { Bytes, Slowdown } from '../commands/size/costs.js';
import { FIGURES } from '../formats/footprint/footprint.js';
import type { ModeCost, Sizes } from '../commands/size/size.js';
import { unique } from '../base/collections.js';
import { describeBytes } from '../base/wording.js';
import { andMore, figureTable, wholeNumber, type Top } from './figures.js';
import { indent, table, type Style } from './style.js';

const LABELS = {
  file: 'file size',
  code: 'code',
  counters: 'counters',
  records: 'records',
  names: 'names',
  coverageMapping: 'coverage mapping',
  debugInfo: 'debug info',
  functions: 'functions',
  keptForAddress: 'kept only for their address',
};
const COUNTED = ['functions', 'keptForAddress'];

const labelOf = ({ mode, pass }: ModeCost) => (pass === undefined ? mode : `${mode}, group ${pass}`);

export function summarizeSizes({ size }: { size?: Sizes }, style: Style, { top }: Top): string[] {
  if (!size) return [];
  const { baseline, modes } = size;
  const columns: (Bytes | null)[] = [baseline, ...modes.map(({ bytes }) => bytes)];
  const figures = FIGURES.filter(
    (figure) => figure === 'keptForAddress' || columns.some((bytes) => bytes?.total[figure]),
  ).map((figure) => [
    LABELS[figure],
    ...columns.map((bytes) => {
      const value = bytes?.total[figure] ?? null;
      return value === null ? '?' : COUNTED.includes(figure) ? wholeNumber(value) : describeBytes(value);
    }),
  ]);
  const ratios = modes.map(({ bytes }) =>
    bytes ? `${(bytes.total.file / baseline.total.file).toFixed(2)}x` : 'too large',
  );
  const slowdowns = modes.map(({ slowdown }) => slowdown);
  const memory = slowdowns.find((each) => each?.peakMemory)?.peakMemory;
  const measured = unique(slowdowns.flatMap((each) => each?.measured ?? []));
  const rows = [
    ['', 'baseline', ...modes.map(labelOf)],
    ...figures.toSpliced(1, 0, ['relative to the baseline', '', ...ratios]),
  ];
  const addRow = (label: string, first: string, cell: (slowdown: Slowdown) => string) =>
    rows.push([label, first, ...slowdowns.map((each) => (each ? cell(each) : ''))]);
  if (slowdowns.some(Boolean)) {
    addRow('training slowdown', '', ({ ratio }) => `${ratio.toFixed(2)}x`);
    addRow('its 95% interval', '', ({ low, high }) => `${low.toFixed(2)} to ${high.toFixed(2)}`);
  }
  if (memory)
    addRow('peak memory', describeBytes(memory.baseline), ({ peakMemory }) =>
      peakMemory ? describeBytes(peakMemory.candidate) : '',
    );
  const subject =
    baseline.artifacts.length === 1
      ? (baseline.artifacts[0]?.path ?? '')
      : `${baseline.artifacts.length} artifacts`;
  return [
    ...figureTable(`The cost of instrumenting ${subject}`, rows, 1, style),
    ...(measured.length > 0
      ? [indent(style('dim', `The slowdown is measured by ${measured.join(' and ')}.`))]
      : []),
    '',
    style('bold', 'What each mode gives up'),
    ...table([...new Map(modes.map(({ mode, givesUp }) => [mode, givesUp]))]).map((row) => indent(row)),
    ...summarizeGrowth(modes, top, style),
  ];
}

function summarizeGrowth(modes: readonly ModeCost[], top: number, style: Style): string[] {
  const first = modes.find(({ bytes }) => bytes?.growth.length);
  if (!first?.bytes) return [];
  const { growth } = first.bytes;
  const rows = growth
    .slice(0, top)
    .map(({ file, baseline, instrumented }) => [
      file,
      ...[baseline, instrumented].map(describeBytes),
      `+${describeBytes(instrumented - baseline)}`,
    ]);
  const heading = ['source', 'baseline', labelOf(first), 'growth'];
  return [
    ...figureTable('Objects that grow most', [heading, ...rows], 1, style),
    ...andMore(growth.length, top),
  ];
}
