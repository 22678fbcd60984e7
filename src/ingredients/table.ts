// Every ingredient that a recipe can add to plain profile-guided optimization.
//
// The `Recipe` type, the config's schema, recipe names, `allow`, the search for a cure and the search of `tune` are all
// derived from this table. To add an ingredient, add an entry here, and its flags where its `scope` says.
// The keys and the words are released: configs, saved profiles and results hold them.
import * as z from 'zod';
import { offerGoHeap } from './collector-time.js';
import {
  ALLOCATORS,
  CPU_LEVELS,
  LTO_KINDS,
  SWITCHES,
  type Ingredient,
  type IngredientOption,
  type IngredientScope,
  type LtoKind,
  type Offer,
} from './ingredient.js';
import {
  FAST_CALLS,
  FAST_PATHS,
  namesIn,
  MALLOC_SETTINGS,
  offerCachedCasts,
  offerDirectNew,
  offerFrom,
  offerMallocSettings,
  offerTemplates,
  shareOfHeap,
} from './library-time.js';

const ingredient = <Value, Scope extends IngredientScope>(entry: Ingredient<Value, Scope>) => entry;

const HUGE_PAGE_BYTES = 2 << 20;
const ON = { values: [true] };
const PROGRAMS = { kind: 'program', noun: 'program' } as const;
const CXX_PROGRAMS = { kind: 'program', noun: 'C++ program' } as const;

