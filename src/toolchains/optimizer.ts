// What a family knows of its optimizer: how to take one optimization out of a level, and how to see where time goes.
import { remove } from '../system/files.js';
import { temporaryFolder, type Environment } from '../system/host.js';
import type { Answer } from '../system/processes.js';
import type { Argument } from './arguments/arguments.js';

/** The part of a toolchain that can be asked. */
export interface AskableCompiler {
  id: string;
  ask(args: readonly string[], cwd?: string): Promise<Answer>;
}

/** One optimized compile. */
export interface Subject {
  compiler: AskableCompiler;
  args: readonly string[];
  /** The flags that choose the target. */
  targetArgs: readonly string[];
}

export interface Subtraction {
  add: string[];
  /** Arguments that `add` takes the place of. */
  replaces?: (argument: Argument) => boolean;
  /** The command had that optimization off already. */
  wasOff?: boolean;
}

export interface Refusal {
  /** Completes "gcc 12.2 ...". */
  problem: string;
  /** What it does have. */
  known: readonly string[];
}

/** Where a compiler is in its work. */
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
  /** The levels below that of a command that still optimize, from the highest. */
  lowerLevels: (args: readonly string[]) => string[];
  /** The level at which any file compiles fast. */
  noOptimization: string;
  /** Names for `without` that may make this pass cheaper, the narrowest first. */
  remediesFor(pass: string): string[];
  /** More names to try together, if no pass points at a cure. */
  otherRemedies?(subject: Subject): Promise<string[]>;
  /** Whether it runs before profile counters are placed, and so shapes what they count. */
  runsBeforeProfiling(name: string): boolean;
  /** With LTO, the link runs the optimizations that a compile left out. */
  optimizesAgainAtLink?: boolean;
  /** Recognizes a flag that makes it reuse the work of the last time. */
  keepsWork?: (argument: Argument) => boolean;
  /** The compiler's own timers, which report when it ends. */
  timers?: { flags: string[]; read(report: string): PassTime[] };
  /** Makes the compiler say on stderr what it starts, which also works for one that never ends. */
  narration?: {
    flags(subject: Subject): Promise<string[]>;
    env?: Environment;
    /** From the end of what it has said so far. */
    position(said: string): CompilerProgress | undefined;
    /** It names its pass only when this signal ends it. */
    lastWords?: { signal: NodeJS.Signals; position(said: string): CompilerProgress };
  };
}

/** Asks in a folder of its own, since compilers leave files behind. */
export async function inScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = temporaryFolder('question');
  try {
    return await work(folder);
  } finally {
    remove(folder);
  }
}

/** For levels spelled as GCC does: the ones below the last `-O` of a command. */
export function levelsBelow(level: string | undefined, spell: (level: string) => string): string[] {
  const below = /^([3-9]|fast)$/.test(level ?? '') ? ['2', '1'] : /^[2sz]$/.test(level ?? '') ? ['1'] : [];
  return below.map(spell);
}
