// The shape of an entry in the table of ingredients, and the facts about a project that an entry may consult.
import type { z } from 'zod';
import type { TimeProfile } from '../base/time-profile.js';

export interface SwitchTraits {
  /** It helps on input that the training lacks, which a search cannot measure, so a search never removes it. */
  isProtective?: true;
  /** With `focus`, only the hot files get it. */
  growsCode?: true;
  /** It has gained on some programs, so a search tries it also where it is not among a compiler's usual switches. */
  isWorthTrying?: true;
}

const TRAITS = {
  warm: { isProtective: true },
  steady: { isProtective: true },
  inlining: { growsCode: true },
  dispatch: {},
  placement: { isWorthTrying: true },
  splitting: {},
  alignment: { growsCode: true },
  unreached: { isProtective: true },
} satisfies Record<string, SwitchTraits>;

/**
 * A named set of optimizer flags that keeps the program's meaning. Every switch acts after the compiler has inserted or
 * applied the counts, so a build can use one with a profile that was made without it.
 */
export type Switch = keyof typeof TRAITS;

export const SWITCHES = Object.keys(TRAITS) as [Switch, ...Switch[]];

export const switchesWith = (trait: keyof SwitchTraits): Switch[] =>
  SWITCHES.filter((name) => trait in TRAITS[name]);

export const LTO_KINDS = ['thin', 'full'] as const;
export const ALLOCATORS = ['mimalloc', 'jemalloc'] as const;
/** x86-64-v4 is left out, because its fused multiply-add cannot be turned off. */
export const CPU_LEVELS = ['x86-64-v2', 'x86-64-v3'] as const;

export type LtoKind = (typeof LTO_KINDS)[number];
export type Allocator = (typeof ALLOCATORS)[number];
export type CpuLevel = (typeof CPU_LEVELS)[number];

/** What `tune` knows of a project, for one choice of compiler. It is plain data, so offers need no I/O. */
export interface ProjectFacts {
  languages: readonly string[];
  /** Whether the build compiles any file at optimization level 2. */
  usesLevel2: boolean;
  /** The kinds of C and C++ LTO that the build can take, the likeliest to help first. */
  ltoKinds: readonly LtoKind[];
  /** The switches that these compilers have, and that have gained on some program. */
  switches: readonly Switch[];
  /** The switches that gain on most programs with these compilers. */
  usualSwitches: readonly Switch[];
  /** The keys of the ingredients whose further training cycle can run on this project. */
  refinements: readonly string[];
  /** How many source files the profile shows not to be hot. */
  coldSources: number;
  /** The delivered ELF files. A gain in a harness would not be delivered, so harnesses are left out. */
  delivered: readonly {
    isExecutable: boolean;
    libraries: readonly string[];
    needsOwnLibrary: boolean;
    callsDlopen: boolean;
    /** It is a program that calls libstdc++'s `operator new` or `operator delete`. */
    callsStandardNew: boolean;
  }[];
  /** Why no delivered program can have its malloc replaced, if that is so. */
  heapObstacle?: string;
  installedAllocators: readonly Allocator[];
  /** The highest level that the build's target and this machine share. */
  cpuLevel?: CpuLevel;
  /** This machine's mode of transparent huge pages. A heap has to ask for them only under `madvise`. */
  hugePages: 'always' | 'madvise' | 'never';
  /** Where the time of the search's workloads goes. It is missing where they cannot be sampled. */
  time?: TimeProfile;
}

export interface Offer<Value> {
  /** The values for a search to try, the likeliest to gain first. */
  values: readonly Value[];
  /** Its value in the bold recipe, which has all that usually helps and is the starting point of a search. */
  bold?: Value;
  /**
   * The share of the sampled time that it can shorten, if it reaches only a part. A search tries large shares first.
   * From 2%, an ingredient that changes nothing but speed is in the bold recipe. Below that, only what `allow` names is tried.
   */
  share?: number;
}

/**
 * Where an ingredient acts, which decides what a cure can do about it.
 * - `build`: on the build as a whole. A cure never blames it.
 * - `compile`: by flags that each family's `recipes` adds. Single files can do without it, or get a remedy.
 * - `link`: by a change of the link command, in recipe/links. A cure can only name it as the cause.
 * - `post-link`: by a `Refinement` that rewrites linked files. Single functions can do without it.
 */
export type IngredientScope = 'build' | 'compile' | 'link' | 'post-link';

export interface Ingredient<Value = unknown, Scope extends IngredientScope = IngredientScope> {
  /** Its value under [recipe]. `false` and an empty list mean that the recipe does not have it. */
  schema: z.ZodType<Value>;
  description: string;
  /** Completes "It passes without ...". */
  title: string;
  /** Its part of a recipe's name. By default, its title. */
  words?(value: Value): string[];
  scope: Scope;
  /** Where several ingredients explain a failure, a cure blames the lowest rank, which is the cheapest to lose. */
  blameRank?: number;
  /** Whether counts that were taken without it stop fitting. With `slightly` they mostly fit, and are worth a try. */
  changesCounts?: true | 'slightly';
  /** The one value with which it changes the counts, if the others do not. */
  changesCountsAs?: NoInfer<Value>;
  /** With `focus`, files that the training never ran are compiled without it. */
  isCostly?: true;
  /** For the scope `link`: which links take it, and what a message calls their output. */
  links?: { kind: 'program' | 'shared'; noun: string };
  /** How much more than a flag it adds to a recipe's complexity, which settles ties in a search. */
  extraComplexity?: number;
  /**
   * It changes more than speed, so the winner may have it only under `allow`.
   * - `previewed`: it is measured anyway.
   * - `for-memory`: it needs `allow` only if it exceeds the bound in tune/memory-bound.ts.
   */
  allow?: 'required' | 'previewed' | 'for-memory';
  /** A search does not add it to a recipe with one of these ingredients, and takes it out as it adds one of them. */
  needlessWith?: readonly string[];
  /** Some programs can take it only without this other ingredient. */
  mayFailWith?: string;
  /** What it gains depends on this other ingredient, so a search measures it again when that has changed. */
  gainDependsOn?: string;
  /**
   * When a search tries it. By default that is first for a `link` ingredient with `allow`, and otherwise as a small move.
   * - `last`: after the small moves, because it doubles the cost of a build and hides small differences.
   * - `alongside`: only together with another ingredient, because it has no effect alone.
   */
  tried?: 'last' | 'alongside';
  /** What `tune` can try on this project, or the reason for nothing, which completes "It is not tried, because ...". */
  offer?(project: ProjectFacts): Offer<NoInfer<Value>> | string | false;
}

/** A further key under [recipe], which only modifies the ingredient that it is an option `of`. */
export interface IngredientOption<Value = unknown, Key = string> {
  schema: z.ZodType<Value>;
  description: string;
  of: Key;
  /** Changes the ingredient's words in a recipe's name. */
  qualify?(words: string, value: Value): string;
  /** A value that a search tries at its very end, if the leader has the ingredient. */
  finalTry?: NoInfer<Value>;
  /** It lists the functions that a cure has exempted. Like other cures, they are no part of a recipe's identity. */
  listsCuredFunctions?: true;
}
