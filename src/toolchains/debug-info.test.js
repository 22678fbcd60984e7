import { expect, test } from 'vitest';
import * as gnu from './gnu/flags.ts';
import * as rustc from './rustc/plan.ts';

test.each([
  ['-O2', false],
  ['-g -g0', false],
  ['-ggdb0', false],
  ['-g0 -gdwarf-4', true],
  ['-gmlt', true],
  ['-g -gno-column-info', true],
])('whether GCC and Clang write debug info under %s', (flags, expected) => {
  expect(gnu.hasDebugInfo(flags.split(' '))).toBe(expected);
});

test.each([
  ['-O', false],
  ['-g', true],
  ['-C debuginfo=line-tables-only', true],
  ['-C debuginfo=2 -Cdebuginfo=none', false],
  ['-g -Cdebuginfo=0', false],
  ['-C split-debuginfo=packed -C strip=debuginfo', false],
])('whether rustc writes debug info under %s', (flags, expected) => {
  expect(rustc.hasDebugInfo(flags.split(' '))).toBe(expected);
});
