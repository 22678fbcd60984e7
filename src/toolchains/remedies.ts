// Flags that may cure a file which breaks under a profile or a recipe. None weakens hardening or loosens floating point.

/** Parts of a recipe that one file can do without, under their keys in it. */
export const SPARABLE = ['switches', 'level', 'cpu', 'codegen_units', 'rust_lto', 'lto'] as const;

export type Sparable = (typeof SPARABLE)[number];

/** Parts of a recipe that change only links. A search can blame one, but no file can do without it. */
export const LINK_INGREDIENTS = ['huge_pages', 'allocator', 'static_cxx', 'bind_locally'] as const;

export type LinkIngredient = (typeof LINK_INGREDIENTS)[number];

export const isLinkIngredient = (name: string): name is LinkIngredient =>
  LINK_INGREDIENTS.some((each) => each === name);

/** What pgokit adds to a build, in the order in which a search blames it. */
export const INGREDIENTS = ['bolt', ...LINK_INGREDIENTS, ...SPARABLE, 'instrumentation', 'profile'] as const;

export type Ingredient = (typeof INGREDIENTS)[number];

interface Remedy {
  /** By default, whatever changes the optimizer's choices. */
  against?: readonly Ingredient[];
  /** Completes "That it helps suggests that ...". */
  suggests?: string;
  /** A flag of the project's that it would undo. */
  unless?: RegExp;
}

/** The mildest first. Those that give undefined behaviour a meaning cure the cause, where later ones only avoid it. */
const TABLE = {
  'no-value-profiling': { against: ['instrumentation'] },
  'fat-objects': { against: ['lto'], suggests: 'the build reads the object file itself' },
  'no-fusing': { suggests: 'a multiplication and an addition were fused, which the language allows' },
  'no-strict-aliasing': { suggests: 'an object is used through a pointer of another type' },
  'wrapping-integers': {
    suggests: 'a signed integer overflows',
    unless: /^-ftrapv$|^-fsanitize=.*(undefined|integer)/,
  },
  'null-checks': { suggests: 'a pointer is used before it is checked for null' },
  'small-frames': { suggests: 'inlining made a stack frame grow' },
  'no-unrolling': {},
  'no-vectorizing': {},
  'no-call-promotion': {},
  'no-copied-code': {},
  'no-splitting': {},
  'less-inlining': {},
} satisfies Record<string, Remedy>;

export type RemedyName = keyof typeof TABLE;

export const REMEDIES: Record<RemedyName, Remedy> = TABLE;

export const REMEDY_NAMES = Object.keys(TABLE) as [RemedyName, ...RemedyName[]];

/** One family's spelling of those that it has. */
export type RemedyFlags = Partial<Record<RemedyName, readonly string[]>>;

/** Names its remedy and holds no flags, so that a saved profile cannot put words into a command. */
export interface Cure {
  /** Sources, in the sense of `Tree.name`. Absent for all of them. */
  files?: string[];
  against: Exclude<Ingredient, 'bolt' | LinkIngredient>;
  /** Absent if the files do without that ingredient. */
  remedy?: { name: RemedyName; compiler: string };
}

export function remediesAgainst(
  ingredient: Ingredient,
  spelled: RemedyFlags,
  args: readonly string[],
): RemedyName[] {
  return REMEDY_NAMES.filter((name) => {
    const { against, unless } = REMEDIES[name];
    return (
      (against?.includes(ingredient) ?? ingredient !== 'instrumentation') &&
      spelled[name] &&
      !args.some((word) => unless?.test(word))
    );
  });
}
