import fc from 'fast-check';
import { expect, test } from 'vitest';
import { curedRecipeSchema, recipeSchema } from '../config/recipe.ts';
import { offersFor } from '../tune/moves.ts';
import {
  curesIn,
  describeDifference,
  INGREDIENTS,
  keysWithScope,
  recipeKey,
  recipeName,
  withCures,
} from './recipe.ts';

const EVERYTHING = {
  compiler: 'clang-22',
  level: 3,
  lto: 'thin',
  rust_lto: 'full',
  codegen_units: 1,
  switches: ['warm', 'dispatch'],
  hottest_only: ['dispatch'],
  focus: true,
  context_sensitive: true,
  bolt: true,
  bolt_compact: true,
  bolt_skip: ['fixed'],
  allocator: 'mimalloc',
  huge_pages: true,
  cpu: 'x86-64-v3',
  bind_locally: true,
  static_cxx: true,
};

const recipes = fc.shuffledSubarray(Object.entries(EVERYTHING)).map((entries) => Object.fromEntries(entries));

test('the released keys still parse, and give the released name', () => {
  expect(recipeSchema.parse(EVERYTHING)).toEqual(EVERYTHING);
  expect(recipeName(EVERYTHING)).toBe(
    'PGO + clang-22 + -O3 + thin LTO + full Rust LTO + 1 codegen unit + dispatch in one file + warm + focus + ' +
      'context-sensitive + compact BOLT + x86-64-v3 + mimalloc + huge pages + local binding + static C++ library',
  );
});

test('two recipes have the same key exactly if they have the same name', () =>
  fc.assert(
    fc.property(recipes, fc.constantFrom(...Object.keys(EVERYTHING)), (recipe, key) => {
      const other = { ...Object.fromEntries(Object.entries(recipe).reverse()), [key]: undefined };
      expect(recipeKey(recipe) === recipeKey(other)).toBe(recipeName(recipe) === recipeName(other));
    }),
  ));

test('a key ignores cures, the order of switches, and ingredients that are turned off', () => {
  const cured = { switches: ['warm', 'dispatch'], bolt: false, cures: [{ against: 'profile' }] };
  expect(recipeKey(cured)).toBe(recipeKey({ switches: ['dispatch', 'warm'] }));
});

test('a cure blames post-link, link and compile ingredients in that order, and each has a rank of its own', () => {
  const order = keysWithScope('post-link', 'link', 'compile');
  expect(order.join(' ')).toBe(
    'bolt direct_new fold_libraries huge_code huge_pages allocator static_cxx bind_locally malloc_settings fast_calls cached_casts go_heap fast_paths cxx_templates switches level cpu codegen_units rust_lto lto',
  );
  expect(new Set(INGREDIENTS.flatMap(({ blameRank }) => blameRank ?? [])).size).toBe(order.length);
});

test('a cure is added once, and one of functions goes under the key that its ingredient has for that', () => {
  const cures = [
    { files: ['a.c'], against: 'lto' },
    { against: 'bolt', functions: ['fixed'] },
  ];
  const cured = withCures(withCures({ bolt: true }, cures), cures);
  expect(curedRecipeSchema.parse(cured)).toEqual({ bolt: true, bolt_skip: ['fixed'], cures: [cures[0]] });
  expect(curesIn(cured)).toEqual(cures);
});

test.each([
  [{ lto: 'thin', switches: ['warm'] }, 'with thin LTO'],
  [{ lto: 'full', switches: ['warm', 'dispatch'], bolt: true }, 'with dispatch + BOLT'],
  [{ lto: 'full', switches: ['inlining'] }, 'with inlining, without warm'],
  [{}, 'without full LTO or warm'],
])('%j differs from full LTO + warm as "%s"', (recipe, difference) => {
  expect(describeDifference(recipe, { lto: 'full', switches: ['warm'] })).toBe(difference);
});

const PLAIN_C = {
  languages: ['c'],
  usesLevel2: false,
  ltoKinds: [],
  switches: [],
  usualSwitches: [],
  refinements: [],
  coldSources: 0,
  delivered: [],
  heapObstacle: 'no program',
  installedAllocators: [],
  hugePages: 'madvise',
};
const withHotCode = (hotCodeBytes) => ({ places: [], functions: [], hotCodeBytes });
const cxxProgram = { isExecutable: true, libraries: ['libstdc++.so.6'], callsDlopen: false };

