// What a build adds to plain profile-guided optimization, and what a family needs in order to follow it.
import type { CpuLevel } from './cpu.js';
import type { Cure } from './remedies.js';

/**
 * Sets of optimizer flags that keep a program's meaning. All act after the point where profiles are taken and
 * applied, so a build can try them with a profile that was made without.
 */
export const SWITCHES = [
  'warm',
  'steady',
  'inlining',
  'dispatch',
  'placement',
  'splitting',
  'alignment',
  'unreached',
] as const;

export type Switch = (typeof SWITCHES)[number];

/** The ingredients that change more than speed. A search takes them only where the config allows it. */
export const ALLOWANCES = ['allocator', 'huge_pages', 'cpu', 'bind_locally', 'static_cxx'] as const;

export type Allowance = (typeof ALLOWANCES)[number];

export const ALLOCATORS = ['mimalloc', 'jemalloc'] as const;

export type Allocator = (typeof ALLOCATORS)[number];

/** A saved profile holds its recipe too, so nothing here may depend on a checkout. The keys are those of the config. */
export interface Recipe {
  compiler?: string;
  level?: 2 | 3;
  lto?: 'thin' | 'full';
  rust_lto?: 'thin' | 'full';
  codegen_units?: number;
  switches?: Switch[];
  /** Those of `switches` that only the hottest file gets. */
  hottest_only?: Switch[];
  focus?: boolean;
  context_sensitive?: boolean;
  bolt?: boolean;
  bolt_compact?: boolean;
  /** Functions that BOLT leaves where they are. */
  bolt_skip?: string[];
  allocator?: Allocator;
  huge_pages?: boolean;
  cpu?: CpuLevel;
  bind_locally?: boolean;
  static_cxx?: boolean;
  /** What a search found. The config has these as overrides. */
  cures?: Cure[];
}

export const recipeWithout = (recipe: Recipe, keys: readonly string[]): Recipe =>
  Object.fromEntries(Object.entries(recipe).filter(([key]) => !keys.includes(key)));

/** Each ingredient as a few words. Plain profile-guided optimization has none. */
export function ingredientsOf(recipe: Recipe): string[] {
  const { compiler, level, lto, rust_lto, codegen_units, switches = [], context_sensitive, bolt } = recipe;
  return [
    compiler,
    level && `-O${level}`,
    lto && `${lto} LTO`,
    rust_lto && `${rust_lto} Rust LTO`,
    codegen_units && `${codegen_units} codegen unit${codegen_units === 1 ? '' : 's'}`,
    ...switches
      .toSorted()
      .map((name) => (recipe.hottest_only?.includes(name) ? `${name} in one file` : name)),
    recipe.focus && 'focus',
    context_sensitive && 'context-sensitive',
    bolt && (recipe.bolt_compact ? 'compact BOLT' : 'BOLT'),
    recipe.cpu,
    recipe.allocator,
    recipe.huge_pages && 'huge pages',
    recipe.bind_locally && 'local binding',
    recipe.static_cxx && 'static C++ library',
  ].filter((words) => typeof words === 'string');
}

export const recipeName = (recipe: Recipe): string => ['PGO', ...ingredientsOf(recipe)].join(' + ');
