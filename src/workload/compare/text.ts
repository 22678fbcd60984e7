// Compares lines of text: what is the same in all the baseline's runs must be the same in the candidate's.
import { groupBy, sum } from '../../base/collections.js';
import type { Allowances, Difference, IgnoredKind, Finding, Line } from './finding.js';
import { compareOrder, shuffledLists } from './order.js';
import { isCoarse, isRecent, parseRow, type Row } from './row.js';
import { Table, type Mismatch } from './table.js';
import {
  firstExpected,
  groupRuns,
  isSameEverywhere,
  mapRuns,
  runsWithItems,
  steadyCount,
  type Runs,
} from './runs.js';

export function compareLines(lines: Runs<Line>, allowances: Allowances): Finding {
  const byText = groupRuns(lines, ({ text }) => text);
  const same = new Set([...byText].flatMap(([text, group]) => (isSameEverywhere(group) ? text : [])));
  const parse = (line: Line) => parseRow(line, allowances.seconds);
  const others = mapRuns(lines, (run) => run.filter(({ text }) => !same.has(text)));
  const lists = shuffledLists(others);
  const shuffled = new Set(lists.flatMap(({ baseline, candidate }) => [...baseline.flat(), ...candidate]));
  const spoiled = lists
    .filter((list) => !isSameEverywhere(list))
    .map((list): Difference => ({ kind: 'content', expected: firstExpected(list) }));
  const rows = mapRuns(others, (run) => run.filter((line) => !shuffled.has(line)).map(parse));
  const tables = new Map(
    [...groupRuns(rows, ({ outline }) => outline)].map(([outline, group]) => [outline, new Table(group)]),
  );
  const ignored = new Set<IgnoredKind>();
  if (shuffled.size > 0 || [...tables.values()].some(({ varies }) => varies)) ignored.add('varying');
  if (rows.candidate.some(({ values }) => values.includes(undefined))) ignored.add('times');

  const allRows = allowances.isLastResort
    ? groupBy(lines.candidate, (line) => parse(line).outline)
    : undefined;
  const unexplained = [...tables.values()]
    .flatMap(({ mismatches }) => mismatches)
    .concat(wanderingWords(rows, tables))
    .filter((mismatch) => {
      const { outline } = (mismatch.expected ?? mismatch.actual) as Row;
      const reason =
        reasonToIgnore(mismatch, rows.candidate, allowances) ??
        (allRows && tables.get(outline)?.mayBeChance(mismatch, allRows.get(outline)?.length ?? 0)
          ? 'varying'
          : undefined);
      if (reason) ignored.add(reason);
      return !reason;
    })
    .map(({ expected, actual }) => differenceOf(expected, actual));
  const differences = [
    ...unexplained,
    ...spoiled,
    ...missingOrExtra([...tables.values()]),
    ...respaced(rows),
  ].sort((a, b) => placeOf(a) - placeOf(b));
  const isExtraLine = differences.every(({ expected }) => !expected);
  if (differences[0]) return { ...withCounterpart(differences[0], rows), isExtraLine, all: differences };

  const keys = new Map(
    [rows.candidate, ...rows.baseline].flat().map(({ line, outline, words }) => {
      const steady = tables.get(outline)?.steadyColumns.map((column) => words[column]);
      return [line, `\n${outline}\n${String(steady)}`];
    }),
  );
  const order = compareOrder(
    mapRuns(lines, (run) => run.map((line) => ({ line, key: keys.get(line) ?? line.text }))),
  );
  if (typeof order === 'object') return order;
  if (order === 'varies') ignored.add('order');
  return {
    kind: 'agrees',
    hasResults:
      [...same].some((text) => /\S/.test(text) && !parse({ text, number: 0 }).values.includes(undefined)) ||
      [...tables.values()].some(({ hasSteadyNumber }) => hasSteadyNumber),
    ignored: [...ignored],
    example: rows.candidate[0]?.line,
  };
}

const differenceOf = (expected: Row | undefined, actual: Row | undefined): Difference => ({
  kind: 'content',
  expected: expected?.line,
  actual: actual?.line,
});

const placeOf = ({ expected, actual }: Difference): number => (expected ?? actual)?.number ?? 0;

/** Where only one side is known, the other side's line of the same number is likely to be its counterpart. */
function withCounterpart({ expected, actual }: Difference, rows: Runs<Row>): Difference {
  const counterpart = (among: readonly Row[] = []) =>
    among.find(({ line }) => line.number === (expected ?? actual)?.number)?.line;
  return {
    kind: 'content',
    expected: expected ?? counterpart(rows.baseline[0]),
    actual: actual ?? counterpart(rows.candidate),
  };
}

