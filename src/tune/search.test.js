import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ingredientsOf, recipeName } from '../config/recipe.ts';
import { withRecipe } from '../config/write-recipe.ts';
import { chain, isSettled, rule } from './ruling.ts';
import { nextRecipe } from './search.ts';

const GCC = {
  level: 3,
  lto: ['full'],
  hasRust: false,
  switches: ['inlining', 'dispatch'],
  usualSwitches: ['inlining'],
  contextSensitive: false,
};
const CLANG = {
  compiler: 'clang',
  level: 3,
  lto: ['thin', 'full'],
  hasRust: false,
  switches: ['inlining', 'placement'],
  usualSwitches: [],
  contextSensitive: true,
};
const MENU = { branches: [GCC, CLANG], bolt: true };
const contest = (challenger, leader, conceded = 0) => ({ challenger, leader, conceded });
const measured = (mean, error = 0.002) => ({ mean, variance: error ** 2, degrees: 20 });

/** `gains` has each ingredient's effect as a log, or null if it does not build. */
function search(gains, { menu = MENU, most = Infinity, noise = () => 0 } = {}) {
  const truth = (recipe) =>
    ingredientsOf(recipe).reduce(
      (total, name) => total + (gains[name] === null ? NaN : (gains[name] ?? 0)),
      0,
    );
  const trials = [];
  let leader;
  let peak = -Infinity;
  const fits = (...recipes) => trials.length + recipes.length <= most;
  for (let recipe; (recipe = nextRecipe(menu, { trials, leader: leader?.recipe, fits }));) {
    const against = measured(truth(recipe) - (leader ? truth(leader.recipe) : 0) + noise());
    const trial = {
      recipe,
      score: Number.isNaN(against.mean) ? undefined : leader ? chain(leader.score, against) : against,
    };
    trials.push(trial);
    const conceded = leader && peak - leader.score.mean;
    if (!trial.score || (leader && !rule(contest(recipe, leader.recipe, conceded), against, []).wins))
      continue;
    leader = trial;
    peak = Math.max(peak, trial.score.mean);
  }
  return {
    winner: recipeName(leader.recipe),
    gain: truth(leader.recipe),
    tried: trials.map(({ recipe }) => recipeName(recipe)),
  };
}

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
])('where %s, it finds that', (_, gains, winner) => {
  expect(search(gains).winner).toBe(winner);
});

test('the promising recipes come first, and a hopeless compiler gets one try', () => {
  const { tried } = search({ 'full LTO': 0.04, clang: -0.3 });
  expect(tried.slice(0, 4)).toEqual([
    'PGO',
    'PGO + -O3 + full LTO + inlining',
    'PGO + clang + -O3 + thin LTO',
    'PGO + -O3 + full LTO + dispatch + inlining',
  ]);
  expect(tried.filter((name) => name.includes('clang'))).toHaveLength(1);
});

test('a short budget leaves out small steps, and not BOLT', () => {
  const { winner, tried } = search({ 'full LTO': 0.04, BOLT: 0.03, clang: -0.3 }, { most: 5 });
  expect(tried).toHaveLength(5);
  expect(winner).toBe('PGO + -O3 + full LTO + inlining + BOLT');
});

test("the config's recipe is tried right after plain PGO", () => {
  const menu = { ...MENU, saved: { switches: ['dispatch'], bolt: true } };
  expect(search({ BOLT: 0.03 }, { menu, most: 2 }).winner).toBe('PGO + dispatch + BOLT');
});

test('a switch is found even if the bold recipe that had it lost', () => {
  expect(search({ '-O3': -0.1, inlining: 0.03, clang: -0.3 }).winner).toBe('PGO + inlining');
});

test('several ties do not add up to a loss', () => {
  const slight = { '-O3': 0.004, 'full LTO': 0.004, inlining: 0.004, clang: -0.3 };
  expect(search(slight).gain).toBeCloseTo(0.008);
});

test('on any timings it ends, repeats nothing, and never ends behind plain PGO by more than the noise', () => {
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
  fc.assert(
    fc.property(
      gains,
      fc.infiniteStream(fc.integer({ min: -3, max: 3 })),
      fc.integer({ min: 1, max: 40 }),
      (effects, errors, most) => {
        const { tried, gain } = search(effects, { most, noise: () => errors.next().value / 1000 });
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
