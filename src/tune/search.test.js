import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { parse } from 'smol-toml';
import { Failure } from '../base/diagnostic.ts';
import { expect, test } from 'vitest';
import { recipeWords, recipeName } from '../ingredients/recipe.ts';
import { withRecipe } from '../config/write-recipe.ts';
import { withLabels } from './labels.ts';
import { offersFor } from './moves.ts';
import { isSettled, rule } from './ruling.ts';
import { nextRecipes } from './search.ts';
import { Tournament } from './tournament.ts';

const PROJECT = {
  languages: ['c'],
  usesLevel2: true,
  ltoKinds: ['full'],
  switches: ['inlining', 'dispatch'],
  usualSwitches: ['inlining'],
  refinements: ['bolt'],
  coldSources: 0,
  delivered: [],
  installedAllocators: [],
};
const gccWith = (facts) => ({ offers: offersFor({ ...PROJECT, ...facts }) });
const GCC = gccWith({});
const CLANG = {
  compiler: 'clang',
  offers: offersFor({
    ...PROJECT,
    ltoKinds: ['thin', 'full'],
    switches: ['inlining', 'placement'],
    usualSwitches: [],
    refinements: ['context_sensitive', 'bolt'],
  }),
};
const SPACE = { branches: [GCC, CLANG], allowed: [] };
const spaceWith = (facts) => ({ ...SPACE, branches: [gccWith(facts), CLANG] });
const ALLOCATORS = { installedAllocators: ['mimalloc', 'jemalloc'] };
const contest = (challenger, leader, { size = 1000, gains = {} } = {}) => ({
  challenger: { recipe: challenger, size },
  leader: { recipe: leader, size: 1000, gains },
  conceded: 0,
});
const measured = (mean, error = 0.002) => ({ mean, variance: error ** 2, degrees: 20 });

const BUDGET = 1e6;
const NEVER = new AbortController().signal;
const tournamentIn = (source) =>
  new Tournament(
    { cleanSeconds: () => 0, leastMeasuringSeconds: () => 0, ...source },
    { stage: async (_, work) => work(), emit() {}, onRecord() {} },
    { seconds: 0, precision: 0 },
  );
const rowsOf = ({ records }) => records.map(({ row }) => row);

/** `gains` has each ingredient's effect as a log, or null if it does not build. `failsClean` is an ingredient too. */
async function search(
  gains,
  { space = SPACE, most = Infinity, noise = () => 0, width = 1, earlier = [], failsClean } = {},
) {
  const truth = (recipe) =>
    recipeWords(recipe).reduce((total, name) => total + (gains[name] === null ? NaN : (gains[name] ?? 0)), 0);
  const [built, open] = [[], new Set()];
  let building = 0;
  async function build(recipe, isClean) {
    built.push(recipeName(recipe));
    building++;
    await new Promise(setImmediate);
    building--;
    if (Number.isNaN(truth(recipe)) || (isClean && recipeWords(recipe).includes(failsClean)))
      throw new Failure('build-failed', 'It does not build.', '');
    const candidate = {
      recipe,
      isClean,
      size: 1000,
      code: recipeName(recipe),
      close: () => open.delete(candidate),
    };
    open.add(candidate);
    return candidate;
  }
  const tournament = tournamentIn({
    width: () => width,
    // Time stands still here, so a recipe takes its share of whatever the recipes so far have left.
    expectedSeconds: () => (0.9 * BUDGET) / Math.max(0, most - tournament.records.length),
    make: (recipe) => build(recipe, false),
    makeClean: (recipe) => build(recipe, true),
    async measure({ recipe }, leader) {
      expect(building).toBe(0);
      return { gains: { bench: measured(truth(recipe) - (leader ? truth(leader.recipe) : 0) + noise()) } };
    },
  });
  await tournament.open(earlier, NEVER);
  await tournament.run(space, performance.now() + BUDGET * 1000, NEVER);
  await tournament.confirm(NEVER);
  const { candidate, record } = tournament.leader;
  const rows = rowsOf(tournament);
  expect([[...open], candidate.isClean]).toEqual([[candidate], true]);
  expect(rows.filter(({ outcome }) => outcome === 'won')).toEqual([record.row]);
  const { records } = tournament;
  return {
    winner: record.row.name,
    gain: truth(candidate.recipe),
    tried: rows.map((row) => row.name),
    built,
    records,
  };
}

