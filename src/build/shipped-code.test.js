import { expect, test, vi } from 'vitest';
import { sparingForOldGlibc } from './shipped-code.ts';

test('the shipped files are examined for an old glibc only once, and only if GCC compiles', () => {
  const listShipped = vi.fn(() => []);
  const inventory = Object.defineProperty({}, 'shippable', { get: listShipped });
  const layer = sparingForOldGlibc(
    { inventory, ledger: { compiles: () => [] } },
    { name: String, locate: String },
  );
  const listingsAfter = (name) => {
    layer({ toolchain: { family: { name } }, step: { output: 'a.o' } }, () => undefined);
    return listShipped.mock.calls.length;
  };
  expect(['rustc', 'clang', 'gcc', 'gcc'].map(listingsAfter)).toEqual([0, 0, 1, 1]);
});
