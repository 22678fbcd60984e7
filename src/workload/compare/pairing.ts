// Finds each line's counterpart in another run, also where lines have changed places, come or gone.
import { groupBy, unique } from '../../base/collections.js';
import type { Row } from './pattern.js';

/** A count of finished jobs, which is steady but moves from line to line, is looked for in these columns. */
const COUNTER_COLUMNS = [...Array(12).keys()];

/** Equal for lines that differ only in their numbers, punctuation and padding. */
export const shapeOf = ({ tokens }: Row): string =>
  `=${tokens.map((token) => (/\d/.test(token) ? '0' : token.replace(/^[^\w\x80-\xff]+$/, '.'))).join(' ')}`;

/** The items that all the lists have equally often, with their counts. */
export function steadyIn(lists: readonly string[][]): Map<string, number> {
  const [first = [], ...others] = lists.map((items) => groupBy(items, (item) => item));
  const counts = [...first].map(([item, { length }]) => [item, length] as const);
  return new Map(counts.filter(([item, count]) => others.every((list) => list.get(item)?.length === count)));
}

/** Makes a function that pairs the lines of a run with those of the baseline's first run. */
export function pairingFor(baseline: readonly Row[][]) {
  const [first = []] = baseline;
  const cellsOf = ({ tokens }: Row) => tokens.map((token, column) => `${column} ${token}`);
  const texts = steadyIn(baseline.map((rows) => rows.map(({ text }) => text)));
  const cells = steadyIn(baseline.map((rows) => rows.flatMap(cellsOf)));
  const steadyWordsBut = (skipped: number) => (row: Row) =>
    String(cellsOf(row).filter((cell, at) => at !== skipped && cells.has(cell) && / \w/.test(cell)));
  return (rows: readonly Row[]) => {
    const [counterparts, missing, extra] = [new Map<Row, Row>(), new Set(first), new Set(rows)];
    function pair(own: Row, theirs: Row | undefined): void {
      if (theirs && missing.delete(theirs) && extra.delete(own)) counterparts.set(own, theirs);
    }
    /** Lines that share a key are paired in their order, unless there are more than `most`. An empty key pairs nothing. */
    function pairBy(keyOf: (row: Row) => string, most = Infinity): void {
      const theirs = groupBy(missing, keyOf);
      for (const [key, own] of groupBy(extra, keyOf))
        if (key !== '' && own.length + (theirs.get(key)?.length ?? 0) <= most)
          for (const [nth, row] of own.entries()) pair(row, theirs.get(key)?.[nth]);
    }
    pairBy(({ text }) => (texts.has(text) ? text : ''));
    pairBy(steadyWordsBut(-1));
    for (const column of COUNTER_COLUMNS) pairBy(steadyWordsBut(column), 2);
    pairBy(shapeOf);
    // What is left is paired by its place after a paired line.
    for (const row of extra)
      pair(row, first[row.index && (counterparts.get(rows[row.index - 1] as Row)?.index ?? NaN) + 1]);
    const pairs = [...counterparts].map(([actual, expected]) => ({ expected, actual }));
    return { pairs: pairs.sort((a, b) => a.actual.index - b.actual.index), missing, extra };
  };
}

/** Tests for a line of one of `shapes` that has a value of the baseline's in each column whose values do not vary. */
export function optionalLines(baseline: readonly Row[][], shapes: ReadonlySet<string>) {
  const cellsOf = (row: Row, shape = shapeOf(row)) =>
    shapes.has(shape) ? row.tokens.map((token, column) => `${shape} ${column}\n${token}`) : [];
  const columnOf = (cell: string) => cell.slice(0, cell.indexOf('\n'));
  const runs = baseline.map((rows) => unique(rows.flatMap((row) => cellsOf(row))));
  const [known, steady] = [new Set(runs.flat()), steadyIn(runs)];
  const varies = (cells: string[]) => cells.length > 1 && !cells.every((cell) => steady.has(cell));
  const varying = new Map([...groupBy(known, columnOf)].filter(([, cells]) => varies(cells)));
  return (row: Row) =>
    shapes.has(shapeOf(row)) && cellsOf(row).every((cell) => known.has(cell) || varying.has(columnOf(cell)));
}

/** The fewest rows that must move to restore their order: all but a longest rising subsequence. */
export function outOfOrder<T extends { index: number }>(rows: readonly T[]): T[] {
  const [ends, before, moved] = [[] as T[], new Map<T, T | undefined>(), new Set(rows)];
  for (const row of rows) {
    const place = ends.findLastIndex(({ index }) => index < row.index) + 1;
    before.set((ends[place] = row), ends[place - 1]);
  }
  for (let row = ends.at(-1); row; row = before.get(row)) moved.delete(row);
  return [...moved];
}
