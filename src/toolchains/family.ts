// The interface that each family of compilers or linkers implements. A `Family` identifies its programs (`Toolchain`),
// splits a command (`Call`) into runs of one compiler or linker (`Step`), and spells the flags that pgokit adds. A
// `Job` is a step as the layers change it. These types refer to each other, so they share a file.
import type { Environment } from '../system/host.js';
import type { Answer } from '../system/processes.js';
import type { ResponseDialect } from './arguments/response-files.js';
import type { CachePlan, CacheSite } from './caching.js';
import type { Optimizer } from './optimizer.js';
import type { Target } from './target.js';
import type { RemedyFlags } from '../ingredients/remedies.js';
import type { Sparable } from '../ingredients/table.js';
import type { Switch } from '../ingredients/ingredient.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { Misses, Origin } from './reports/misses.js';
import type { Figures } from './reports/figures.js';

/** Maps the name used in configs and results to the display name. */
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
  /** Variables that make a version manager, such as rustup, choose the same compiler in any folder. */
  env?: Environment;
}

/** One compiler or linker, identified by running it. */
export interface Toolchain extends Identity {
  id: string;
  family: Family;
  path: string;
  /** Runs it outside the build, bypassing the shims. */
  ask(args: readonly string[], cwd?: string, env?: Environment): Promise<Answer>;
  /** The default environment of `ask`. */
  env: Environment;
}

export const toolchainLabel = ({ family, version }: Toolchain): string => `${family.name} ${version}`;

export interface Source {
  /** As the command spells it. */
  path: string;
  language: Language;
  crate?: string;
}

/** A step, ledger entry or unit that has a source. A link has none, unless it compiles too. */
export type Compiling<T extends { sources: unknown[] }> = T & {
  sources: [T['sources'][number], ...T['sources'][number][]];
};

export const isCompile = <T extends { sources: unknown[] }>(step: T): step is Compiling<T> =>
  step.sources.length > 0;