test('a build that outlasts the budget is stopped, also after a garbage collection, and one beside it still counts', async () => {
  setFlagsFromString('--expose-gc');
  const tournament = tournamentIn({
    width: () => 2,
    expectedSeconds: () => 0,
    measure: async () => ({ gains: { bench: measured(0.1) } }),
    make: (recipe, signal) =>
      new Promise((resolve, reject) => {
        if (!recipe.compiler) resolve({ code: recipeName(recipe), close() {} });
        signal.addEventListener('abort', () => reject(signal.reason));
        setTimeout(runInNewContext('gc'), 10);
      }),
  });
  await tournament.open([], NEVER);
  expect(await tournament.run(SPACE, performance.now() + 2000, NEVER)).toBe(false);
  expect(rowsOf(tournament).map(({ reason }) => reason)).toEqual([
    'led until a better recipe was found',
    undefined,
    'stopped before it finished',
  ]);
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

test('a table names the winner in full, and the other recipes by their difference from it', async () => {
  const { records } = await search(
    { '-O3': 0.02, 'full LTO': 0.04, inlining: 0.02, clang: -0.3 },
    { most: 5 },
  );
  expect(withLabels(rowsOf({ records })).map(({ label }) => label)).toEqual([
    'PGO',
    'PGO + -O3 + full LTO + inlining',
    'PGO + clang + -O3 + thin LTO',
    'winner with dispatch',
    'winner with BOLT',
  ]);
});

test('a short budget leaves out small steps, and not BOLT', async () => {
  const { winner, tried } = await search({ 'full LTO': 0.04, BOLT: 0.03, clang: -0.3 }, { most: 5 });
  expect(tried).toHaveLength(5);
  expect(winner).toBe('PGO + -O3 + full LTO + inlining + BOLT');
});

test("the config's recipe is tried right after plain PGO", async () => {
  const space = { ...SPACE, saved: { switches: ['dispatch'], bolt: true } };
  expect((await search({ BOLT: 0.03 }, { space, most: 2 })).winner).toBe('PGO + dispatch + BOLT');
});

test("the config's recipe allows its own level of processor and its own allocator, and no other", async () => {
  const space = {
    ...spaceWith({ ...ALLOCATORS, cpuLevel: 'x86-64-v3' }),
    saved: { cpu: 'x86-64-v2', allocator: 'jemalloc' },
  };
  const gains = { 'x86-64-v2': 0.02, 'x86-64-v3': 0.2, jemalloc: 0.02, mimalloc: 0.2 };
  expect((await search(gains, { space })).winner).toBe('PGO + x86-64-v2 + jemalloc');
});

test('a switch is found even if the bold recipe that had it lost', async () => {
  expect((await search({ '-O3': -0.1, inlining: 0.03, clang: -0.3 })).winner).toBe('PGO + inlining');
});

test('several ties do not add up to a loss', async () => {
  const slight = { '-O3': 0.004, 'full LTO': 0.004, inlining: 0.004, clang: -0.3 };
  expect((await search(slight)).gain).toBeCloseTo(0.008);
});

test('two moves that gain side by side end up together', async () => {
  const space = {
    ...SPACE,
    branches: [gccWith({ switches: ['inlining', 'dispatch', 'alignment'], refinements: [] })],
  };
  const gains = { '-O3': 0.02, 'full LTO': 0.02, inlining: 0.02, dispatch: 0.05, alignment: 0.03 };
  expect((await search(gains, { space, width: 2 })).gain).toBeCloseTo(0.14);
});

test('a core that one step leaves idle takes a recipe of the next, once a bold recipe has been judged', () => {
  const names = (branches, trials) =>
    nextRecipes(
      { ...SPACE, branches },
      { trials: trials.map((recipe, merit) => ({ recipe, merit })), leader: trials.at(-1), fits: () => true },
      2,
    ).map(recipeName);
  const bold = { level: 3, lto: 'full', switches: ['inlining'] };
  expect(names([GCC], [{}])).toEqual([recipeName(bold)]);
  expect(names([GCC, CLANG], [{}, bold])).toEqual([
    'PGO + clang + -O3 + thin LTO',
    'PGO + -O3 + full LTO + dispatch + inlining',
  ]);
});

test("the search leaves time for the winner's clean build", async () => {
  const tournament = tournamentIn({
    width: () => 1,
    expectedSeconds: () => 100,
    cleanSeconds: () => 400 * tournament.records.length,
    measure: async () => ({ gains: { bench: measured(0.1) } }),
    make: async (recipe) => ({ code: recipeName(recipe), close() {} }),
  });
  await tournament.open([], NEVER);
  expect(await tournament.run(SPACE, performance.now() + 1_000_000, NEVER)).toBe(false);
  expect(tournament.records).toHaveLength(3);
});

test('a switch that costs the other files is confined to the hottest', async () => {
  const space = {
    ...SPACE,
    branches: [{ ...gccWith({ coldSources: 9 }), confinesSwitches: 'always' }],
  };
  const gains = { 'full LTO': 0.04, focus: 0.01, dispatch: -0.01, 'dispatch in one file': 0.03 };
  expect((await search(gains, { space })).winner).toBe('PGO + full LTO + dispatch in one file + focus');
});

test('an older compiler is tried last', async () => {
  const space = { ...SPACE, branches: [GCC, { ...GCC, compiler: 'gcc-11', isOutdated: true }, CLANG] };
  const { tried } = await search({ 'full LTO': 0.04, 'gcc-11': -0.1 }, { space });
  expect(tried.findIndex((name) => name.includes('gcc-11'))).toBe(tried.length - 1);
});

test('an allocator is measured but cannot win until it is allowed, and a resumed search repeats nothing else', async () => {
  const gains = { 'full LTO': 0.04, mimalloc: 0.1, jemalloc: 0.15, clang: -0.3 };
  const first = await search(gains, { space: spaceWith(ALLOCATORS), width: 2 });
  expect(first.winner).toBe('PGO + full LTO');
  const previews = first.records.flatMap(({ preview }) => preview ?? []);
  expect(previews.map(({ over, speedup }) => [over, Math.log(speedup.ratio).toFixed(2)])).toEqual([
    ['PGO', '0.10'],
    ['PGO', '0.15'],
  ]);

  const earlier = JSON.parse(JSON.stringify(first.records.filter(({ preview }) => !preview)));
  const second = await search(gains, {
    space: { ...spaceWith(ALLOCATORS), allowed: ['allocator'] },
    earlier,
  });
  expect(second.winner).toBe('PGO + full LTO + jemalloc');
  expect(second.built.filter((name) => !name.includes('malloc'))).toEqual(['PGO + full LTO']);
});

test('a winner that fails from a clean copy gives way to the leader before it', async () => {
  const { winner, records } = await search(
    { 'full LTO': 0.04, BOLT: 0.03, clang: -0.3 },
    { failsClean: 'BOLT' },
  );
  expect(winner).toBe('PGO + full LTO');
  expect(records.find(({ row }) => row.recipe.bolt).row.outcome).toBe('dropped');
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
      fc.integer({ min: 1, max: 3 }),
      async (effects, errors, most, width) => {
        const { tried, gain } = await search(effects, {
          most,
          width,
          noise: () => errors.next().value / 1000,
        });
        expect(new Set(tried).size).toBe(tried.length);
        expect(tried.length).toBeLessThan(30);
        expect(gain).toBeGreaterThan(-0.015);
      },
    ),
  );
});

