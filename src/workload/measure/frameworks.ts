// Reads the time of each benchmark from the output of common benchmark frameworks. No I/O.
import { mergedByName, readFigure, type Score } from './scores.js';

export type BenchmarkFramework =
  'criterion' | 'libtest' | 'google-benchmark' | 'go-test' | 'divan' | 'pytest-benchmark';

type ScoreReader = (lines: readonly string[]) => Score[];

/** A time of zero, which an empty loop may get, gives no score. */
function timed(name: string | undefined, time: string | undefined): Score[] {
  const figure = time === undefined ? undefined : readFigure(time);
  return name && figure ? [{ ...figure, name: name.trim(), unit: 's/iteration' }] : [];
}

/** `parse/small   time:   [1.45 µs 1.46 µs 1.47 µs]`, where the middle time is the estimate. A long name is on the line before. */
const criterion: ScoreReader = (lines) =>
  lines.flatMap((line, index) => {
    const found = /time: {3}\[[\d.]+ \S?s ([\d.]+ \S?s) [\d.]+ \S?s\]/.exec(line);
    return found ? timed(line.slice(0, found.index).trim() || lines[index - 1], found[1]) : [];
  });

/** `test parse ... bench:   1,468.20 ns/iter (+/- 6.00)`. With `--quiet`, marks for other tests come first. */
const libtest: ScoreReader = (lines) =>
  lines.flatMap((line) => {
    const [, name, time] = /^[i.F]*test (.+) \.\.\. bench: +([\d,.]+ ns)\/iter /.exec(line) ?? [];
    return timed(name, time);
  });

/** `BenchmarkParse-8   5146696   4.000 ns/op`. What a benchmark prints may come between its name and its figures. */
const goTest: ScoreReader = (lines) => {
  const isAmbiguous = new Set(lines.filter((line) => line.startsWith('pkg: '))).size > 1;
  let [prefix, name] = ['', ''];
  return lines.flatMap((line) => {
    if (isAmbiguous && line.startsWith('pkg: ')) prefix = `${line.slice(5).trim()}.`;
    name = /^Benchmark\S*/.exec(line)?.[0] ?? name;
    const time = /(?:^|\s)\d+\s+([\d.]+ ns)\/op\b/.exec(line)?.[1];
    return timed(name && prefix + name, time);
  });
};

/** Names and times from the table, the CSV form and the JSON form. The time is the wall time, which comes before the CPU time. */
function* googleRows(lines: readonly string[]): Generator<[name: string | undefined, time: string]> {
  let hasHeading = false;
  const fields = new Map<string, string>();
  for (const line of lines) {
    hasHeading ||= /^(Benchmark +Time +CPU +Iterations|name,iterations,real_time,cpu_time,time_unit)/.test(
      line,
    );
    const inTable = hasHeading && / ([\d.e+]+ [num]?s) +[\d.e+]+ [num]?s +\d/.exec(line);
    if (inTable) yield [line.slice(0, inTable.index).trim(), inTable[1] as string];
    const [, name, time, unit] = (hasHeading && /^"(.+)",\d+,([\d.e+-]+),[^,]+,([num]?s),/.exec(line)) || [];
    if (time && unit) yield [name?.replaceAll('""', '"'), `${time} ${unit}`];
    const [, key = '', value = ''] = /^ +"(name|real_time|time_unit)": "?(.*?)"?,?$/.exec(line) ?? [];
    if (key === 'name') fields.clear();
    fields.set(key, value);
    if (key === 'time_unit') yield [fields.get('name'), `${fields.get('real_time') ?? ''} ${value}`];
  }
}

/** For a repeated benchmark the median row is used, since the rows of the repetitions may be left out. */
const googleBenchmark: ScoreReader = (lines) => {
  const rows = [...googleRows(lines)];
  const repeated = new Set(rows.flatMap(([name]) => /^(.+)_stddev$/.exec(name ?? '')?.[1] ?? []));
  return rows.flatMap(([name = '', time]) => {
    const [, base = '', statistic] = /^(.+)_(\w+)$/.exec(name) ?? [];
    if (repeated.has(base)) return statistic === 'median' ? timed(base, time) : [];
    return repeated.has(name) ? [] : timed(name, time);
  });
};

/** `│  ╰─ 10   57.1 ns │ 480.4 ns │ 57.3 ns │ ...`, where the third time is the median. A row's name is its path in the tree. */
const divan: ScoreReader = (lines) => {
  let names: string[] = [];
  return lines.flatMap((line) => {
    const program = /^(\S+) +fastest +│ slowest +│ median /.exec(line)?.[1];
    if (program !== undefined) names = [program];
    const [, indent = '', name, median] =
      /^([│ ]*)[├╰]─ (.+?)(?: +[\d.]+ \S+)? +│[^│]*│ ([\d.]+ \S+)?/.exec(line) ?? [];
    if (name === undefined || names.length === 0) return [];
    names = [...names.slice(0, 1 + indent.length / 3), name];
    return timed(names.join('::'), median);
  });
};

/** Each group has a table with its own unit, and the user chooses the columns. A row starts with a name, which may hold spaces. */
const pytestBenchmark: ScoreReader = (lines) => {
  let [group, unit, columns] = ['', '', [] as string[]];
  return lines.flatMap((line) => {
    const title = /^-* ?benchmark(?: '(.*)')?: \d+ tests/.exec(line);
    if (title) group = title[1] === undefined ? '' : `${title[1]}: `;
    const heading = /^Name \(time in (\w+)\)(.*)/.exec(line);
    if (heading) [unit, columns] = [heading[1] as string, heading[2]?.match(/\b[A-Z]\w+\b(?!\/)/g) ?? []];
    if (line.trim() === '') columns = [];
    const chosen = ['Median', 'Mean', 'Min'].find((column) => columns.includes(column));
    if (heading || chosen === undefined) return [];
    // A figure may be followed by its ratio to the best in its column.
    const cells = String.raw` +([\d,.;]+)(?: \(\S+\))?`.repeat(columns.length);
    const [, name = '', ...figures] = new RegExp(String.raw`^(.*?\S)${cells} *$`).exec(line) ?? [];
    // `--benchmark-compare` adds the rows of saved runs, which were not measured now.
    if (name === '' || / \(\d{4}_.*\)$/.test(name)) return [];
    return timed(group + name.replace(/ \(NOW\)$/, ''), `${figures[columns.indexOf(chosen)] ?? ''} ${unit}`);
  });
};

const READERS: Record<BenchmarkFramework, ScoreReader> = {
  criterion,
  libtest,
  'google-benchmark': googleBenchmark,
  'go-test': goTest,
  divan,
  'pytest-benchmark': pytestBenchmark,
};

/** Longer lines are data, and would only slow the search. */
const LONGEST_LINE = 2000;

export function frameworkScores(output: readonly string[]): (Score & { framework: BenchmarkFramework })[] {
  // `ctest -V` puts each test's number in front of its output.
  const lines = output.map((line) => (line.length > LONGEST_LINE ? '' : line.replace(/^\d+: /, '')));
  return (Object.keys(READERS) as BenchmarkFramework[]).flatMap((framework) =>
    mergedByName(READERS[framework](lines)).map((score) => ({ ...score, framework })),
  );
}
