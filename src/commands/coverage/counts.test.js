import fc from 'fast-check';
import { expect, test } from 'vitest';
import { addLcov, LineCounts, printLcov } from '../../formats/line-counts.ts';
import { compareWorkloads, differInValues, runsMore } from '../../profile/overlap.ts';

test('LCOV reads back as it was written', () => {
  const name = fc.stringMatching(/^[a-z_:/. ]{1,8}$/);
  fc.assert(
    fc.property(
      fc.array(fc.tuple(name, name, fc.integer({ min: 1, max: 20 }), fc.nat(2 ** 31 - 1))),
      (entries) => {
        const [written, read] = [new LineCounts(), new LineCounts()];
        for (const [file, symbol, line, count] of entries) {
          written.addLine(file, line, count * 2 ** 40);
          written.addFunction(file, symbol, line, count);
        }
        addLcov(printLcov(written.files).toString().split('\n'), (file) => file, read);
        expect(read.files).toEqual(written.files);
      },
    ),
  );
});

const profileOf = (counts) => ({
  counts: {
    llvm: {
      functions: counts.map((count, index) => ({ name: `f${index}`, hash: '1', counts: [count].flat() })),
    },
  },
});
const counts = fc.array(fc.integer({ min: 1, max: 1e6 }), { minLength: 1 });

test('overlap is symmetric, and whole for a workload that only runs longer', () => {
  fc.assert(
    fc.property(counts, counts, (a, b) => {
      expect(compareWorkloads(profileOf(a), profileOf(a.map((count) => count * 7)))).toEqual({
        overlap: 1,
        missed: [],
      });
      const [there, back] = [
        compareWorkloads(profileOf(a), profileOf(b)),
        compareWorkloads(profileOf(b), profileOf(a)),
      ];
      expect(there.overlap).toBeCloseTo(back.overlap, 8);
    }),
  );
});

test('a function is missed if it is hot in the bench, whether the training ran it rarely or never', () => {
  const { missed } = compareWorkloads(profileOf([1e6, 3, 0, 0]), profileOf([500, 300, 199, 1]));
  expect(missed.map(({ name }) => name)).toEqual(['f1', 'f2']);
});

test.each([
  ['many calls of a new function', [1e6, [5, 0], 101], true],
  ['one call of a new function, as after a hash collision', [1e6, [5, 0], 1], false],
  ['a new branch that is taken often', [1e6, [5, 5000], 0], true],
  ['a new branch that is taken by chance', [1e6, [9, 3], 0], false],
  ['less of the code', [1e6, [0, 0], 0], false],
])('whether a training runs more than the last, with %s', (_, later, expected) => {
  expect(runsMore(profileOf(later), profileOf([1e6, [5, 0], 0]))).toBe(expected);
});

test.each([
  [{ 7: 900, 13: 100 }, { 7: 100, 13: 900 }, true],
  [{ 7: 900, 13: 100 }, { 7: 300, 8: 350, 9: 350 }, true],
  [{ 7: 900, 13: 100 }, { 7: 880, 14: 120 }, false],
  [{ 7: 5 }, { 13: 5 }, false],
])('whether the values %j and %j differ by more than chance', (first, second, expected) => {
  const [a, b] = [first, second].map((values) => {
    const sites = { 1: [{ seen: Object.entries(values) }] };
    return { counts: { llvm: { functions: [{ name: 'f', hash: '1', counts: [1000], sites }] } } };
  });
  expect([differInValues(a, b), differInValues(b, a)]).toEqual([expected, expected]);
});
