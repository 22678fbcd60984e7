import { expect, test } from 'vitest';
import { Lender } from './lender.ts';

test('counts that had to be made again for LTO do not displace those that fit without', () => {
  const lender = new Lender();
  const learn = (recipe, gcov, isTrainedAnew) => lender.learn({ recipe, counts: { gcov } }, 1, isTrainedAnew);
  const lent = (recipe) => lender.lend(recipe)?.profile.counts.gcov;
  learn({}, 'plain', false);
  expect([lent({ lto: 'full' }), lent({ level: 3 })]).toEqual(['plain', undefined]);
  learn({ lto: 'full' }, 'for LTO', true);
  expect([lent({ lto: 'full', switches: ['warm'] }), lent({ switches: ['warm'] })]).toEqual([
    'for LTO',
    'plain',
  ]);
});
