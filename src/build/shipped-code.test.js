import { expect, test, vi } from 'vitest';
import { FAMILIES } from '../toolchains/families.ts';
import { sparingForOldGlibc } from './shipped-code.ts';

test('the shipped files are examined for an old glibc only once, and only if GCC compiles for x86', () => {
  const listShipped = vi.fn(() => []);
  const inventory = Object.defineProperty({}, 'shippable', { get: listShipped });
  const layer = sparingForOldGlibc(
    { inventory, ledger: { compiles: () => [] } },
    { name: String, locate: String },
  );
  const listingsAfter = ([name, arch = 'x86_64']) => {
    const toolchain = { family: FAMILIES.find((family) => family.name === name), llvmVersion: '22' };
    layer({ toolchain, step: { output: 'a.o', target: { arch } } }, () => undefined);
    return listShipped.mock.calls.length;
  };
  expect([['rustc'], ['clang'], ['gcc', 'aarch64'], ['gcc'], ['gcc']].map(listingsAfter)).toEqual([
    0, 0, 0, 1, 1,
  ]);
});
