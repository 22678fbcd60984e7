// The interface behind which each kind of compiler lives.
import type { Environment } from '../system/host.js';
import type { Answer } from '../system/processes.js';
import type { ResponseDialect } from './arguments/response-files.js';
import type { DependencyFile } from './dependencies.js';
import type { Optimizer } from './optimizer.js';
import type { Target } from './target.js';
import type { RemedyFlags } from '../ingredients/remedies.js';
import type { Sparable } from '../ingredients/table.js';
import type { Switch } from '../ingredients/ingredient.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { Misses, Origin } from './reports/misses.js';
import type { Figures } from './reports/tally.js';

/** By the name that configs and results use, with the one that people do. */
export const LANGUAGES = {
  c: 'C',
  cpp: 'C++',
  rust: 'Rust',
  d: 'D',
  go: 'Go',
  fortran: 'Fortran',
  assembly: 'assembly',
};

export type Language = keyof typeof LANGUAGES | 'other';

export const languageTitle = (language: Language): string =>
  language === 'other' ? 'this language' : LANGUAGES[language];

export interface Identity {
  version: string;
  triple: string;
  llvmVersion?: string;
  /** Makes a version manager pick the same compiler from any folder. */
  env?: Environment;
}

/** One compiler or linker, identified by its own answers. */
export interface Toolchain extends Identity {
  id: string;
  family: Family;
  path: string;
  /** Runs it outside the build, past all shims. `env` takes the place of the one below. */
  ask(args: readonly string[], cwd?: string, env?: Environment): Promise<Answer>;
  /** The environment that `ask` gives it. */
  env: Environment;
}

export const toolchainLabel = ({ family, version }: Toolchain): string => `${family.name} ${version}`;

export interface Source {
  /** As the command spells it. */
  path: string;
  language: Language;
  crate?: string;
}

/** A step, ledger entry or unit that has a source. A link has none, unless the compiler does both at once. */
export type Compiling<T extends { sources: unknown[] }> = T & {
  sources: [T['sources'][number], ...T['sources'][number][]];
};

export const isCompile = <T extends { sources: unknown[] }>(step: T): step is Compiling<T> =>
  step.sources.length > 0;

/** Why a step's sources get no profile. */
export interface Skip {
  code: 'unsupported' | 'own-profiling' | 'build-tool' | 'host-tool' | 'override' | 'filtered' | 'rejected';
  reason: string;
}

export const unsupported = (reason: string): Skip => ({ code: 'unsupported', reason });

export const ownProfiling = (flag: string | undefined): Skip | undefined =>
  flag === undefined
    ? undefined
    : { code: 'own-profiling', reason: `has a profile flag of its own (${flag})` };

export const NO_C_LIBRARY = unsupported('linked without a C library, which the profile runtime needs');
export const FREESTANDING = unsupported('freestanding code, which cannot hold a profile runtime');
export const FROM_STDIN = unsupported('read from standard input');

/** What a step reads besides its sources. */
export interface Inputs {
  /** Objects and archives, as the command spells them. */
  files: string[];
  /** Names as `-l` takes them. */
  libraries: string[];
  folders: string[];
}

/** One run of a compiler or linker. A command that compiles several C files and links them is several steps. */
export interface Step {
  args: string[];
  sources: Source[];
  /** As the command spells it. */
  output: string;
  otherOutputs?: string[];
  /** The output is an object that pgokit made up, to be linked into this file and then removed. */
  partOf?: string;
  /** How often the build has already compiled this source to this output, as with other macros for another archive. */
  repeat?: number;
  inputs: Inputs;
  /** Set if the step runs a linker. `partial` makes another object. */
  link?: 'program' | 'shared' | 'partial';
  /** It also runs what it builds, as `go test` does, so it must run only once. Its output is only a name. */
  runsProgram?: boolean;
  /** The link has no C library. */
  freestanding?: boolean;
  /** The link takes the C library's archive, and its driver does not hold added libraries to that. */
  staticLibc?: boolean;
  target: Target;
  /** The flags that choose the target and its libraries, for the probe to repeat. */
  targetArgs: string[];
  /** The flags that shape the code, for comparing builds. */
  flags: string[];
  optimized: boolean;
  lto?: boolean;
  skip?: Skip;
  /** A configure check is left out of the ledger. A build tool is listed. Neither is ever profiled. */
  purpose?: 'check' | 'build-tool';
}

export interface Call {
  args: readonly string[];
  cwd: string;
  /** The few variables that the shims pass on. */
  env: Environment;
  toolchain: Toolchain;
}

/** How a family's code is profiled. A format may ask for more, as LLVM's does. */
export interface Profiling {
  /** The name of a profile format. */
  format: string;
  /** A program with one hot function, and the arguments that build it. */
  sample: { file: string; text: string; args(output: string): string[] };
  /** What the sample's link may need that a compile's flags do not say. The probe keeps the first that works. */
  waysToLink?(step: Pick<Step, 'target' | 'targetArgs'>): string[][];
  /** Its profile is the same for every target, so the probe is made for this machine. */
  fitsEveryTarget?: boolean;
  /** Turns every warning off, for code that only warns once it is profiled. */
  silence: string[];
  remedies?: RemedyFlags;
  /** The archive with the profile runtime, whether or not it exists. */
  runtime(toolchain: Toolchain, targetArgs: readonly string[], scratch: string): Promise<string | undefined>;
  /** How to get that archive. */
  runtimeAdvice(toolchain: Toolchain, target: Target): string;
}

