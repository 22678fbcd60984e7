import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gccProgress, gccTimers } from '../../toolchains/gcc/pass-timers.js';
import { positionInLlvm, readPassTimers } from '../../toolchains/llvm/pass-timers.js';
import { reasonsFor, withExpectations } from './ranking.js';
import { searchCure } from './search.js';

/** A compiler whose time is `rest` plus the cost of each optimization that is on. */
function benchOf(
  costs,
  { rest = 1, blamed = Object.keys(costs), others = [], lastResorts = [], trials = Infinity } = {},
) {
  const timeOf = ({ without, add }) =>
    Object.entries(costs).reduce(
      (total, [name, cost]) => total + (without.includes(name) || add.length ? 0 : cost),
      rest,
    );
  return {
    lastResorts,
    others: async () => others,
    suspects: async (without) =>
      blamed.filter((name) => !without.includes(name)).sort((a, b) => costs[b] - costs[a]),
    async attempt(change, limit) {
      const seconds = timeOf(change);
      return trials-- > 0
        ? { ...change, outcome: seconds > limit ? 'stopped' : 'finished', seconds: Math.min(seconds, limit) }
        : undefined;
    },
  };
}

test.each([
  ['one pass', { a: 8, b: 1 }, {}, { seconds: 10 }, ['a']],
  ['two passes', { a: 3.5, b: 3 }, { rest: 3.5 }, { seconds: 10 }, ['a', 'b']],
  ['two that never end', { a: 1e9, b: 1e9 }, {}, { seconds: 60, stopped: true }, ['a', 'b']],
  ['one that then only just ends', { a: 1e9 }, { rest: 50 }, { seconds: 60, stopped: true }, ['a']],
  ['nothing to gain', { a: 1, b: 0.5 }, { rest: 8.5 }, { seconds: 10 }, undefined],
  ['no budget', { a: 9 }, { trials: 0 }, { seconds: 10 }, undefined],
])('cures %s', async (_, costs, options, before, expected) => {
  expect((await searchCure(benchOf(costs, options), before))?.without).toEqual(expected);
});

test('lowers the level only when no optimization is to blame', async () => {
  const lastResorts = [{ without: [], add: ['-O1'] }];
  expect(await searchCure(benchOf({ a: 9 }, { lastResorts }), { seconds: 10 })).toMatchObject({ add: [] });
  expect(await searchCure(benchOf({ a: 9 }, { lastResorts, blamed: [] }), { seconds: 10 })).toMatchObject({
    add: ['-O1'],
  });
});

test('finds exactly the culprits among many optimizations, when the timers blame none', () => {
  const others = Array.from({ length: 90 }, (_, index) => `-f${index}`);
  return fc.assert(
    fc.asyncProperty(fc.subarray(others, { minLength: 1, maxLength: 3 }), async (culprits) => {
      const costs = Object.fromEntries(culprits.map((name) => [name, 1e9]));
      const cure = await searchCure(benchOf(costs, { others, blamed: [] }), { seconds: 60, stopped: true });
      expect(cure.without.toSorted()).toEqual(culprits.toSorted());
    }),
  );
});

const file = (seconds, sourceBytes, more) => ({
  seconds,
  sourceBytes,
  outputBytes: sourceBytes,
  optimized: true,
  ...more,
});
const PEERS = [1, 2, 3, 4, 5].map((size) => file(size / 10, size * 1e4));

test.each([
  [file(20, 2e4), ['size']],
  [file(20, 2e6), ['slowest']],
  [file(0.9, 100), []],
  [file(1, 1e5, { builds: { baseline: 1, instrumented: 2, optimized: 9 } }), ['optimized']],
  [file(4, 4e5, { earlier: { seconds: 2 } }), ['slower']],
  [file(0.6, 6e4, { earlier: { seconds: 0.1 } }), []],
])('%j is suspected for %j', (compile, reasons) => {
  expect(reasonsFor(withExpectations([...PEERS, compile]).at(-1))).toEqual(reasons);
});

test("GCC's shared services are charged to the pass that called them", () => {
  const report = ` phase opt and generate             :   7.92 ( 98%)   0.36 ( 57%)  14.19 ( 95%)    55M ( 89%)
 alias stmt walking                 :   4.00 ( 57%)   0.00 ( 17%)   8.13 ( 54%)     0  (  0%)
 parser function body               :   0.25 (  0%)   0.25 ( 13%)   0.12 (  1%)  4699k (  7%)
 tree FRE                           :   0.50 (  1%)   0.00 (  6%)   0.15 (  2%)   760  (  0%)
 \`- alias stmt walking              :   4.00 ( 40%)   0.00 ( 13%)   5.78 ( 39%)     0  (  0%)
`;
  expect(gccTimers.read(report)).toEqual([
    { name: 'parser function body', seconds: 0.5, isFrontEnd: true },
    { name: 'tree FRE', seconds: 4.5, isFrontEnd: false },
  ]);
});

test.each([
  ['Assembling functions:\n <simdclone> {heap 1652k} small large', 'large'],
  [
    'Assembling functions:\n int f(int) const char* A::g(int, T) const [with T = int]',
    'char* A::g(int, T) const [with T = int]',
  ],
  ['optimizations\n <visibility> {heap 840k} <opt_local_passes> {heap 1108k}', undefined],
])('GCC is in the last function of %j', (said, name) => {
  expect(gccProgress.position(said).function).toBe(name);
});

test("LLVM's instances of a pass add up, and its holders and breakdowns do not count", () => {
  const rule = `===${'-'.repeat(73)}===`;
  const table = (title, rows) =>
    `${rule}\n  ${title}\n${rule}\n\n   ---User Time---   --User+System--   ---Wall Time---  --- Name ---\n${rows
      .map((name) => `   1.0000 ( 10.0%)   2.0000 ( 10.0%)   9.0000 ( 10.0%)  ${name}\n`)
      .join('')}`;
  const report =
    table('Register Allocation', ['Spiller']) +
    table('Pass execution timing report', [
      'ModuleInlinerWrapperPass',
      'Jump Threading',
      'Jump Threading #2',
      'Total',
    ]);
  expect(readPassTimers(report)).toEqual([{ name: 'Jump Threading', seconds: 4 }]);
});

test.each([
  ['OptDisable: running pass gvn on f\nOptDisable: running pa', { pass: 'gvn', function: 'f' }],
  [
    'BISECT: running pass (1) SROA on function (f)\nBISECT: running pass (2) LICMPass on loop \n',
    { pass: 'LICMPass', function: 'f' },
  ],
  [
    "[0] 0x1 Executing Pass 'Greedy Register Allocator' on Function 'g'...\n",
    { pass: 'Greedy Register Allocator', function: 'g' },
  ],
  ['BISECT: running pass (3) ipsccp on [module]\n', { pass: 'ipsccp' }],
])('LLVM after %j', (said, position) => {
  expect(positionInLlvm(said)).toEqual(position);
});