export const INGREDIENT_TABLE = {
  // `tune` searches each installed compiler as a branch of its own, so this entry offers nothing.
  compiler: ingredient({
    schema: z.string(),
    description: "Takes the place of the build's C and C++ compilers.",
    title: "the recipe's compiler",
    words: (name) => [name],
    scope: 'build',
    changesCounts: true,
    extraComplexity: 3,
  }),
  level: ingredient({
    schema: z.literal([2, 3]),
    description: 'For code that the build compiles at level 2 or 3.',
    title: "the recipe's level",
    words: (level) => [`-O${level}`],
    scope: 'compile',
    blameRank: 31,
    changesCounts: true,
    isCostly: true,
    offer: ({ usesLevel2, languages }): Offer<2 | 3> | false =>
      languages.some((each) => each !== 'go') && (usesLevel2 ? { values: [3], bold: 3 } : { values: [2] }),
  }),
  lto: ingredient({
    schema: z.enum(LTO_KINDS),
    description: 'Link-time optimization of C and C++.',
    title: 'LTO',
    words: (kind) => [`${kind} LTO`],
    scope: 'compile',
    blameRank: 35,
    // Under LTO, GCC changes a few functions before it counts them.
    changesCounts: 'slightly',
    isCostly: true,
    offer: ({ ltoKinds }) => ({ values: ltoKinds, bold: ltoKinds[0] }),
  }),
  rust_lto: ingredient({
    schema: z.enum(LTO_KINDS),
    description: 'Link-time optimization of Rust.',
    title: 'Rust LTO',
    words: (kind) => [`${kind} Rust LTO`],
    scope: 'compile',
    blameRank: 34,
    offer: ({ languages }): Offer<LtoKind> | false =>
      languages.includes('rust') && { values: ['full', 'thin'], bold: 'full' },
  }),
  codegen_units: ingredient({
    schema: z.int().min(1),
    description: 'Of each Rust crate.',
    title: "the recipe's codegen units",
    words: (count) => [`${count} codegen unit${count === 1 ? '' : 's'}`],
    scope: 'compile',
    blameRank: 33,
    changesCounts: true,
    offer: ({ languages }) => languages.includes('rust') && { values: [1], bold: 1 },
  }),
  switches: ingredient({
    schema: z.array(z.enum(SWITCHES)),
    description: "Optimizer switches that keep the program's meaning.",
    title: "the recipe's switches",
    words: (names) => names.toSorted(),
    scope: 'compile',
    blameRank: 30,
    isCostly: true,
    offer: ({ switches, usualSwitches }) => ({
      values: switches.map((name) => [name]),
      bold: usualSwitches.length > 0 ? [...usualSwitches] : undefined,
    }),
  }),
  cxx_templates: ingredient({
    schema: z.boolean(),
    description: "Instantiates the C++ library's strings and streams in the program.",
    title: "the C++ library's templates",
    words: () => ['C++ templates'],
    scope: 'compile',
    blameRank: 29,
    changesCounts: true,
    offer: offerTemplates,
  }),
  fast_paths: ingredient({
    schema: z.array(z.enum(namesIn(FAST_PATHS))),
    description: "Inline code for the common cases of glibc's functions.",
    title: 'fast paths',
    words: (names) => [`inline ${names.toSorted().join('/')}`],
    scope: 'compile',
    blameRank: 28,
    changesCounts: true,
    offer: ({ languages, time }) =>
      (languages.includes('c') || languages.includes('cpp')) && offerFrom(FAST_PATHS, time),
  }),
  focus: ingredient({
    schema: z.boolean(),
    description: 'Keeps the costly flags for the files that the training ran most.',
    title: 'focus',
    scope: 'build',
    tried: 'alongside',
    offer: ({ coldSources }) => coldSources > 0 && { ...ON, bold: true },
  }),
  context_sensitive: ingredient({
    schema: z.boolean(),
    description: "A second training, after Clang's inlining.",
    title: 'context-sensitive',
    scope: 'build',
    extraComplexity: 1,
    tried: 'last',
    offer: ({ refinements }) => refinements.includes('context_sensitive') && ON,
  }),
  bolt: ingredient({
    schema: z.boolean(),
    description: 'Rearranges the linked program with BOLT.',
    title: 'BOLT',
    scope: 'post-link',
    blameRank: 10,
    extraComplexity: 1,
    tried: 'last',
    offer: ({ refinements }) => refinements.includes('bolt') && ON,
  }),
  // It comes before the other link ingredients, so that they examine the program with its libraries in it.
  fold_libraries: ingredient({
    schema: z.boolean(),
    description: "Links each program from the objects of the build's own shared libraries, in their place.",
    title: 'folded libraries',
    scope: 'link',
    links: { kind: 'program', noun: 'program against a shared library of its own' },
    blameRank: 18,
    allow: 'required',
    // LTO may change the order of constructors.
    mayFailWith: 'lto',
    offer: ({ delivered, time }) =>
      delivered.some(
        ({ isExecutable, needsOwnLibrary, callsDlopen }) => isExecutable && needsOwnLibrary && !callsDlopen,
      )
        ? { ...ON, share: time?.inOwnLibraries }
        : 'every delivered program either calls dlopen or needs no shared library of this build',
  }),
  fast_calls: ingredient({
    schema: z.array(z.enum(namesIn(FAST_CALLS))),
    description: "Faster code for the common cases of some of glibc's functions, linked into each program.",
    title: 'fast calls',
    words: (names) => [`fast ${names.toSorted().join('/')}`],
    scope: 'link',
    links: PROGRAMS,
    blameRank: 25,
    offer: ({ delivered, time }) =>
      delivered.some(({ isExecutable }) => isExecutable) && offerFrom(FAST_CALLS, time),
  }),
  cached_casts: ingredient({
    schema: z.boolean(),
    description: 'Each program remembers the result of each kind of dynamic_cast.',
    title: 'cached casts',
    scope: 'link',
    links: CXX_PROGRAMS,
    blameRank: 26,
    offer: offerCachedCasts,
  }),
  direct_new: ingredient({
    schema: z.boolean(),
    description: "Each program has its own copy of libstdc++'s operator new and operator delete.",
    title: 'direct new',
    scope: 'link',
    links: CXX_PROGRAMS,
    blameRank: 17,
    needlessWith: ['static_cxx'],
    offer: offerDirectNew,
  }),
  malloc_settings: ingredient({
    schema: z.array(z.enum(MALLOC_SETTINGS)),
    description: "Settings of glibc's malloc, which each program makes as it starts.",
    title: 'the malloc settings',
    words: (names) => [`malloc with ${names.toSorted().join(' and ').replaceAll('_', ' ')}`],
    scope: 'link',
    links: PROGRAMS,
    blameRank: 24,
    allow: 'for-memory',
    needlessWith: ['allocator'],
    offer: offerMallocSettings,
  }),
  allocator: ingredient({
    schema: z.enum(ALLOCATORS),
    description: "Linked into each program, in malloc's place.",
    title: "the recipe's allocator",
    words: (name) => [name],
    scope: 'link',
    links: PROGRAMS,
    blameRank: 21,
    allow: 'previewed',
    offer: ({ heapObstacle, installedAllocators, time }) =>
      heapObstacle ?? { values: installedAllocators, share: time && shareOfHeap(time) },
  }),
  huge_pages: ingredient({
    schema: z.boolean(),
    description: "Asks for huge pages for each program's heap.",
    title: 'huge pages',
    scope: 'link',
    links: PROGRAMS,
    blameRank: 20,
    allow: 'required',
    gainDependsOn: 'allocator',
    offer: ({ heapObstacle, hugePages }) =>
      heapObstacle ??
      (hugePages === 'madvise' ? ON : "this machine's transparent huge pages are not in madvise mode"),
  }),
  huge_code: ingredient({
    schema: z.boolean(),
    description: "Moves each program's code to huge pages as it starts.",
    title: 'huge pages for code',
    scope: 'link',
    links: PROGRAMS,
    blameRank: 19,
    allow: 'required',
    offer: ({ languages, time, hugePages }) => {
      if (languages.every((each) => each === 'go')) return 'it is not for programs in Go';
      if ((time?.hotCodeBytes ?? 0) < HUGE_PAGE_BYTES)
        return 'no sample shows 2 MB of hot code in one program';
      return hugePages === 'never' ? 'this machine has no transparent huge pages' : ON;
    },
  }),
  cpu: ingredient({
    schema: z.enum(CPU_LEVELS),
    description: 'The oldest kind of processor that the code runs on.',
    title: "the recipe's CPU level",
    words: (level) => [level],
    scope: 'compile',
    blameRank: 32,
    changesCounts: true,
    allow: 'required',
    offer: ({ cpuLevel }) =>
      cpuLevel ? { values: [cpuLevel] } : 'this build and this machine share no higher level of x86-64',
  }),
  go_heap: ingredient({
    schema: z.int().min(1).max(1_000_000),
    description: "The megabytes by which Go's heap may grow further before each collection.",
    title: "more room for Go's heap",
    words: (megabytes) => [`${megabytes} MB more Go heap`],
    scope: 'compile',
    blameRank: 27,
    allow: 'required',
    offer: offerGoHeap,
  }),
  bind_locally: ingredient({
    schema: z.literal([false, true, 'inline']),
    description:
      'Binds a shared library\'s calls of its own functions. With "inline", GCC may inline them too.',
    title: 'local binding',
    words: (value) => [value === true ? 'local binding' : 'local binding with inlining'],
    scope: 'link',
    links: { kind: 'shared', noun: 'shared library' },
    blameRank: 23,
    changesCountsAs: 'inline',
    allow: 'required',
    offer: ({ delivered, languages, time }): Offer<true | 'inline'> | string =>
      delivered.some(({ isExecutable }) => !isExecutable)
        ? {
            values: languages.some((each) => /^(c|cpp|fortran)$/.test(each)) ? ['inline', true] : [true],
            share: time?.inOwnLibraries,
          }
        : 'no shared library for Linux is delivered',
  }),
  static_cxx: ingredient({
    schema: z.boolean(),
    description: 'Links the C++ library into each program.',
    title: 'the static C++ library',
    words: () => ['static C++ library'],
    scope: 'link',
    links: CXX_PROGRAMS,
    blameRank: 22,
    allow: 'required',
    offer: ({ delivered }) =>
      delivered.some(
        ({ isExecutable, libraries, callsDlopen }) =>
          isExecutable && !callsDlopen && libraries.some((name) => /^lib(std)?c\+\+/.test(name)),
      )
        ? ON
        : 'every delivered program either calls dlopen or does not link the C++ library dynamically',
  }),
};