test.each([
  ['nothing special', {}, {}],
  ['level 2', { usesLevel2: true }, { level: [3] }],
  ['Rust', { languages: ['rust'] }, { rust_lto: ['full', 'thin'], codegen_units: [1] }],
  ['a library', { delivered: [{ ...cxxProgram, isExecutable: false }] }, { bind_locally: ['inline', true] }],
  [
    'a program that needs a library of the build',
    { delivered: [{ isExecutable: true, libraries: [], needsOwnLibrary: true }] },
    { fold_libraries: [true] },
  ],
  ['Go', { languages: ['go'] }, { level: undefined, go_heap: [16, 64] }],
  ['a C++ program', { delivered: [cxxProgram] }, { static_cxx: [true] }],
  ['a C++ program that calls dlopen', { delivered: [{ ...cxxProgram, callsDlopen: true }] }, {}],
  [
    'a malloc that can be replaced',
    { heapObstacle: undefined, installedAllocators: ['jemalloc'] },
    { allocator: ['jemalloc'], huge_pages: [true] },
  ],
  ['megabytes of hot code', { time: withHotCode(3e6), hugePages: 'always' }, { huge_code: [true] }],
  ['less hot code', { time: withHotCode(1e6) }, {}],
  ['hot code but no huge pages', { time: withHotCode(3e6), hugePages: 'never' }, {}],
  ['no use for huge pages', { heapObstacle: undefined, hugePages: 'always' }, {}],
])('what is offered to a project with %s', (_, facts, expected) => {
  const offered = Object.entries(offersFor({ ...PLAIN_C, ...facts })).flatMap(([key, { values }]) =>
    values.length > 0 ? [[key, values]] : [],
  );
  expect(Object.fromEntries(offered)).toEqual({ level: [2], ...expected });
});

test('what reaches into the libraries is offered by the time that a sample shows there', () => {
  const functions = Object.entries({
    'libc.so.6': {
      strcmp: 0.1,
      strncmp: 0.02,
      memmove: 0.03,
      getc: 0.001,
      snprintf: 0.04,
      __snprintf_chk: 0.1,
    },
    'libstdc++.so.6': { _ZNSo3putEc: 0.05, __dynamic_cast: 0.2 },
    allocator: { _Znwm: 0.06, malloc: 0.04 },
    own: { memcmp: 0.2 },
  }).flatMap(([where, shares]) => Object.entries(shares).map(([name, share]) => ({ name, where, share })));
  const time = { functions, places: [{ where: 'allocator', share: 0.1 }] };
  const facts = { ...PLAIN_C, languages: ['cpp'], delivered: [cxxProgram], heapObstacle: undefined };
  expect(offersFor({ ...facts, time })).toMatchObject({
    fast_paths: { values: [['strcmp', 'memcpy']], share: expect.closeTo(0.15) },
    fast_calls: { values: [['printf']], share: 0.04 },
    cached_casts: { values: [true], share: 0.2 },
    allocator: { share: 0.1 },
    cxx_templates: { values: [true], share: expect.closeTo(0.08) },
    malloc_settings: { values: [['no_fastbins'], ['padding']], share: 0.1 },
  });
  const offerOfNew = (callsStandardNew) =>
    offersFor({ ...facts, time, delivered: [{ ...cxxProgram, callsStandardNew }] }).direct_new;
  expect([true, false].map(offerOfNew)).toEqual([{ values: [true], share: 0.06 }, undefined]);
  expect(Object.keys(offersFor(facts)).join()).not.toMatch(/fast_|templates|malloc_/);
});

test("the sample gives the share of Go's collector, and of the project's shared libraries", () => {
  const collecting = [
    'gcDrain',
    'scanobject',
    '(*sweepLocked).sweep',
    '(*gcWork).putObj',
    'typePointers.next',
  ];
  const names = [
    ...collecting.map((name) => `runtime.${name}`),
    'runtime.mallocgc',
    'main.scan',
    'runtime.memmove',
  ];
  const functions = names.map((name) => ({ name, where: 'own', share: 0.125 }));
  const offers = offersFor({
    ...PLAIN_C,
    languages: ['go'],
    delivered: [{ ...cxxProgram, isExecutable: false }],
    time: { places: [], functions, inOwnLibraries: 0.25 },
  });
  expect([offers.go_heap.share, offers.bind_locally.share]).toEqual([0.625, 0.25]);
});
