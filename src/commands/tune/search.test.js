import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { Failure } from '../../base/diagnostic.ts';
import { expect, test } from 'vitest';
import { ingredientsOf, recipeName } from '../../toolchains/recipe.ts';
import { withRecipe } from '../../config/write-recipe.ts';
import { isSettled, rule } from './ruling.ts';
import { Tournament } from './tournament.ts';

const GCC = {
  level: 3,
  lto: ['full'],
  hasRust: false,
  switches: ['inlining', 'dispatch'],
  usualSwitches: ['inlining'],
  inContext: false,
};
const CLANG = {
  compiler: 'clang',
  level: 3,
  lto: ['thin', 'full'],
  hasRust: false,
  switches: ['inlining', 'placement'],
  usualSwitches: [],
  inContext: true,
};
const MENU = { branches: [GCC, CLANG], bolt: true };
const contest = (challenger, leader, conceded = 0) => ({ challenger, leader, conceded });
const measured = (mean, error = 0.002) => ({ mean, variance: error ** 2, degrees: 20 });

const BUDGET = 1e6;
const tournamentIn = (arena) =>
  new Tournament(arena, { stage: (_, work) => work(), emit() {} }, { seconds: 0, precision: 0 }, 1);

/** `gains` has each ingredient's effect as a log, or null if it does not build. */
async function search(gains, { menu = MENU, most = Infinity, noise = () => 0 } = {}) {
  const truth = (recipe) =>
    ingredientsOf(recipe).reduce(
      (total, name) => total + (gains[name] === null ? NaN : (gains[name] ?? 0)),
      0,
    );
  const arena = {
    // Time stands still here, so a recipe takes its share of whatever the recipes so far have left.
    expectedSeconds: () => (0.9 * BUDGET) / (most - tournament.rows.length),
    async make(recipe) {
      if (Number.isNaN(truth(recipe))) throw new Failure('build-failed', 'It does not build.', '');
      return { recipe, code: recipeName(recipe), close() {} };
    },
    measure: async ({ recipe }, leader) => [
      { name: 'bench', estimate: measured(truth(recipe) - (leader ? truth(leader.recipe) : 0) + noise()) },
    ],
  };
  const tournament = tournamentIn(arena);
  await tournament.run(menu, performance.now() + BUDGET * 1000, new AbortController().signal);
  const { name, recipe } = tournament.leader.row;
  return { winner: name, gain: truth(recipe), tried: tournament.rows.map((row) => row.name) };
}

test('a build that outlasts the budget is stopped, also after a garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const tournament = tournamentIn({
    expectedSeconds: () => 0,
    measure: async () => [{ name: 'bench', estimate: measured(0.1) }],
    make: (recipe, signal) =>
      new Promise((resolve, reject) => {
        if (ingredientsOf(recipe).length === 0) resolve({ code: 'plain', close() {} });
        signal.addEventListener('abort', () => reject(signal.reason));
        setTimeout(runInNewContext('gc'), 10);
      }),
  });
  expect(await tournament.run(MENU, performance.now() + 2000, new AbortController().signal)).toBe(false);
  expect(tournament.rows.map(({ reason }) => reason)).toEqual([undefined, 'stopped before its end']);
}, 30_000);

test.each([
  ['nothing helps', {}, 'PGO'],
  ['only LTO helps', { 'full LTO': 0.05, clang: -0.2 }, 'PGO + full LTO'],
  [
    'the other compiler wins only with more',
    { clang: -0.12, 'thin LTO': 0.06, 'context-sensitive': 0.12 },
    'PGO + clang + thin LTO + context-sensitive',
  ],
  [
    'BOLT adds to a switch',
    { dispatch: 0.03, BOLT: 0.02, clang: -0.2, '-O3': -0.02 },
    'PGO + dispatch + BOLT',
  ],
  [
    'LTO does not build',
    { 'thin LTO': null, 'full LTO': null, clang: 0.06, '-O3': 0.02 },
    'PGO + clang + -O3',
  ],
])('where %s, it finds that', async (_, gains, winner) => {
  expect((await search(gains)).winner).toBe(winner);
});

test('the promising recipes come first, and a hopeless compiler gets one try', async () => {
  const { tried } = await search({ 'full LTO': 0.04, clang: -0.3 });
  expect(tried.slice(0, 4)).toEqual([
    'PGO',
    'PGO + -O3 + full LTO + inlining',
    'PGO + clang + -O3 + thin LTO',
    'PGO + -O3 + full LTO + dispatch + inlining',
  ]);
  expect(tried.filter((name) => name.includes('clang'))).toHaveLength(1);
});

