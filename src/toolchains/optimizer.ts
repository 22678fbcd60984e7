// What a family knows about its optimizer: how to disable one optimization, and how to see where compile time goes.
import type { Environment } from '../system/host.js';
import type { Answer } from '../system/processes.js';
import type { Argument } from './arguments/arguments.js';

/** The part of a `Job` that is needed to query its compiler. */
export interface Subject {
  toolchain: { id: string; ask(args: readonly string[], cwd?: string): Promise<Answer> };
  args: readonly string[];
  step: { targetArgs: readonly string[] };
}

export interface Subtraction {
  add: string[];
  /** Matches the arguments that `add` replaces. */
  replaces?: (argument: Argument) => boolean;
  /** The command already had that optimization disabled. */
  wasOff?: boolean;
}

export interface Refusal {
  /** Completes "gcc 12.2 ...". */
  problem: string;
  /** The valid names, for a suggestion. */
  known: readonly string[];
}

/** The pass that a compiler is running, and on which function. */
export interface CompilerProgress {
  pass?: string;
  function?: string;
}

export interface PassTime {
  name: string;
  seconds: number;
  /** Parsing and the like, which no optimization flag makes cheaper. */
  isFrontEnd?: boolean;
}

export interface Optimizer {
  parse: (words: readonly string[]) => Argument[];
  without(name: string, subject: Subject): Promise<Subtraction | Refusal>;
  /** The optimizing levels below the command's own, highest first. */
  lowerLevels: (args: readonly string[]) => string[];
  /** The level at which any file compiles fast. */
  noOptimization: string;
  /** Names for `without` that may make this pass cheaper, most specific first. */
  remediesFor(pass: string): string[];
  /** More names to try together, if no pass suggests a cure. */
  otherRemedies?(subject: Subject): Promise<string[]>;
  /** Whether the optimization runs before profile counters are placed, and so changes what they count. */
  runsBeforeProfiling(name: string): boolean;
  /** With LTO, the link runs optimizations that were disabled in the compile. */
  optimizesAgainAtLink?: boolean;
  /** Recognizes a flag for incremental compilation. */
  keepsWork?: (argument: Argument) => boolean;
  /** The compiler's own timers, which report at exit. */
  timers?: { flags: string[]; read(report: string): PassTime[] };
  /** Makes the compiler print each pass or function as it starts, which also works for a compile that never ends. */
  progress?: {
    flags(subject: Subject): Promise<string[]>;
    env?: Environment;
    /** Parses the end of the stderr so far. */
    position(stderr: string): CompilerProgress | undefined;
    /** Set if the compiler names its current pass only when this signal kills it. */
    crashReport?: { signal: NodeJS.Signals; position(stderr: string): CompilerProgress };
  };
}

/** The GCC-style optimizing levels below `level`, highest first. */
export function levelsBelow(level: string | undefined, prefix = '-O'): string[] {
  const below = /^([3-9]|fast)$/.test(level ?? '') ? ['2', '1'] : /^[2sz]$/.test(level ?? '') ? ['1'] : [];
  return below.map((each) => prefix + each);
}
