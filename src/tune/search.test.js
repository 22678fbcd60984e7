import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { parse } from 'smol-toml';
import { Failure } from '../base/diagnostic.ts';
import { UnusableIngredient } from '../recipe/failure-kinds.ts';
import { expect, test } from 'vitest';
import { recipeWords, recipeName } from '../ingredients/recipe.ts';
import { withRecipe } from '../config/write-recipe.ts';
import { withLabels } from './labels.ts';
import { indicatedBy, offersFor } from './moves.ts';
import { isSettled, rule, stillRacing } from './ruling.ts';
import { shareOfShard } from './search.ts';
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
    refinements: ['bolt'],
  }),
};
const SPACE = { branches: [GCC, CLANG], allowed: [], given: [] };
const spaceWith = (facts) => ({ ...SPACE, branches: [gccWith(facts), CLANG] });
const ALLOCATORS = { installedAllocators: ['mimalloc', 'jemalloc'] };
const contest = (challenger, leader, { size = 1000 } = {}) => ({
  challenger: { recipe: challenger, size },
  leader: { recipe: leader, size: 1000 },
  conceded: 0,
});
const measured = (mean, error = 0.002) => ({ mean, variance: error ** 2, degrees: 20 });

const BUDGET = 1e6;
const NEVER = new AbortController().signal;
/** A race in which each build has the gain over the baseline that `gainOf` gives it. */
const raceBy =
  (gainOf, noise = () => 0) =>
  async (entrants) => {
    const gains = [0, ...entrants.map((each) => gainOf(each) + noise())];
    return { gains: (from, to) => ({ bench: measured(gains[to] - gains[from]) }), peakBytes() {} };
  };
const tournamentIn = (source) =>
  new Tournament(
    { width: () => 1, room: () => 1, cleanSeconds: () => 0, leastMeasuringSeconds: () => 0, ...source },
    { stage: async (_, work) => work(), emit() {}, onRecord() {} },
    { seconds: 0, precision: 0 },
  );
const rowsOf = ({ records }) => records.map(({ row }) => row);

/**
 * `gains` has each ingredient's effect as a log, or null if it does not build. `failsClean` and `crashes` are ingredients
 * too. The budget is enough for `most` recipes. `space` may be a function of the leader.
 */
async function search(gains, options = {}) {
  const {
    space = SPACE,
    most = Infinity,
    noise,
    width = 1,
    room = 3,
    earlier = [],
    openings = [{}],
  } = options;
  const has = (recipe, name) => recipeWords(recipe).includes(name);
  const truth = (recipe) =>
    recipeWords(recipe).reduce(
      (total, name) => total + (gains[name] === null ? NaN : (gains[name] ?? 0)),
      0,
    ) + (options.together?.(recipe) ?? 0);
  const [built, races, open] = [[], [], new Set()];
  let building = 0;
  async function build(recipe, isClean) {
    built.push(recipeName(recipe));
    expect(++building).toBeLessThanOrEqual(width);
    await new Promise(setImmediate);
    building--;
    if (Number.isNaN(truth(recipe)) || (isClean && has(recipe, options.failsClean)))
      throw options.error ?? new Failure('build-failed', 'It does not build.', '');
    if (options.cannotLink?.(recipe))
      throw new UnusableIngredient(options.cannotLink(recipe), 'It does not link.', '');
    const code = recipeWords(recipe)
      .filter((name) => name !== options.changesNothing)
      .join();
    const candidate = { recipe, isClean, size: 1000, code, close: () => open.delete(candidate) };
    open.add(candidate);
    expect(open.size).toBeLessThanOrEqual(1 + room);
    return candidate;
  }
  const tournament = tournamentIn({
    width: () => width,
    room: () => room,
    // Time stands still here, so a recipe takes its share of whatever the recipes so far have left.
    expectedSeconds: () => (0.99 * BUDGET) / Math.max(0, most - tournament.records.length),
    make: (recipe) => build(recipe, false),
    makeClean: (recipe) => build(recipe, true),
    async race(entrants) {
      expect(building).toBe(0);
      races.push(entrants.map(({ recipe }) => recipeName(recipe)));
      if (entrants.some(({ recipe }) => has(recipe, options.crashes)))
        throw new Failure('workload-failed', 'It crashed.', '');
      return raceBy(({ recipe }) => truth(recipe), noise)(entrants);
    },
  });
  await tournament.open(earlier, openings, NEVER);
  const spaceFor = async ({ recipe }) => (typeof space === 'function' ? space(recipe) : space);
  const isWhole = await tournament.run(spaceFor, performance.now() + BUDGET * 1000, NEVER);
  await tournament.confirm(NEVER);
  const { candidate, record } = tournament.leader;
  const rows = rowsOf(tournament);
  expect([[...open], candidate.isClean]).toEqual([[candidate], true]);
  expect(rows.filter(({ outcome }) => outcome === 'won')).toEqual([record.row]);
  return {
    ...{ winner: record.row.name, gain: truth(candidate.recipe), tried: rows.map((row) => row.name) },
    ...{ rows, built, races, isWhole, records: tournament.records },
  };
}

