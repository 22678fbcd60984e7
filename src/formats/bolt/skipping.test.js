import fc from 'fast-check';
import { expect, test } from 'vitest';
import { skipPattern } from './skipping.js';

const name = fc.string({ unit: fc.constantFrom(...'ab_.$'), minLength: 1, maxLength: 5 });

test('the pattern matches the skipped functions under each name that BOLT has for them, and no others', () =>
  fc.assert(
    fc.property(fc.uniqueArray(fc.tuple(name, fc.boolean()), { selector: ([each]) => each }), (rows) => {
      const skipped = new Set(rows.flatMap(([each, isSkipped]) => (isSkipped ? each : [])));
      const pattern = skipPattern(
        rows.map(([each]) => each),
        skipped,
      );
      for (const [each, isSkipped] of rows)
        for (const suffix of ['', '/1', '/a.c/1'])
          expect(pattern !== undefined && new RegExp(`^${pattern}$`).test(each + suffix)).toBe(isSkipped);
    }),
  ));

test('half of a large program takes a short pattern', () => {
  const names = Array.from({ length: 50_000 }, (_, index) => `_ZN4llvm${index}E`).sort();
  expect(skipPattern(names, new Set(names.slice(0, 24_321))).length).toBeLessThan(300);
});
