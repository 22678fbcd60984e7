// Flags that may fix a file which breaks under a profile or a recipe. None weakens hardening or loosens floating point.
import type { Addition, Sparable } from './table.js';

interface Remedy {
  /** What it can help against. By default, everything but instrumentation. */
  against?: readonly Addition[];
  /** Completes "That suggests that ...". */
  suggests?: string;
  /** Matches the project's own flags that this remedy would undo, and with which it is not tried. */
  unless?: RegExp;
}

/** The mildest first. Flags that give undefined behaviour a meaning remove the cause, and later ones only avoid it. */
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
  // It changes what is counted, so only cure/refit.ts tries it, with a new training.
  'no-early-inlining': { against: [] },
} satisfies Record<string, Remedy>;

export type RemedyName = keyof typeof TABLE;

export const REMEDIES: Record<RemedyName, Remedy> = TABLE;

export const REMEDY_NAMES = Object.keys(TABLE) as [RemedyName, ...RemedyName[]];

/** One family's flags for each remedy that it supports. */
export type RemedyFlags = Partial<Record<RemedyName, readonly string[]>>;

/** It names its remedy and holds no flags, so that a saved profile cannot put arguments on a command line. */
export interface Cure {
  /** Sources, in the sense of `Tree.name`. Absent for every file. */
  files?: string[];
  against: Sparable | 'instrumentation' | 'profile';
  /** Absent if the files do without that ingredient. */
  remedy?: { name: RemedyName; compiler: string };
}

export function remediesAgainst(
  blamed: Addition,
  spelled: RemedyFlags,
  args: readonly string[],
): RemedyName[] {
  return REMEDY_NAMES.filter((name) => {
    const { against, unless } = REMEDIES[name];
    return (
      (against?.includes(blamed) ?? blamed !== 'instrumentation') &&
      spelled[name] &&
      !args.some((word) => unless?.test(word))
    );
  });
}