test('a short budget leaves out small steps, and not BOLT', async () => {
  const { winner, tried } = await search({ 'full LTO': 0.04, BOLT: 0.03, clang: -0.3 }, { most: 5 });
  expect(tried).toHaveLength(5);
  expect(winner).toBe('PGO + -O3 + full LTO + inlining + BOLT');
});

test("the config's recipe is tried right after plain PGO", async () => {
  const menu = { ...MENU, saved: { switches: ['dispatch'], bolt: true } };
  expect((await search({ BOLT: 0.03 }, { menu, most: 2 })).winner).toBe('PGO + dispatch + BOLT');
});

test('a switch is found even if the bold recipe that had it lost', async () => {
  expect((await search({ '-O3': -0.1, inlining: 0.03, clang: -0.3 })).winner).toBe('PGO + inlining');
});

test('several ties do not add up to a loss', async () => {
  const slight = { '-O3': 0.004, 'full LTO': 0.004, inlining: 0.004, clang: -0.3 };
  expect((await search(slight)).gain).toBeCloseTo(0.008);
});

test('on any timings it ends, repeats nothing, and never ends behind plain PGO by more than the noise', async () => {
  const names = [
    'clang',
    '-O3',
    'thin LTO',
    'full LTO',
    'inlining',
    'dispatch',
    'placement',
    'context-sensitive',
    'BOLT',
  ];
  const gain = fc.option(
    fc.integer({ min: -80, max: 80 }).map((each) => each / 1000),
    { freq: 10 },
  );
  const gains = fc.record(Object.fromEntries(names.map((name) => [name, gain])));
  await fc.assert(
    fc.asyncProperty(
      gains,
      fc.infiniteStream(fc.integer({ min: -3, max: 3 })),
      fc.integer({ min: 1, max: 40 }),
      async (effects, errors, most) => {
        const { tried, gain } = await search(effects, { most, noise: () => errors.next().value / 1000 });
        expect(new Set(tried).size).toBe(tried.length);
        expect(tried.length).toBeLessThan(30);
        expect(gain).toBeGreaterThan(-0.015);
      },
    ),
  );
});

test('of two that tie, the simpler wins', () => {
  const [simple, rich] = [{}, { lto: 'full' }];
  expect(rule(contest(simple, rich), measured(-0.002, 0.004), []).wins).toBe(true);
  expect(rule(contest(rich, simple), measured(0.006, 0.004), []).wins).toBe(false);
  expect(rule(contest(simple, rich), measured(-0.03, 0.03), []).wins).toBe(false);
});

test('another compiler does not win a tie by having fewer switches', () => {
  const tie = contest({ compiler: 'clang' }, { switches: ['warm', 'inlining'] });
  expect(rule(tie, measured(0, 0.004), []).wins).toBe(false);
});

test('a recipe that clearly slows one workload does not win, and the reason names it', () => {
  const workloads = [
    { name: 'reads', estimate: measured(0.2) },
    { name: 'writes', estimate: measured(-Math.log(1.05)) },
  ];
  expect(rule(contest({ bolt: true }, {}), measured(0.075), workloads)).toEqual({
    wins: false,
    why: 'slows `writes` by 5.0%',
  });
});

test.each([
  ['a loser after three rounds', 3, -0.2, false, false],
  ['a loser after four', 4, -0.05, false, true],
  ['a close one', 4, -0.02, false, false],
  ['a winner after four rounds', 4, 0.1, false, false],
  ['a winner after eight', 8, 0.1, false, true],
  ['a close one that is behind when the time is up', 12, 0.002, true, true],
  ['a close one that is ahead when the time is up', 12, 0.015, true, false],
])('whether measuring is over for %s', (_, rounds, mean, isOvertime, expected) => {
  const soFar = { mean, variance: 0.01 ** 2, degrees: rounds - 1 };
  expect(isSettled(contest({ bolt: true }, {}), soFar, isOvertime)).toBe(expected);
});

test.each([
  ['build = "make" # why\n', 'build = "make" # why\n\n[recipe]\nlto = "thin"\n'],
  [
    '\ufeff# é\r\n[recipe]\r\nbolt = true\r\n\r\n# kept\r\n[tune]',
    '\ufeff# é\r\n[recipe]\r\nlto = "thin"\r\n\r\n# kept\r\n[tune]',
  ],
  ['recipe = { bolt = true }\nbuild = "make"', '\nbuild = "make"\n\n[recipe]\nlto = "thin"\n'],
])('writing a recipe into %j keeps the rest', (before, after) => {
  expect(withRecipe(before, { lto: 'thin', level: undefined })).toBe(after);
});
