import { expect, test } from 'vitest';
import { newResult } from '../commands/result.ts';
import { stepSummary } from '../report/github.ts';
import { cells, tableOf } from '../report/table.ts';
import { titledTable } from './tables.ts';

const unstyled = (_format, text) => text;
const FILES = [
  { name: 'main.c', size: 12_000 },
  { name: '\u001b[31mred.c', size: 5 },
  { name: 'last.c', size: 1 },
];
const tableFor = (files) =>
  tableOf('Files', files, {
    file: ({ name }) => name,
    time: ({ seconds }) => cells.seconds(seconds),
    size: ({ size }) => cells.bytes(size),
  });

test('the terminal drops empty columns, aligns numbers to the right, and counts the rows left out', () => {
  expect(titledTable(tableFor([FILES[0], FILES[2], FILES[1]]), unstyled, 2)).toEqual([
    '',
    'Files',
    '  file       size',
    '  main.c  12.0 kB',
    '  last.c      1 B',
    '  and 1 more',
  ]);
  expect(titledTable(tableFor([]), unstyled)).toEqual([]);
});

test('a file name cannot control the terminal', () => {
  expect(titledTable(tableFor(FILES), unstyled)[4]).toMatch(/^ {2}red\.c +5 B$/);
});

test('the verdict says when the speed-up was measured under an emulator', () => {
  const speedup = { ratio: 1.2, low: 1.1, high: 1.3, verdict: 'faster', emulator: 'qemu-aarch64' };
  expect(stepSummary({ ...newResult('run'), speedup })).toContain(
    'The speed-up is 1.200x (95% interval 1.100 to 1.300) under qemu-aarch64.',
  );
});

test.each([
  ['optimize', 'Optimized, but not measured'],
  ['stats', 'pgokit stats finished'],
])('the headline of an unmeasured `%s` is "%s"', (command, headline) => {
  expect(stepSummary({ ...newResult(command), match: 1 })).toContain(`### pgokit: ${headline}`);
});
