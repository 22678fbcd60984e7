import { percent } from '../base/wording.js';
import type { Coverage } from '../commands/coverage/coverage.js';
import type { Reach } from '../formats/line-counts.js';
import { andMore, figureTable, shortened, wholeNumber, type Top } from './figures.js';
import { printable, type Style } from './style.js';

const share = ({ reached, total }: Reach) => (total > 0 ? percent(reached / total) : '');
const outOf = ({ reached, total }: Reach) => `${wholeNumber(reached)} of ${wholeNumber(total)}`;
const unreached = ({ lines }: { lines: Reach }) => lines.total - lines.reached;

export function summarizeCoverage(
  { coverage }: { coverage?: Coverage },
  style: Style,
  { top }: Top,
): string[] {
  if (!coverage) return [];
  const { lines, functions, files, bench, lcov } = coverage;
  const rows = files
    .toSorted((a, b) => unreached(b) - unreached(a))
    .slice(0, top)
    .map((file) => [file.file, outOf(file.lines), share(file.lines), outOf(file.functions)]);
  return [
    `the training reached ${outOf(lines)} lines (${share(lines) || 'none'}) and ${outOf(functions)} functions`,
    ...figureTable(
      'Files with the most missed lines',
      [['file', 'lines', '', 'functions'], ...rows],
      1,
      style,
    ),
    ...andMore(files.length, top),
    '',
    ...(bench
      ? summarizeBench(bench, top, style)
      : ['Add a [[bench]] to learn whether the training is representative.']),
    '',
    printable(`LCOV: ${lcov}`),
  ];
}

function summarizeBench(
  { overlap, missed, missedShare }: NonNullable<Coverage['bench']>,
  top: number,
  style: Style,
): string[] {
  const heading = `overlap of train and bench: ${percent(overlap)}`;
  if (missed.length === 0) return [heading, 'No function is hot in bench and cold in train.'];
  const rows = missed
    .slice(0, top)
    .map((fn) => [
      shortened(fn.function, 70),
      fn.file === undefined ? '' : `${fn.file}:${fn.line ?? 0}`,
      percent(fn.bench),
      fn.train === 0 ? 'never' : `${(fn.train * 100).toFixed(3)}%`,
    ]);
  const title = `Hot in bench and cold in train (${percent(missedShare)} of the bench's counts)`;
  return [
    heading,
    ...figureTable(title, [['function', '', 'bench', 'train'], ...rows], 2, style),
    ...andMore(missed.length, top),
  ];
}
