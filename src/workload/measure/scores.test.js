import fs from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { frameworkScores } from './frameworks.ts';
import { metricScores, readFigure, shownLines } from './scores.ts';

/** Each is what the framework itself printed. */
const printed = (name) =>
  fs.readFileSync(new URL(`../../../test/fixtures/harnesses/${name}.txt`, import.meta.url), 'utf8');

const rounded = (scores, scale = 1) =>
  Object.fromEntries(scores.map(({ name, value }) => [name, Number((value * scale).toPrecision(5))]));

const LONG = 'a name that is too long for its column, time: 3';
const THREADED = 'with spaces<int, 2>/1048576/real_time/threads:2';

test.each([
  [
    'criterion',
    'criterion',
    { 'sum 20': 3.0274, [LONG]: 1467, 'größe/fold/2000000': 586790, empty: 0.036576 },
  ],
  ['libtest', 'libtest', { empty: 0.29, 'm::large': 422810, small: 3.99 }],
  ['google', 'google-benchmark', { 'BM_Sum/8': 4.94, 'BM_Sum/4096': 2331, [THREADED]: 427000 }],
  ['google-repeated', 'google-benchmark', { 'BM_Sum/8': 5.42 }],
  ['google-aggregates', 'google-benchmark', { 'BM_Sum/8': 4.6 }],
  ['google-json', 'google-benchmark', { 'BM_Sum/8': 4.2484 }],
  ['google-csv', 'google-benchmark', { 'BM_Sum/8': 4.7135, 'BM_Sum/4096': 2327.9, [THREADED]: 233060 }],
  [
    'go',
    'go-test',
    {
      'example.com/gob.BenchmarkSum/n=8-2': 4,
      'example.com/gob.BenchmarkSum/n=100000-2': 43458,
      'example.com/gob.BenchmarkTalks-2': 0.519,
      'example.com/gob/sub.BenchmarkSum/n=8-2': 5.135,
      'example.com/gob/sub.BenchmarkSum/n=100000-2': 60537,
      'example.com/gob/sub.BenchmarkTalks-2': 0.3959,
    },
  ],
  [
    'go-repeated',
    'go-test',
    { 'BenchmarkSum/n=8-2': 3.7775, 'BenchmarkSum/n=100000-2': 46506, 'BenchmarkTalks-2': 0.30455 },
  ],
  [
    'divan',
    'divan',
    {
      'codec::decode': 59,
      'codec::named::a b': 32.77,
      'codec::named::c': 33.57,
      'codec::text::decode::t=1': 470400,
      'codec::text::decode::t=2': 630100,
      'codec::text::parse::10': 57.29,
      'codec::text::parse::1000': 4552,
      'other::decode': 237.1,
    },
  ],
  [
    'pytest',
    'pytest-benchmark',
    {
      test_sum: 415.6,
      'test_text[a b]': 61322000,
      'test_text[c (d)]': 56920000,
      'alone: test_alone': 4732000,
    },
  ],
  [
    'pytest-colour',
    'pytest-benchmark',
    {
      test_sum: 2388.5,
      'test_text[a b]': 7623500,
      'test_text[c (d)]': 54250000,
      'alone: test_alone': 7050800,
    },
  ],
  [
    'pytest-compared',
    'pytest-benchmark',
    {
      test_sum: 417.7,
      'test_text[a b]': 24726000,
      'test_text[c (d)]': 82771000,
      'alone: test_alone': 1403900,
    },
  ],
])(
  '%s gives each benchmark its nanoseconds, also with CRLF and under ctest -V',
  (file, framework, expected) => {
    const text = printed(file);
    for (const variant of [text, text.replaceAll('\n', '\r\n'), text.replace(/^/gm, '12: ')]) {
      const scores = frameworkScores(shownLines(variant));
      expect(rounded(scores, 1e9)).toEqual(expected);
      expect(new Set(scores.map((score) => score.framework))).toEqual(new Set([framework]));
    }
  },
);

test('colours change nothing, and a time of zero is left out', () => {
  const names = (text) => frameworkScores(shownLines(text)).map(({ name }) => name);
  expect(names(printed('criterion-colour'))).toEqual(names(printed('criterion')));
  const libtest = `itest small    ... \x1b[36mbench\x1b(B\x1b[m:           3.04 ns/iter (+/- 4.50)
test empty ... bench:           0 ns/iter (+/- 0)`;
  expect(names(libtest)).toEqual(['small']);
});

test('other output has no benchmarks', () => {
  const text = 'test a ... ok\nload 12 ms 11 ms 3\ntime: 3 s\n  "real_time": 4,\n  "name": "x",\n5 12 ns/op';
  expect(frameworkScores(shownLines(text))).toEqual([]);
});

test.each([
  ['1,234,567.5', '', 1234567.5, ''],
  ['1,234', ' requests', 1234, ''],
  ['12,5', ' MB/s', 12.5e6, 'B/s'],
  ['0,125', 's', 0.125, 's'],
  ['1.5e3', ' ops/sec', 1500, 'ops/sec'],
  ['900.00us', '', 0.0009, 's'],
  ['3', ' msec, in all', 0.003, 's'],
  ['2.5', ' seconds', 2.5, 's'],
  ['12.5', 'k ', 12500, ''],
  ['2', ' GiB/s', 2 ** 31, 'B/s'],
  ['4', ' Mops/s', 4e6, 'ops/s'],
  ['1.01', ' GFLOPS', 1.01e9, 'FLOPS'],
  ['990', ' Mbps', 990e6, 'bps'],
  ['1.5', ' min', 90, 's'],
  ['1m2.5s', '', 62.5, 's'],
  ['0', 'm0.250s', 0.25, 's'],
  ['7', ' Tests', 7, ''],
  ['7', ' Transactions/s', 7, 'Transactions/s'],
])('%j before %j is %d %s', (text, following, value, unit) => {
  const figure = readFigure(text, following);
  expect([figure.value / value, figure.unit]).toEqual([expect.closeTo(1, 9), unit]);
});

test('any number above zero is read back, to its last digit', () => {
  fc.assert(
    fc.property(
      fc.double({ min: 1, max: 1e12, noNaN: true }),
      fc.nat(4),
      fc.boolean(),
      (value, digits, useGrouping) => {
        const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, useGrouping };
        const figure = readFigure(value.toLocaleString('en-US', options));
        expect(figure.step).toBeCloseTo(10 ** -digits, 9);
        expect(Math.abs(figure.value - value)).toBeLessThanOrEqual(figure.step);
      },
    ),
  );
  expect(['0', '-3', 'nan', '', '1e999'].map((text) => readFigure(text))).toEqual(Array(5).fill(undefined));
});

test("the manual's pattern reads redis-benchmark", () => {
  const scores = metricScores(
    { pattern: String.raw`^(?<name>\w+): ([\d.]+) requests` },
    shownLines(printed('redis')),
  );
  expect(rounded(scores)).toEqual({ SET: 35273, GET: 19512 });
});

test('a metric takes what a progress line ends on, and gives a row for each name', () => {
  const read = (pattern, text) => rounded(metricScores({ pattern }, shownLines(text)));
  expect(read(String.raw`([\d.]+) MB/s`, '\r 1.0 MB/s\r 200.0 MB/s ,800.0 MB/s\r\n')).toEqual({ '': 4e8 });
  expect(read(String.raw`^(?<name>\w+): ([\d.]+)`, 'SET: 10.5 rps\nGET: 20 rps')).toEqual({
    SET: 10.5,
    GET: 20,
  });
});
