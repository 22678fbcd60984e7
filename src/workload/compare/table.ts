// Compares the lines that share an outline, as the rows of a table in which some cells vary.
import { sum } from '../../base/collections.js';
import { isCoarse, isNumber, type Row } from './row.js';
import { firstExpected, groupRuns, mapRuns, runsWithItems, steadyCount, type Runs } from './runs.js';

/** A value that the baseline always has and the candidate lacks, or one that only the candidate has. */
export interface Mismatch {
  column: number;
  expected?: Row;
  actual?: Row;
  /** The number of rows like it varies too. */
  isAmongIrregular: boolean;
}

/** Each level tells rows apart by one more column. */
const DEEPEST = 4;
/** A column is noisy if this many of its rows vary, and this share of them. */
const NOISY = { rows: 3, share: 1 / 4, repeats: 1 / 10 };

export class Table {
  readonly mismatches: Mismatch[] = [];
  /** The columns that hold the same values in every run, in some order. */
  readonly steadyColumns: number[] = [];
  /** A number that does not vary was compared. */
  hasSteadyNumber = false;
  /** For each column, the baseline's rows in which it varies. */
  private readonly varying: Set<Row>[];
  private readonly noise = new Map<number, (value: string) => boolean>();

  constructor(readonly rows: Runs<Row>) {
    const columns = [...((firstExpected(rows) ?? rows.candidate[0])?.values.keys() ?? [])];
    this.varying = columns.map(() => new Set());
    this.compare(rows, columns, 0);
  }

  variesIn(row: Row, column: number): boolean {
    return this.varying[column]?.has(row) ?? false;
  }

  get varies(): boolean {
    return steadyCount(this.rows) === undefined || this.varying.some((rows) => rows.size > 0);
  }

  /**
   * In a column of small timings or of thread numbers, some row will have had one value in every run of the baseline.
   * `rowCount` includes the rows that are the same in all runs, which the table was not given.
   */
  mayBeChance({ column, expected, actual, isAmongIrregular }: Mismatch, rowCount: number): boolean {
    const values = [expected, actual].flatMap((row) => row?.words[column] ?? []);
    // A counter in a progress report gets further, or less far.
    if (isAmongIrregular && !(expected && actual) && values.every((each) => isNumber(each) && isCoarse(each)))
      return true;
    const isNoise = this.noise.get(column) ?? this.learnNoise(column, rowCount);
    this.noise.set(column, isNoise);
    return values.every(isNoise);
  }

  private learnNoise(column: number, rowCount: number): (value: string) => boolean {
    const varying = mapRuns({ ...this.rows, candidate: [] }, (rows) =>
      rows.filter((row) => this.variesIn(row, column)),
    );
    const total = sum(varying.baseline, (rows) => rows.length);
    const groups = groupRuns(varying, (row) => row.words[column]);
    const repeated = sum(groups.values(), (group) =>
      runsWithItems(group) > 1 ? sum(group.baseline, (rows) => rows.length) : 0,
    );
    const perRun = total / varying.baseline.length;
    if (perRun < NOISY.rows || perRun < rowCount * NOISY.share || repeated < total * NOISY.repeats)
      return () => false;
    const numbers = [...groups.keys()].filter(isNumber);
    const largest = numbers.reduce((most, each) => Math.max(most, Math.abs(Number(each))), 0);
    const formats = new Set(numbers.map(decimals));
    return (value) =>
      groups.has(value) ||
      (isNumber(value) && formats.has(decimals(value)) && Math.abs(Number(value)) <= 2 * largest);
  }

  private compare(rows: Runs<Row>, columns: readonly number[], depth: number): void {
    const splits = columns.flatMap((column) => this.compareColumn(rows, column, depth) ?? []);
    if (depth === DEEPEST || splits.length === 0) return;
    const best = splits.reduce((a, b) => (b.merit > a.merit ? b : a));
    const others = columns.filter((column) => column !== best.column);
    const parts = groupRuns(rows, ({ values }) => {
      const value = values[best.column];
      return value !== undefined && best.keys.has(value) ? value : '';
    });
    // A varying value that happens to equal a key has put its row in the wrong part.
    for (const part of parts.values())
      if ((steadyCount(part) ?? part.candidate.length) === part.candidate.length)
        this.compare(part, others, depth + 1);
  }

  /** Returns the values that tell the rows apart, if this column has any. */
  private compareColumn(rows: Runs<Row>, column: number, depth: number) {
    const groups = groupRuns(rows, ({ values }) => values[column]);
    const isAmongIrregular = steadyCount(rows) === undefined;
    const source = runsWithItems(rows);
    const [keys, lacking, novel] = [new Set<string>(), [] as Row[], [] as Row[]];
    let [covered, isClosed] = [0, source > 1];
    for (const [value, group] of groups) {
      const [count, expected] = [steadyCount(group), firstExpected(group)];
      if (!expected) {
        novel.push(...group.candidate.slice(0, 1));
        continue;
      }
      const isInEveryRun = runsWithItems(group) === source;
      isClosed &&= isInEveryRun;
      if (count === undefined) {
        // A value does not vary merely because the number of lines that hold it does.
        const rowsWithIt = isAmongIrregular && isInEveryRun ? [] : group.baseline.flat();
        for (const row of rowsWithIt) this.varying[column]?.add(row);
      } else if (group.candidate.length < count) lacking.push(expected);
      else this.hasSteadyNumber ||= /\d/.test(value);
      if (count === undefined && (!isInEveryRun || /\d/.test(value))) continue;
      keys.add(value);
      covered += group.baseline[0]?.length ?? 0;
    }
    const isTimed = rows.baseline.some((run) => run.some(({ values }) => values[column] === undefined));
    for (const [index, expected] of lacking.entries()) {
      const actual = novel.length === lacking.length ? novel[index] : undefined;
      this.mismatches.push({ column, expected, actual, isAmongIrregular });
    }
    if (isAmongIrregular && isClosed && !isTimed) {
      // However often a progress meter repeats a size, it is always one of the same few.
      this.hasSteadyNumber ||= [...groups.keys()].some(isNumber);
      for (const actual of novel)
        this.mismatches.push({ column, expected: firstExpected(rows), actual, isAmongIrregular });
    }
    const isWhole = covered === rows.baseline[0]?.length;
    if (depth === 0 && isWhole && !isAmongIrregular && lacking.length === 0) this.steadyColumns.push(column);
    if (lacking.length > 0 || keys.size === 0 || (keys.size === 1 && isWhole)) return undefined;
    // The column that names most rows is best, and a name is better than a number, which may count the finishers.
    const isName = [...keys].some((key) => !isNumber(key));
    return { column, keys, merit: covered + keys.size + (isName ? 0.5 : 0) };
  }
}

const decimals = (number: string): number => number.split('.')[1]?.length ?? 0;
