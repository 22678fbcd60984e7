// Execution counts of lines and functions, and their LCOV format (see geninfo(1)).
import { byCodePoint, groupBy, remember } from '../base/collections.js';

/** Begins each record, and distinguishes pgokit's files from those of other tools. */
export const LCOV_TEST_NAME = 'TN:pgokit';

export interface FileCounts {
  lines: Map<number, number>;
  /** By symbol. */
  functions: Map<string, { line: number; count: number }>;
}

export interface Reach {
  reached: number;
  total: number;
}

/** Counts by file name. Repeated additions are summed, as for a header that several programs include. */
export class LineCounts {
  readonly files = new Map<string, FileCounts>();

  addLine(file: string, line: number, count: number): void {
    const { lines } = this.of(file);
    lines.set(line, (lines.get(line) ?? 0) + count);
  }

  addFunction(file: string, symbol: string, line: number, count: number): void {
    remember(this.of(file).functions, symbol, () => ({ line, count: 0 })).count += count;
  }

  private of(file: string): FileCounts {
    return remember(this.files, file, () => ({ lines: new Map(), functions: new Map() }));
  }
}

const reachOf = (counts: readonly number[]): Reach => ({
  reached: counts.filter((count) => count > 0).length,
  total: counts.length,
});

export const linesReached = ({ lines }: FileCounts): Reach => reachOf([...lines.values()]);

/** All instantiations of a template count as one function. */
export const functionsReached = ({ functions }: FileCounts): Reach =>
  reachOf(
    [...groupBy(functions.values(), ({ line }) => line).values()].map((all) =>
      Number(all.some(({ count }) => count > 0)),
    ),
  );

/** `nameOf` maps a recorded path to the name that its counts are stored under. */
export function addLcov(
  records: Iterable<string>,
  nameOf: (path: string) => string,
  counts: LineCounts,
): void {
  let file = '';
  const starts = new Map<string, number>();
  for (const record of records) {
    const [, tag, number = '', rest = ''] = /^(DA|FN|FNDA):(\d+),(.*)/.exec(record) ?? [];
    if (tag === 'DA') counts.addLine(file, Number(number), parseInt(rest));
    else if (tag === 'FN') starts.set(rest, Number(number));
    else if (tag === 'FNDA') counts.addFunction(file, rest, starts.get(rest) ?? 0, Number(number));
    else if (record.startsWith('SF:')) {
      file = nameOf(record.slice(3));
      starts.clear();
    }
  }
}

/** Symbols stay mangled, because LCOV does not allow a comma in a name. */
export function printLcov(files: Iterable<readonly [path: string, counts: FileCounts]>): Buffer {
  const sorted = [...files].sort(([a], [b]) => byCodePoint(a, b));
  const records = sorted.map(([path, counts]) => {
    const functions = [...counts.functions].sort(([, a], [, b]) => a.line - b.line);
    const [called, run] = [reachOf(functions.map(([, { count }]) => count)), linesReached(counts)];
    const lines = [
      `${LCOV_TEST_NAME}\nSF:${path}`,
      ...functions.map(([symbol, { line }]) => `FN:${line},${symbol}`),
      ...functions.map(([symbol, { count }]) => `FNDA:${BigInt(count)},${symbol}`),
      `FNF:${called.total}\nFNH:${called.reached}`,
      ...[...counts.lines].sort(([a], [b]) => a - b).map(([line, count]) => `DA:${line},${BigInt(count)}`),
      `LF:${run.total}\nLH:${run.reached}\nend_of_record\n`,
    ];
    return Buffer.from(lines.join('\n'));
  });
  return Buffer.concat(records);
}