const wins = (challenge, mean, error = 0.004) => rule(challenge, { bench: measured(mean, error) }).wins;

test('of two that tie, the smaller wins, or else the simpler', () => {
  const [simple, rich] = [{}, { lto: 'full' }];
  expect(wins(contest(simple, rich), -0.002)).toBe(true);
  expect(wins(contest(rich, simple), 0.006)).toBe(false);
  expect(wins(contest(simple, rich), -0.03, 0.03)).toBe(false);
  expect(wins(contest(rich, simple, { size: 900 }), -0.002)).toBe(true);
  expect(wins(contest(simple, rich, { size: 1100 }), 0.002)).toBe(false);
});

test('a switch that protects other input goes only if that is surely faster', () => {
  const without = contest({}, { switches: ['steady'] }, { size: 900 });
  expect([wins(without, 0.002), wins(without, 0.02)]).toEqual([false, true]);
});

test('another compiler does not win a tie by having fewer switches', () => {
  expect(wins(contest({ compiler: 'clang' }, { switches: ['warm', 'inlining'] }), 0)).toBe(false);
});

test('a recipe that clearly slows one workload does not win, and the reason names it', () => {
  expect(
    rule(contest({ bolt: true }, {}), { reads: measured(0.4), writes: measured(-Math.log(1.05)) }),
  ).toEqual({
    wins: false,
    why: 'slows `writes` by 5.0% against plain PGO',
  });
});

