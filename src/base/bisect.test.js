import fc from 'fast-check';
import { expect, test } from 'vitest';
import { neededAmong } from './bisect.js';

const range = (length) => Array.from({ length }, (_, index) => index);
const someOf = (size) => fc.uniqueArray(fc.nat(size - 1), { minLength: 1, maxLength: 5 });

test('it finds just the items that are needed, in logarithmic trials for each', () =>
  fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 3000 }).chain((size) => fc.tuple(fc.constant(size), someOf(size))),
      async ([size, needed]) => {
        let trials = 0;
        const suffices = async (items) => (trials++, needed.every((item) => items.includes(item)));
        expect(await neededAmong(range(size), { suffices })).toEqual(needed.toSorted((a, b) => a - b));
        expect(trials).toBeLessThanOrEqual(needed.length * (Math.ceil(Math.log2(size)) + 1));
      },
    ),
  ));

test('where several sets would do, it gives one from which nothing can be taken', () =>
  fc.assert(
    fc.asyncProperty(fc.array(someOf(40), { minLength: 2, maxLength: 4 }), async (sets) => {
      const does = (items) => sets.some((set) => set.every((item) => items.includes(item)));
      const found = await neededAmong(range(40), { suffices: async (items) => does(items) });
      expect(does(found)).toBe(true);
      for (const item of found) expect(does(found.filter((each) => each !== item))).toBe(false);
    }),
  ));