/** Why a step's sources get no profile. */
export interface Skip {
  code:
    | 'unsupported'
    | 'own-profiling'
    | 'build-tool'
    | 'host-tool'
    | 'override'
    | 'filtered'
    | 'unused'
    | 'rejected';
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

/** One run of a compiler or linker. A command that compiles several C files and links them becomes several steps. */
export interface Step {
  args: string[];
  sources: Source[];
  /** As the command spells it. */
  output: string;
  otherOutputs?: string[];
  /** Set if the output is pgokit's temporary object, which is linked into this file and then deleted. */
  partOf?: string;
  /** How often the build has already compiled this source to this output, as it may with other macros for another archive. */
  repeat?: number;
  inputs: Inputs;
  /** Set if the step runs a linker. `partial` is a relocatable link (`-r`). */
  link?: 'program' | 'shared' | 'partial';
  /** It also runs what it builds, as `go test` does, so it must not be repeated. `output` is then only a label. */
  runsProgram?: boolean;
  /** The link has no C library. */
  freestanding?: boolean;
  /** The link uses static libc, but its driver does not link added libraries statically. */
  staticLibc?: boolean;
  target: Target;
  /** The flags that choose the target and its libraries. The probe uses them too. */
  targetArgs: string[];
  /** The flags that affect code generation, for comparing builds. */
  flags: string[];
  optimized: boolean;
  lto?: boolean;
  skip?: Skip;
  /** Neither is ever profiled. A configure check is also left out of the ledger. */
  purpose?: 'check' | 'build-tool';
}

export interface Call {
  args: readonly string[];
  cwd: string;
  /** Only the few variables that the shims forward. */
  env: Environment;
  toolchain: Toolchain;
}

/** How a family's code is profiled. A format may extend this, as LLVM's does. */
export interface Profiling {
  /** The name of a profile format. */
  format: string;
  /** The probe program, which has one hot function, and the arguments that build it. */
  probeProgram: { file: string; text: string; args(output: string): string[] };
  /** Alternative extra arguments for linking the probe program. The probe keeps the first that works. */
  waysToLink?(step: Pick<Step, 'target' | 'targetArgs'>): string[][];
  /** Flags that replace the build's own choice of linker, for one that cannot link an instrumented program. */
  usualLinker?(step: Pick<Step, 'target' | 'targetArgs'>): string[] | undefined;
  /** Its profile is the same for every target, so the probe program is built for this machine. */
  fitsEveryTarget?: boolean;
  /** Flags that disable all warnings, for code that warns only when it is profiled. */
  silence: string[];
  remedies?: RemedyFlags;
  /** The expected path of the profile runtime's archive, which may not exist. */
  runtime(toolchain: Toolchain, targetArgs: readonly string[], scratch: string): Promise<string | undefined>;
  /** Tells the user how to install that archive. */
  runtimeAdvice(toolchain: Toolchain, target: Target): string;
}

/** How a family takes a sampled profile (AutoFDO), and makes code that can be sampled. */
export interface SampleSupport {
  /** Why this version cannot take one, if it cannot. */
  lacks?(version: string): string | undefined;
  /** The flags that apply the profile. A link with LTO gets only the first. */
  use(file: string, toolchain: Toolchain): string[];
  /** Adds what else a compile needs for the profile to apply. */
  beforeUse?(job: Job): Job;
  /** For LLVM: the flags that report each line that got samples, in this file or else on stderr. */
  remarks?(file: string): string[];
  /** Adds line tables and discriminators, and changes no code. */
  withProfilingDebugInfo(job: Job): Job;
}

/** A tool such as `go` that builds whole programs, and starts other families' compilers and linkers to do so. */
export interface Driver {
  /** Replaces the family's `plan`, and also returns changes to the command's environment. */
  plan(
    call: Call,
    build: { buildId: string; environment: () => Promise<Environment> },
  ): Promise<{ steps: Step[]; env: Environment }>;
  /** Recognizes a call that the driver made to another tool, and whose flags must not change. */
  mustRunUnchanged: (call: Call) => boolean;
  /** Recognizes a marker argument that its `env` added to such calls. Markers are left out of the steps. */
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
  /** Matches names such as `g++` that are the same toolchain as another driver, so that `doctor` skips them. */
  secondDrivers?: RegExp;
  /** The languages that it can profile. Other sources, such as assembly, are compiled without a profile. */
  languages: readonly Language[];
  /** Matches what it writes in an ELF object's `.comment` section. */
  signature?: RegExp;
  /** Its build system sets variables whose names are not shell identifiers, such as `CARGO_BIN_EXE_my-app`. */
  readsOddVariables?: boolean;
  /** A flag with which its build system makes each compile's symbols unique. Group 1 captures the value. */
  symbolSeed?: RegExp;
  /** `ask` caches its results, so families may run the same commands. */
  identify(ask: (args: readonly string[]) => Promise<Answer>, path: string): Promise<Identity | undefined>;
  /** Leading arguments that pick the compiler, such as rustup's `+nightly`. */
  selector?: RegExp;
  responseFiles?: ResponseDialect;
  /** Returns no steps for a call that makes no code, such as `--version`. */
  plan(call: Call): Step[];
  driver?: Driver;
  /** Splits a step so that each new step has the sources of only one group. Undefined if that is not possible. */
  split?(step: Step, groups: readonly Source[][], call: Call): Step[] | undefined;
  /** Adds flags at a position where they override the existing ones. */
  addFlags(args: readonly string[], flags: readonly string[]): string[];
  /** Adds arguments for the linker itself, after the step's own inputs and before the C library. */
  addLinkerWords(args: readonly string[], words: readonly string[], step: Step): string[];
  /** Flags that keep the private copy's path and the time of day out of the output. */
  reproduce?(job: Job, mapping: PathMapping, epoch: number | undefined): string[];
  /** Lists all that a compile depends on, or throws `Uncacheable`. Without it, the family's compiles always run. */
  planCaching?: (job: Job, site: CacheSite) => Promise<CachePlan>;
  /** Whether it is a link with LTO that `planCaching` knows. */
  compilesAtLink?: (job: Job) => boolean;
  /** Set for a family that can compile pgokit's own C code. */
  compileC?(source: string, output: string, defines: readonly string[]): string[];
  optimizer?: Optimizer;
  profiling?: Profiling;
  samples?: SampleSupport;
  recipes?: RecipeSupport;
  folding?: Folding;
  standIn?: StandIn;
  reporter?: Reporter;
  /** Set for a family that CMake supports: how an exported override disables one optimization. */
  cmake?: {
    /** Flags in order of preference. CMake checks at configure time which one the compiler accepts. */
    waysWithout(name: string): string[];
    /** CMake code to use instead, if the flags depend on the file's optimization level. */
    linesWithout?(name: string, prefix: string): string[] | undefined;
  };
  /** If a build tool's cache depends on this query, an answer that makes the tool compile everything again. */
  answerToForceRebuild?(call: Call): Promise<Answer | undefined>;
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
  /** The compiler's own name for `cwd`, if it differs. Under Bazel it is `/proc/self/cwd`. */
  pwd?: string;
  /** The compiler caches and distributed compilers in front of the compiler. `uncached` empties this. */
  caches: readonly string[];
  /** No cache may answer for it. */
  mustRun?: boolean;
  /** How the build called the compiler. `launchers` are the words before its name. Absent for pgokit's own compiles. */
  invocation?: { launchers: readonly string[]; environment(): Promise<Environment> };
  /** A command prefix. */
  launcher?: readonly string[];
  /** Environment variables for this one run of the compiler. */
  variables?: Record<string, string>;
  /** Another path to the same compiler, to run instead of the build's. */
  program?: string;
  /** The arguments after the layers so far. */
  args: readonly string[];
  changes: readonly Change[];
  skip?: Skip;
  /** The ingredients that this job is built without, from an override's `spare`. */
  spared?: readonly (Sparable | Switch)[];
  /** A link that shows the file as it would be without the recipe's link ingredients. */
  isUnamended?: boolean;
  /** Captures the compiler's stderr, so that a layer can read and edit it. */
  captureStderr?: boolean;
}

export interface RecipeSupport {
  /** Adds the ingredients that this family has, other than switches. */
  follow?(job: Job, recipe: Recipe): Job | Promise<Job>;
  /** Links the C++ standard library statically. Undefined if the link does not use that library. */
  withStaticCxx?(job: Job): Job | undefined;
  /** Whether the program has a custom allocator that no symbol reveals. `run` runs a variant of the job. */
  hasOwnAllocator?(job: Job, run: (job: Job) => Promise<unknown>): Promise<boolean>;
  /** These three save time in the trials of a search, and return undefined where they have nothing to change. */
  withoutDebugInfo?(job: Job): Job | undefined;
  /** Optimizes an instrumented build less, after the point at which its counters are placed. */
  onlyForCounting?(job: Job): Job | undefined;
  withLtoCache?(link: Job, folder: string): Job | undefined;
  /** The values of `lto` that it distinguishes, likeliest to help first. */
  lto?: readonly NonNullable<Recipe['lto']>[];
  /** The flags for a switch. Empty if this compiler does not support it. */
  spell(name: Switch, toolchain: Toolchain, target: Target): readonly string[];
  /** Adds the flags from `spell` to a compile, or to a link with LTO. */
  addSwitch(job: Job, spelled: readonly string[], name: Switch): Job;
  /** The switches that helped most of the programs measured. A search starts with them. */
  usualSwitches: readonly Switch[];
}

/** Lets a program be linked from the objects of a shared library. Each job is a link. */
export interface Folding {
  /** The files, and the libraries as `-lname`, that it reads beyond those of every link. */
  inputsOf(link: Job): string[];
  /** An option of either link that would have another effect, or none, if the two were one link. */
  optionAgainst(program: Job, library: Job): string | undefined;
  /** `objects` has the path of each input that is an object or archive. */
  withObjectsOf(
    program: Job,
    library: Job,
    objects: ReadonlyMap<string, string>,
    place: 'before' | 'after',
  ): Job;
  withoutInputs(link: Job, inputs: readonly string[]): Job;
}

/** Lets a recipe's `compiler` replace the build's own. Both compilers' families must implement this. */
export interface StandIn {
  cxxDriver: string;
  /** The Debian packages that it needs. */
  packages: string;
  /** The name of the `ar`, `ranlib` or `nm` beside this driver that reads its LTO objects. */
  archiver(driver: string, tool: string): string;
  /** Keeps the stricter defaults of the compiler that it replaces. */
  keepDefaults(job: Job, replaced: Toolchain): Promise<Job>;
  /** Flags that make it use the same headers and libraries as the system's compiler. */
  fitTo?(toolchain: Toolchain, system: Toolchain): Promise<string[]>;
}

export interface ReportRequest {
  /** An empty folder for this run only, so that parallel jobs never share a file. */
  folder: string;
  /** The build has a profile, so its remarks include hotness. */
  profiled: boolean;
}

export interface CompileReport extends ReportRequest {
  job: Job;
  origin: Origin;
  figures: Figures;
  misses: Misses;
  /** Records something that this compile could not report, and how to get it. */
  lacks(what: string, fix: string): void;
}

export interface Reporter {
  /** For LLVM, which keeps statistics only if it was built to: how to get such a build. */
  statisticsAdvice?: string;
  /** Adds the flags for statistics and pass timings. */
  askForFigures(job: Job, request: ReportRequest): Job | Promise<Job>;
  /** With a profile this needs a separate run, because remarks made LLVM's LICM and GCC's SLP ten times slower. */
  askForRemarks(job: Job, request: ReportRequest): Job | Promise<Job>;
  /** Reads the reports in the compiler's stderr, and returns the rest. */
  takeFromStderr(stderr: string, figures: Figures): string;
  /** Reads the report files, and deletes those that are in the build's own folders. */
  readReports(report: CompileReport): Promise<void>;
}
