// What a build adds to plain profile-guided optimization, and what a family needs in order to follow it.
import type { CpuLevel } from './cpu.js';
import type { Toolchain } from './family.js';
import { BY_RECIPE, compilesCode, withFlags, type Job, type RunJob } from './job.js';
import type { Cure } from './remedies.js';
import type { Target } from './target.js';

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

export interface RecipeSupport {
  /** Adds the ingredients that this family has, other than switches. */
  follow?(job: Job, recipe: Recipe): Job | Promise<Job>;
  /** Makes a program's link take the archive of the C++ library. Undefined if it links no such library. */
  withStaticCxx?(job: Job): Job | undefined;
  /** Whether the language gives a program's link an allocator that no symbol shows. `run` runs a variant of the job. */
  hasOwnAllocator?(job: Job, run: RunJob): Promise<boolean>;
  /** Leaves out the debug info that is slow to make. Only for a family whose code is the same without. */
  withLinesOnly?(job: Job): Job;
  /** The values of `lto` that differ for it, the likeliest to help first. */
  lto?: readonly NonNullable<Recipe['lto']>[];
  /** None if this compiler lacks the switch. */
  spell(name: Switch, toolchain: Toolchain, target: Target): readonly string[];
  /** Adds what `spell` gave to a compile, or to a link that optimizes. */
  addSwitch(job: Job, spelled: readonly string[], name: Switch): Job;
  /** Under LTO, a file's code is still made with that file's own switches. */
  keepsSwitchesUnderLto?: boolean;
  /** Those that gained on most programs that were measured, so that a search starts with them. */
  usualSwitches: readonly Switch[];
}

/** For a family that a recipe's `compiler` can put in the place of another that has this too. */
export interface StandIn {
  cxxDriver: string;
  /** The Debian packages that make it work. */
  packages: string;
  /** The name of the `ar`, `ranlib` or `nm` that lies beside this driver and reads its LTO objects. */
  archiver(driver: string, tool: string): string;
  /** Keeps the stricter defaults of the compiler that it replaces. */
  keepDefaults(job: Job, replaced: Toolchain): Promise<Job>;
  /** Flags that make every call use the same headers and libraries as the system's compiler. */
  fitTo?(toolchain: Toolchain, system: Toolchain): Promise<string[]>;
}

export const withRecipeFlags = (job: Job, flags: readonly string[], why: string): Job =>
  withFlags(job, flags, why, BY_RECIPE);

/** `given` is the command's own level. Code at any but 2 and 3, or at one that an override set, is there for a reason. */
export function withLevel(job: Job, { level }: Recipe, given: string | undefined, prefix: string): Job {
  const isOverridden = job.changes.some(({ flags }) => flags.some((flag) => /^-O|opt-level/.test(flag)));
  // A link that names no level optimizes at that of its objects.
  const isOther = level && (given === undefined ? !compilesCode(job) : given === String(5 - level));
  return isOther && !isOverridden ? withRecipeFlags(job, [`${prefix}${level}`], 'the level') : job;
}