/** A tool that builds whole programs, and starts other families' compilers and linkers for its parts. */
export interface Driver {
  /** Takes the place of its family's `plan`. Also gives the changes to the command's environment. */
  plan(
    call: Call,
    build: { buildId: string; environment: () => Promise<Environment> },
  ): Promise<{ steps: Step[]; env: Environment }>;
  /** Recognizes a call that it has made of another tool, and whose flags must not change. */
  isUntouchable: (call: Call) => boolean;
  /** Recognizes a word that its `env` has put into such calls, and that is no part of their steps. */
  isMark: (word: string) => boolean;
}

export interface PathMapping {
  from: string;
  to: string;
}

export interface Family {
  name: string;
  /** The file names to put shims in front of. */
  commands: RegExp;
  /** Those of them that are the same toolchain as another beside them, which `doctor` need not prove again. */
  secondDrivers?: RegExp;
  /** What it compiles and optimizes. Other sources, such as assembly, only pass through. */
  languages: readonly Language[];
  /** What it writes into an ELF object's `.comment`. */
  signature?: RegExp;
  /** Its build system passes it variables whose names are not identifiers, such as `CARGO_BIN_EXE_my-app`. */
  readsOddVariables?: boolean;
  /** A flag by which its build system gives each compile's symbols names of their own. The group is the value. */
  symbolSeed?: RegExp;
  /** `ask` remembers its answers, so families may repeat each other's questions. */
  identify(ask: (args: readonly string[]) => Promise<Answer>, path: string): Promise<Identity | undefined>;
  /** Leading arguments that pick the compiler, such as rustup's `+nightly`. */
  selector?: RegExp;
  responseFiles?: ResponseDialect;
  /** No steps for a question, such as `--version`, or for anything else that makes no code. */
  plan(call: Call): Step[];
  driver?: Driver;
  /** Makes a step of several sources into steps that each hold sources of one group only, if it can. */
  split?(step: Step, groups: readonly Source[][], call: Call): Step[] | undefined;
  /** Adds flags where they win over those already there. */
  addFlags(args: readonly string[], flags: readonly string[]): string[];
  /** Adds words for the linker itself, after the step's own inputs and ahead of the C library. */
  addLinkerWords(args: readonly string[], words: readonly string[], step: Step): string[];
  /** Flags that keep the private copy's path and the time of day out of the output. */
  reproduce?(job: Job, mapping: PathMapping, epoch: number | undefined): string[];
  /** `spare` is a name for the file, if the command gives it none. A compile with no such file is never reused. */
  dependencies?(job: Job, spare: string): DependencyFile | undefined;
  /** Set for a family that can compile pgokit's own C code. */
  compileC?(source: string, output: string, defines: readonly string[]): string[];
  optimizer?: Optimizer;
  profiling?: Profiling;
  recipes?: RecipeSupport;
  standIn?: StandIn;
  reporter?: Reporter;
  /** Set for a family that CMake compiles with: how an exported override takes one optimization out. */
  cmake?: {
    /** Flags in order of preference. Which of them the compiler takes is found when the project is configured. */
    waysWithout(name: string): string[];
    /** Lines of CMake in the place of that, where the flags depend on the file's level. */
    linesWithout?(name: string, prefix: string): string[] | undefined;
  };
}

/** Who changed a command's flags, and why. */
export interface Change {
  action: 'added' | 'removed';
  flags: string[];
  /** One of the `BY_` constants, or the label of an override. */
  by: string;
  why: string;
}

export interface Job {
  toolchain: Toolchain;
  /** As the build gave it. */
  step: Step;
  cwd: string;
  /** The name that the compiler has for that folder, if it is another: Bazel's is `/proc/self/cwd`. */
  pwd?: string;
  /** The caches and distributors that the compiler runs behind. A layer that needs a real compile empties this. */
  caches: readonly string[];
  /** Words to run in front of the compiler, such as `env NAME=value`. */
  launcher?: readonly string[];
  /** Another path to the same compiler, which runs in the place of the build's. */
  program?: string;
  /** As they stand after the layers so far. */
  args: readonly string[];
  changes: readonly Change[];
  skip?: Skip;
  /** The parts of the recipe that it does without. */
  spared?: readonly (Sparable | Switch)[];
  /** Holds the compiler's stderr back, so that a layer can read and edit it. */
  captureStderr?: boolean;
}

export interface RecipeSupport {
  /** Adds the ingredients that this family has, other than switches. */
  follow?(job: Job, recipe: Recipe): Job | Promise<Job>;
  /** Makes a program's link take the archive of the C++ library. Undefined if it links no such library. */
  withStaticCxx?(job: Job): Job | undefined;
  /** Whether the language gives a program's link an allocator that no symbol shows. `run` runs a variant of the job. */
  hasOwnAllocator?(job: Job, run: (job: Job) => Promise<unknown>): Promise<boolean>;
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

export interface Request {
  /** Empty, and this run's alone, so that parallel jobs never share a file. */
  folder: string;
  /** The build has a profile, so its remarks have a hotness. */
  profiled: boolean;
}

export interface Harvest extends Request {
  job: Job;
  origin: Origin;
  figures: Figures;
  misses: Misses;
  /** Names something that this compile could not report, and the way to get it. */
  lacks(what: string, fix: string): void;
}

export interface Reporter {
  /** For LLVM, which counts only if it was built to: how to get one that does. */
  statisticsAdvice?: string;
  /** Asks for counters and pass times. */
  askForFigures(job: Job, request: Request): Job | Promise<Job>;
  /** With a profile this gets a run of its own: hotness made LLVM's LICM, and records GCC's SLP, ten times slower. */
  askForRemarks(job: Job, request: Request): Job | Promise<Job>;
  /** Reads the reports in the compiler's stderr, and returns the rest. */
  takeFromStderr(stderr: string, figures: Figures): string;
  /** Reads the files that it wrote, and removes those that lie in the build's own folders. */
  harvest(harvest: Harvest): Promise<void>;
}