/** How many of the candidate's rows are searched for the counterpart of one that it lacks. */
const COUNTERPARTS = 200;

function reasonToIgnore(
  { column, expected, actual }: Mismatch,
  candidates: readonly Row[],
  allowances: Allowances,
): IgnoredKind | undefined {
  const wanted = expected?.words[column];
  if (wanted === undefined) return undefined;
  const counterparts = actual ? [actual] : candidates.slice(0, COUNTERPARTS);
  const found = counterparts.flatMap(({ outline, words }) =>
    outline === expected?.outline ? (words[column] ?? []) : [],
  );
  if (isRecent(wanted) && found.some(isRecent)) return 'times';
  if (found.some((word) => allowances.describesOwnFile(wanted, word))) return 'sizes';
  // Processor time that is printed bare, and too coarsely to vary, is known by being about as long as the run.
  const isRunTime = (word: string) =>
    /^\d+\.\d+$/.test(word) &&
    isCoarse(word) &&
    Number(word) <= allowances.seconds &&
    Number(word) >= allowances.seconds / 4 - 0.05;
  return allowances.isLastResort && actual && [wanted, ...found].every(isRunTime) ? 'times' : undefined;
}

/** Words that every run has, but in no fixed place: the members of a hash set, or lines that threads have mixed. */
function wanderingWords(rows: Runs<Row>, tables: ReadonlyMap<string, Table>): Mismatch[] {
  const cells = mapRuns(rows, (run) =>
    run.flatMap((row) => row.values.map((value, column) => ({ row, column, value }))),
  );
  return [...groupRuns(cells, ({ value }) => value).values()].flatMap((group) => {
    const cell = firstExpected(group);
    if (!cell || group.candidate.length >= (steadyCount(group) ?? 0)) return [];
    const table = tables.get(cell.row.outline) as Table;
    if (!table.variesIn(cell.row, cell.column)) return [];
    const isAmongIrregular =
      steadyCount(table.rows) === undefined && runsWithItems(table.rows) === rows.baseline.length;
    return { column: cell.column, expected: cell.row, isAmongIrregular };
  });
}

/** Lines of a kind that the baseline always has the same number of, be that none. */
function missingOrExtra(tables: readonly Table[]): Difference[] {
  const groups = tables.map(({ rows }) => rows);
  const unknown = groups.filter((group) => runsWithItems(group) === 0).flatMap(({ candidate }) => candidate);
  // If each run of the baseline has lines like no other run's, as with a random password, then so may the candidate.
  const unique = groups.filter((group) => group.baseline.length > 1 && runsWithItems(group) === 1);
  const allowed = Math.max(
    0,
    ...(groups[0]?.baseline ?? []).map(
      (_, run) => 2 * sum(unique, ({ baseline }) => baseline[run]?.length ?? 0),
    ),
  );
  const miscounted = groups.filter((group) => steadyCount(group) && !isSameEverywhere(group));
  return [
    ...(unknown.length > allowed ? unknown.map((row) => differenceOf(undefined, row)) : []),
    ...miscounted.map((group) => {
      const byText = [...groupRuns(group, ({ line }) => line.text).values()];
      const extra = byText.findLast((each) => each.candidate.length > (each.baseline[0]?.length ?? 0));
      const missing = byText.find((each) => each.candidate.length < (each.baseline[0]?.length ?? 0));
      return group.candidate.length > (steadyCount(group) ?? 0)
        ? differenceOf(undefined, extra?.candidate.at(-1))
        : differenceOf(missing && firstExpected(missing), undefined);
    }),
  ];
}

/** Padding may follow the width of a number that varies. In a line whose words are all the same, it is content. */
function respaced(rows: Runs<Row>): Difference[] {
  return [...groupRuns(rows, ({ outline, words }) => `${outline}\n${words.join('\n')}`).values()]
    .filter(isSameEverywhere)
    .flatMap((group) => {
      const texts = [...groupRuns(group, ({ line }) => line.text).values()];
      if (texts.some((each) => steadyCount(each) === undefined)) return [];
      const missing = texts.find((each) => each.candidate.length < (steadyCount(each) ?? 0));
      const extra = texts.find((each) => each.candidate.length > (steadyCount(each) ?? 0));
      return missing ? differenceOf(firstExpected(missing), extra?.candidate[0]) : [];
    });
}
