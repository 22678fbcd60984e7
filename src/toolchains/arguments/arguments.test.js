import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseGnu } from '../gnu/flags.ts';
import { parseLdc } from '../ldc/plan.ts';
import { parseLinker } from '../linker/family.ts';
import { parseRustc } from '../rustc/plan.ts';
import { filesOf, insertBefore, printArguments } from './arguments.ts';

const FLAGS =
  '-o -I -D -x -c -l -L -MF -Xlinker -mllvm -Wl, -include --param --target -C --extern -of -u -undef -- - -O2 @';
const word = fc.oneof(
  fc.string({ unit: 'grapheme' }),
  fc
    .tuple(fc.constantFrom(...FLAGS.split(' ')), fc.constantFrom('', '', '=', '=x', 'a.c', 'A=b c'))
    .map((parts) => parts.join('')),
);

describe.each([
  ['GCC and Clang', parseGnu],
  ['rustc', parseRustc],
  ['LDC', parseLdc],
  ['linkers', parseLinker],
])('%s', (_, parse) => {
  test('printing what was parsed gives the input back', () => {
    fc.assert(
      fc.property(fc.array(word), (words) => void expect(printArguments(parse(words))).toEqual(words)),
    );
  });

  test('all that follows -- is a file', () => {
    fc.assert(
      fc.property(fc.array(word), (words) => void expect(filesOf(parse(['--', ...words]))).toEqual(words)),
    );
  });
});

test.each([
  [['-o', 'a.o'], '-o', 'a.o'],
  [['-oa.o'], '-o', 'a.o'],
  [['-DNAME=a=b'], '-D', 'NAME=a=b'],
  [['-include', 'x.c'], '-include', 'x.c'],
  [['-include-pch', 'x.pch'], '-include-pch', 'x.pch'],
  [['-undef'], '-undef', undefined],
  [['--target=arm'], '--target', 'arm'],
  [['-Wl,-Map=a,b'], '-Wl,', '-Map=a,b'],
  [['-Xlinker', '-o'], '-Xlinker', '-o'],
  [['-flto=thin'], '-flto', 'thin'],
])('%j is one flag', (words, flag, value) => {
  expect(parseGnu(words)).toEqual([{ words, flag, value }]);
});

test('flags go ahead of --', () => {
  expect(insertBefore(['-c', '--', 'a.c'], ['-g'], /^--$/)).toEqual(['-c', '-g', '--', 'a.c']);
});