test('4% on both workloads beats 10% on one, whichever leads', () => {
  const after = (reads, writes) => ({ reads: measured(reads), writes: measured(writes) });
  expect(rule(contest({ bolt: true }, {}, { gains: after(0.1, 0) }), after(-0.06, 0.04)).wins).toBe(true);
  expect(rule(contest({ bolt: true }, {}, { gains: after(0.04, 0.04) }), after(0.06, -0.04))).toEqual({
    wins: false,
    why: 'faster on average, but only on some workloads',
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
  [
    '[recipe] # mine\n# why\nlto = "full" # slow\nbolt = true # last\nlevel = 3\n',
    '[recipe] # mine\n# why\nlto = "thin" # slow\n # last\n',
  ],
  ["[recipe]\nlto='thin'", "[recipe]\nlto='thin'"],
  ['[recipe] # mine\n[tune]', '[recipe] # mine\nlto = "thin"\n[tune]'],
  ['recipe = { bolt = true }\nbuild = "make"', '\nbuild = "make"\n\n[recipe]\nlto = "thin"\n'],
])('writing a recipe into %j keeps the rest', (before, after) => {
  expect(withRecipe(before, { lto: 'thin', level: undefined })).toBe(after);
});

test('a recipe that is written over any other reads back, with every comment', () => {
  const recipes = fc.record(
    {
      level: fc.constantFrom(2, 3),
      bolt: fc.constant(true),
      switches: fc.subarray(['warm', 'dispatch']),
      compiler: fc.constantFrom('gcc-16', 'clang'),
    },
    { requiredKeys: [], noNullPrototype: true },
  );
  fc.assert(
    fc.property(
      recipes,
      recipes,
      fc.boolean(),
      fc.constantFrom('\n', '\r\n'),
      (old, recipe, hasComments, end) => {
        const lines = [
          '[recipe]',
          ...Object.entries(old).map(([key, value]) => `${key} = ${JSON.stringify(value)}`),
        ];
        const text = [...lines.map((line, at) => (hasComments ? `${line} # ${at}` : line)), '[tune]'].join(
          end,
        );
        const written = withRecipe(text, recipe);
        expect(parse(written)).toEqual({ recipe, tune: {} });
        expect(written.match(/# \d/g)).toEqual(text.match(/# \d/g));
      },
    ),
  );
});