export type IngredientKey = keyof typeof INGREDIENT_TABLE;

export type KeyWithScope<Scope extends IngredientScope> = {
  [Key in IngredientKey]: (typeof INGREDIENT_TABLE)[Key]['scope'] extends Scope ? Key : never;
}[IngredientKey];

/** The ingredients that single files can do without, by `spare` in an override or by a cure. */
export type Sparable = KeyWithScope<'compile'>;

export type LinkIngredient = KeyWithScope<'link'>;

/** What pgokit adds to a build, and a cure can blame for a failure. */
export type Addition = KeyWithScope<'compile' | 'link' | 'post-link'> | 'instrumentation' | 'profile';

const option = <Value>(entry: IngredientOption<Value, IngredientKey>) => entry;

export const OPTION_TABLE = {
  hottest_only: option({
    schema: z.array(z.enum(SWITCHES)),
    description: 'Those of `switches` that only the hottest file gets.',
    of: 'switches',
    qualify: (name, confined) => (confined.some((each) => each === name) ? `${name} in one file` : name),
  }),
  bolt_compact: option({
    schema: z.boolean(),
    description: 'BOLT writes over the old code, and so moves every function.',
    of: 'bolt',
    qualify: (words) => `compact ${words}`,
    finalTry: true,
  }),
  bolt_skip: option({
    schema: z.array(z.string().min(1)),
    description: 'The symbols of functions that BOLT leaves where they are.',
    of: 'bolt',
    listsCuredFunctions: true,
  }),
};