test('a build that outlasts the budget is stopped, also after a garbage collection, and one beside it still counts', async () => {
  setFlagsFromString('--expose-gc');
  const tournament = tournamentIn({
    width: () => 2,
    room: () => 2,
    expectedSeconds: () => 0,
    race: raceBy(({ recipe }) => 0.1 * recipeWords(recipe).length),
    make: (recipe, signal) =>
      new Promise((resolve, reject) => {
        if (!recipe.compiler) resolve({ recipe, code: recipeName(recipe), close() {} });
        signal.addEventListener('abort', () => reject(signal.reason));
        setTimeout(runInNewContext('gc'), 10);
      }),
  });
  await tournament.open([], [{}], NEVER);
  expect(await tournament.run(async () => SPACE, performance.now() + 2000, NEVER)).toBe(false);
  expect(rowsOf(tournament).map(({ reason }) => reason)).toEqual([
    'led until a better recipe was found',
    'stopped before it finished',
    undefined,
  ]);
}, 30_000);

test.each([
  ['nothing helps', {}, 'PGO'],
  ['only LTO helps', { 'full LTO': 0.05, clang: -0.2 }, 'PGO + full LTO'],
  [
    'the other compiler wins only with more',
    { clang: -0.08, 'thin LTO': 0.06, placement: 0.05 },
    'PGO + clang + thin LTO + placement',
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

test('the bold recipes race first, and a hopeless compiler gets one try', async () => {
  const { tried, races } = await search({ 'full LTO': 0.04, clang: -0.3 });
  expect(races[1]).toEqual(['PGO', 'PGO + -O3 + full LTO + inlining', 'PGO + clang + -O3 + thin LTO']);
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

test('context-sensitive counts and BOLT are combined if each gains', async () => {
  const space = { ...SPACE, branches: [gccWith({ refinements: ['context_sensitive', 'bolt'] })] };
  const { winner } = await search({ 'full LTO': 0.04, 'context-sensitive': 0.04, BOLT: 0.02 }, { space });
  expect(winner).toBe('PGO + full LTO + context-sensitive + BOLT');
});

test('a short budget leaves out small steps, and not BOLT', async () => {
  const { winner, tried, isWhole } = await search({ 'full LTO': 0.04, BOLT: 0.03, clang: -0.3 }, { most: 5 });
  expect([tried.length, isWhole]).toEqual([5, false]);
  expect(winner).toBe('PGO + -O3 + full LTO + inlining + BOLT');
});

test("the config's recipe is tried right after plain PGO", async () => {
  const space = { ...SPACE, given: [{ switches: ['dispatch'], bolt: true }] };
  expect((await search({ BOLT: 0.03 }, { space, most: 2 })).winner).toBe('PGO + dispatch + BOLT');
});

test("the config's recipe allows its own level of processor and its own allocator, and no other", async () => {
  const space = {
    ...spaceWith({ ...ALLOCATORS, cpuLevel: 'x86-64-v3' }),
    given: [{ cpu: 'x86-64-v2', allocator: 'jemalloc' }],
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

test("the search leaves time for the winner's clean build", async () => {
  const tournament = tournamentIn({
    expectedSeconds: () => 100,
    cleanSeconds: () => 400 * tournament.records.length,
    race: raceBy(({ recipe }) => 0.1 * recipeWords(recipe).length),
    make: async (recipe) => ({ recipe, code: recipeName(recipe), close() {} }),
  });
  await tournament.open([], [{}], NEVER);
  expect(await tournament.run(async () => SPACE, performance.now() + 1_000_000, NEVER)).toBe(false);
  expect(tournament.records).toHaveLength(3);
});

test('a protective switch is never taken out, and `focus` goes with the last costly flag', async () => {
  const only = (facts) => ({ ...SPACE, branches: [gccWith({ coldSources: 9, ...facts })] });
  const usualSwitches = ['steady', 'inlining'];
  const gains = { 'full LTO': 0.04, steady: -0.01 };
  const kept = await search(gains, { space: only({ switches: usualSwitches, usualSwitches }) });
  expect(kept.winner).toBe('PGO + full LTO + steady + focus');
  expect((await search({}, { space: only({}) })).tried).not.toContain('PGO + focus');
});

/** GCC's offers, with two that depend on the sample: a compile ingredient and an allocator. */
function sampled(compileShare, heapShare, others = {}) {
  const offers = {
    ...GCC.offers,
    codegen_units: { values: [1], share: compileShare },
    allocator: { values: ['mimalloc'], share: heapShare },
    ...others,
  };
  return { ...SPACE, branches: [{ offers, indicated: indicatedBy(offers) }] };
}

test('a link ingredient that changes only speed needs no race of its own, unless the bold recipe loses', async () => {
  const space = sampled(0, 0, { cached_casts: { values: [true], share: 0.03 } });
  const { tried } = await search({ 'full LTO': 0.04, 'cached casts': 0.004 }, { space, most: 2 });
  expect(tried).toEqual(['PGO', 'PGO + -O3 + full LTO + inlining + cached casts']);
  expect((await search({ '-O3': -0.2, 'cached casts': 0.03 }, { space })).winner).toBe('PGO + cached casts');
});

test("an allocator takes the place of malloc's settings, which are then not tried again", async () => {
  const settings = { malloc_settings: { values: [['padding']], share: 0.3 } };
  const space = { ...sampled(0, 0.3, settings), allowed: ['allocator', 'malloc_settings'] };
  const { tried, winner } = await search({ mimalloc: 0.2, 'malloc with padding': 0.1 }, { space, room: 1 });
  expect(winner).toBe('PGO + mimalloc');
  expect(tried.filter((name) => /padding/.test(name))).toEqual(['PGO + malloc with padding']);
});

test('a bold recipe that cannot have one link ingredient keeps all the others', async () => {
  const space = sampled(0.3, 0, { cached_casts: { values: [true], share: 0.03 } });
  const { tried } = await search(
    {},
    { space, cannotLink: (recipe) => recipe.cached_casts && 'cached_casts' },
  );
  expect(tried[2]).toBe('PGO + -O3 + full LTO + 1 codegen unit + inlining');
});

test.each([
  [0.2, 'PGO + -O3 + full LTO'],
  [0.02, 'PGO + -O3 + folded libraries'],
])(
  'where folding and LTO exclude each other, and LTO gains %f, the better one wins',
  async (gain, winner) => {
    const space = { ...sampled(0, 0, { fold_libraries: { values: [true] } }), allowed: ['fold_libraries'] };
    const cannotLink = ({ lto, fold_libraries }) => lto && fold_libraries && 'fold_libraries';
    const gains = { 'folded libraries': 0.1, 'full LTO': gain, '-O3': 0.02 };
    expect((await search(gains, { space, cannotLink })).winner).toBe(winner);
  },
);

test('huge pages that gain nothing with malloc are tried again with the allocator that has won', async () => {
  const space = {
    ...sampled(0, 0.3, { huge_pages: { values: [true] } }),
    allowed: ['allocator', 'huge_pages'],
  };
  const together = ({ allocator, huge_pages }) => (allocator && huge_pages ? 0.05 : 0);
  expect((await search({ mimalloc: 0.1 }, { space, together })).winner).toBe('PGO + mimalloc + huge pages');
});

test('a bold recipe leaves out what the leader makes needless', async () => {
  const offers = { static_cxx: { values: [true] }, direct_new: { values: [true], share: 0.1 } };
  const space = { ...sampled(0, 0, offers), allowed: ['static_cxx'] };
  const { tried } = await search({ 'static C++ library': 0.1 }, { space });
  expect(tried[2]).toBe('PGO + -O3 + full LTO + inlining + static C++ library');
});

test('what is allowed leaves time for one bold recipe', async () => {
  const space = {
    ...sampled(0, 0.3, { huge_pages: { values: [true] } }),
    allowed: ['allocator', 'huge_pages'],
  };
  const { winner } = await search({ mimalloc: 0.1, 'full LTO': 0.04 }, { space, most: 3 });
  expect(winner).toBe('PGO + -O3 + full LTO + inlining + mimalloc');
});

test('a short budget goes to a bold recipe before the settings of malloc', async () => {
  const space = sampled(0, 0, { malloc_settings: { values: [['padding']], share: 0.3 } });
  expect((await search({}, { space, most: 2 })).tried[1]).toBe('PGO + -O3 + full LTO + inlining');
});

test('what the sample points to is in the first bold recipe, and stays only if it pays', async () => {
  const { tried, winner } = await search(
    { 'full LTO': 0.04, '1 codegen unit': -0.01 },
    { space: sampled(0.3, 0) },
  );
  expect(tried[1]).toBe('PGO + -O3 + full LTO + 1 codegen unit + inlining');
  expect(winner).toBe('PGO + full LTO');
});

test('a bold recipe that does not build is tried without what the sample pointed to', async () => {
  const { tried } = await search({ '1 codegen unit': null }, { space: sampled(0.3, 0) });
  expect(tried[2]).toBe('PGO + -O3 + full LTO + inlining');
});

test('a short budget goes to a bold recipe, and not to an allocator that cannot win', async () => {
  const { tried } = await search({ 'full LTO': 0.04 }, { space: sampled(0, 0.3), most: 2 });
  expect(tried).toEqual(['PGO', 'PGO + -O3 + full LTO + inlining']);
});

test('what has almost none of the time is tried only if `allow` names it', async () => {
  const triedUnder = async (allowed) =>
    (await search({}, { space: { ...sampled(0.01, 0.01), allowed } })).tried.join();
  expect(await triedUnder([])).not.toMatch(/codegen|mimalloc/);
  expect(await triedUnder(['allocator'])).toContain('mimalloc');
});

test("the search goes after what is on top in the leader's sample", async () => {
  const gains = { 'full LTO': 0.3, '1 codegen unit': 0.05 };
  const { winner, races } = await search(gains, { space: ({ lto }) => sampled(lto ? 0.2 : 0, 0) });
  expect(races[2][1]).toBe('PGO + -O3 + full LTO + 1 codegen unit + inlining');
  expect(winner).toBe('PGO + full LTO + 1 codegen unit');
});

test("a recipe's interval is that of one comparison, however many leaders came before it", async () => {
  const { rows } = await search({ 'full LTO': 0.04, dispatch: 0.03, BOLT: 0.02, '-O3': -0.02, clang: -0.3 });
  expect(rows.filter(({ reason }) => reason?.startsWith('led until')).length).toBeGreaterThan(2);
  expect(new Set(rows.map(({ speedup }) => (speedup.high / speedup.low).toFixed(6))).size).toBe(1);
});

test('builds with the same code run once', async () => {
  const { races, rows } = await search(
    { 'full LTO': 0.04, '-O3': 0.02, inlining: 0.02, clang: -0.3 },
    { changesNothing: 'dispatch' },
  );
  expect(races.flat().join()).not.toContain('dispatch');
  expect(rows.find(({ name }) => name.includes('dispatch')).reason).toBe('the same code as the leader');
});

test('a recipe that crashes in a race is dropped, and its rivals are not', async () => {
  const { winner, rows } = await search({ 'full LTO': 0.04 }, { crashes: 'thin LTO' });
  expect(winner).toBe('PGO + full LTO');
  const dropped = rows.filter(({ outcome }) => outcome === 'dropped');
  expect(dropped[0]).toMatchObject({ name: 'PGO + clang + -O3 + thin LTO', reason: 'It crashed.' });
  expect(dropped.filter(({ name }) => !name.includes('thin LTO'))).toEqual([]);
});

test('a system error drops one recipe, and a fault of pgokit ends the search', async () => {
  const gains = { 'full LTO': 0.04, clang: null };
  const error = Object.assign(new Error('ENOENT: no such file'), { code: 'ENOENT', syscall: 'lstat' });
  const { winner, rows } = await search(gains, { error });
  expect([winner, rows[1].reason]).toEqual(['PGO + full LTO', 'ENOENT: no such file']);
  await expect(search(gains, { error: new TypeError('a bug') })).rejects.toThrow('a bug');
});

test('each compiler is in one shard, or alone in several that divide its moves', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 12 }), (compilers, count) => {
      const names = Array.from({ length: compilers }, (_, at) => at);
      const shards = Array.from({ length: count }, (_, at) => shareOfShard(names, { index: at + 1, count }));
      expect(Math.max(...shards.map(({ own }) => own.length))).toBe(Math.ceil(compilers / count));
      for (const name of names) {
        const parts = shards.flatMap(({ own, part = { index: 1, count: 1 } }) =>
          own.includes(name) ? part : [],
        );
        expect(parts.length).toBeGreaterThan(0);
        expect(parts).toEqual(parts.map((_, at) => ({ index: at + 1, count: parts.length })));
      }
    }),
  );
});

test('shards of one compiler share only its first recipes, and together try every move', async () => {
  const gains = { '-O3': 0.02, 'full LTO': 0.04, inlining: 0.02 };
  const triedBy = async (part) => (await search(gains, { space: { ...SPACE, branches: [GCC], part } })).tried;
  const parts = [await triedBy({ index: 1, count: 2 }), await triedBy({ index: 2, count: 2 })];
  expect(parts.flatMap((tried) => tried.slice(2)).sort()).toEqual((await triedBy()).slice(2).sort());
});

test('a shard trains only its own compiler, unless that cannot build the project', async () => {
  const shard = { space: { ...SPACE, branches: [CLANG] }, openings: [{ compiler: 'clang' }, {}] };
  const { built } = await search({ 'thin LTO': 0.04 }, shard);
  expect(built.filter((name) => !name.includes('clang'))).toEqual([]);
  expect((await search({ clang: null }, shard)).winner).toBe('PGO');
});

test('the finalists of other searches race, and nothing else is tried', async () => {
  const given = [{ level: 3 }, { lto: 'full' }, { compiler: 'clang', bolt: true }, { lto: 'full' }];
  const space = { allowed: [], given, branches: [] };
  const { races, winner } = await search(
    { '-O3': null, 'full LTO': 0.02, BOLT: 0.05 },
    { space, openings: given },
  );
  expect([races.at(-1), winner]).toEqual([['PGO + full LTO', 'PGO + clang + BOLT'], 'PGO + clang + BOLT']);
});

test('an older compiler is tried last', async () => {
  const space = { ...SPACE, branches: [GCC, { ...GCC, compiler: 'gcc-11', isOutdated: true }, CLANG] };
  const { tried } = await search({ 'full LTO': 0.04, 'gcc-11': -0.1 }, { space });
  expect(tried.findIndex((name) => name.includes('gcc-11'))).toBe(tried.length - 1);
});

test.each([
  ['last while its newest version leads', 0.1, -1],
  ['next if its newest version loses', -0.1, 3],
  ['next if its newest version does not build', null, 3],
])("the build's own compiler gets its bold recipe %s", async (_, gain, place) => {
  const space = { ...SPACE, branches: [GCC, CLANG, { ...GCC, compiler: 'gcc-16', isUpgrade: true }] };
  const { built } = await search({ 'full LTO': 0.04, 'gcc-16': gain, clang: -0.3 }, { space });
  expect(built[1]).toBe('PGO + gcc-16 + -O3 + full LTO + inlining');
  expect(built.slice(0, -1).at(place)).toBe('PGO + -O3 + full LTO + inlining');
});

test('what needs no new training is taken out first', async () => {
  const space = { ...SPACE, branches: [gccWith({ switches: ['inlining'], refinements: [] })] };
  const { built } = await search({ '-O3': 0.02, 'full LTO': 0.02, inlining: 0.02 }, { space });
  expect(built.slice(2, 5)).toEqual([
    'PGO + -O3 + inlining',
    'PGO + -O3 + full LTO',
    'PGO + full LTO + inlining',
  ]);
});

test('an allocator is measured but cannot win until it is allowed, and a resumed search repeats nothing else', async () => {
  const gains = { 'full LTO': 0.04, mimalloc: 0.1, jemalloc: 0.15, clang: -0.3 };
  const first = await search(gains, { space: spaceWith(ALLOCATORS), width: 2 });
  expect(first.winner).toBe('PGO + full LTO');
  const previews = first.records.flatMap(({ preview }) => preview ?? []);
  expect(previews.map(({ over, speedup }) => [over, Math.log(speedup.ratio).toFixed(2)])).toEqual([
    ['PGO', '0.15'],
    ['PGO', '0.10'],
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
  const names = ['clang', '-O3', 'thin LTO', 'full LTO', 'inlining', 'dispatch', 'placement', 'BOLT'];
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
      fc.integer({ min: 1, max: 4 }),
      async (effects, errors, most, width, room) => {
        const { tried, gain } = await search(effects, {
          most,
          width,
          room,
          noise: () => errors.next().value / 1000,
        });
        expect(new Set(tried).size).toBe(tried.length);
        expect(tried.length).toBeLessThan(30);
        expect(gain).toBeGreaterThan(-0.015);
      },
    ),
  );
});

const againstPlain = (challenge, gains) => rule(challenge, gains, gains).loss;
const wins = (challenge, mean, error = 0.004) => !againstPlain(challenge, { bench: measured(mean, error) });

test('of two that tie, the smaller wins, or else the simpler', () => {
  const [simple, rich] = [{}, { lto: 'full' }];
  expect(wins(contest(simple, rich), -0.002)).toBe(true);
  expect(wins(contest(rich, simple), 0.006)).toBe(false);
  expect(wins(contest(simple, rich), -0.03, 0.03)).toBe(false);
  expect(wins(contest(rich, simple, { size: 900 }), -0.002)).toBe(true);
  expect(wins(contest(simple, rich, { size: 1100 }), 0.002)).toBe(false);
});

test('another compiler does not win a tie by having fewer switches', () => {
  expect(wins(contest({ compiler: 'clang' }, { switches: ['warm', 'inlining'] }), 0)).toBe(false);
});

test('a recipe that clearly slows one workload does not win, and the reason names it', () => {
  const gains = { reads: measured(0.4), writes: measured(-Math.log(1.05)) };
  expect(againstPlain(contest({ bolt: true }, {}), gains)).toBe('slows `writes` by 5.0% against plain PGO');
});

test('4% on both workloads beats 10% on one, whichever leads', () => {
  const gains = (reads, writes) => ({ reads: measured(reads), writes: measured(writes) });
  const challenge = contest({ bolt: true }, {});
  expect(rule(challenge, gains(-0.06, 0.04), gains(0.04, 0.04)).loss).toBeUndefined();
  expect(rule(challenge, gains(0.06, -0.04), gains(0.1, 0)).loss).toBe(
    'faster on average, but only on some workloads',
  );
});

test.each([
  ['a clear loser leaves a close race', [0, -0.1, 0.01], [0, 1, 3]],
  ['two clear winners go on until one is ahead', [0, 0.1, 0.11], [0, 1, 3, 2]],
  ['a clear winner ends the race', [0, 0.1, 0.02], []],
  ['a leader that is clearly ahead ends the race', [0, -0.1, -0.05], []],
])('after ten rounds, %s', (_, gains, expected) => {
  const entrants = gains.map(() => ({ recipe: {}, size: 1000 }));
  const gain = (from, to) => ({ mean: gains[to - 1] - gains[from - 1], variance: 0.01 ** 2, degrees: 9 });
  expect(stillRacing(entrants, 0, gain, false)).toEqual(expected);
});

test('a preview is no rival of the challengers, and leaves the race after eight rounds', () => {
  const entrants = [false, true, false].map((isPreview) => ({ recipe: {}, size: 1000, isPreview }));
  const gains = [0, 0.3, 0.01];
  const after = (rounds) =>
    stillRacing(
      entrants,
      0,
      (from, to) => ({ mean: gains[to - 1] - gains[from - 1], variance: 0.01 ** 2, degrees: rounds - 1 }),
      false,
    );
  expect([after(7), after(8)]).toEqual([
    [0, 1, 3, 2],
    [0, 1, 3],
  ]);
});

test.each([
  ['a loser after three rounds', 3, -0.2, false, false],
  ['a loser after four', 4, -0.05, false, true],
  ['a close one', 4, -0.01, false, false],
  ['one that cannot gain much', 12, -0.015, false, true],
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
