import { expect, test } from 'vitest';
import { wideIntervalNote } from './advice.ts';

test.each([
  [undefined, false],
  ['./load', true],
])('with the setup %j, whether a slow start is laid to it', (setup, isBlamed) => {
  const rounds = [{ baseline: { seconds: 0.001, setupSeconds: 0.01, scores: [] } }];
  expect(wideIntervalNote({ run: './app', setup }, 0.5, rounds).fix.includes('`setup`')).toBe(isBlamed);
});
