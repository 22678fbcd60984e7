// The interface behind which each kind of compiler lives.
import type { Environment } from '../system/host.js';
import type { Answer } from '../system/processes.js';
import type { ResponseDialect } from './arguments/response-files.js';
import type { Optimizer } from './optimizer.js';
import type { Target } from './target.js';

export type Language = 'c' | 'cpp' | 'rust' | 'd' | 'assembly' | 'fortran' | 'other';

export const PROFILED_LANGUAGES: readonly Language[] = ['c', 'cpp', 'rust', 'd'];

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
  /** Runs it outside the build, past all shims. */
  ask(args: readonly string[], cwd?: string): Promise<Answer>;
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
  inputs: Inputs;
  /** Set if the step runs a linker. `partial` makes another object. */
  link?: 'program' | 'shared' | 'partial';
  /** The link has no C library. */
  freestanding?: boolean;
  target: Target;
  /** The flags that choose the target and its libraries, for the probe to repeat. */
  targetArgs: string[];
  /** The flags that shape the code, for comparing builds. */
  flags: string[];
  optimized: boolean;
  lto?: boolean;
  /** Why its sources cannot be profiled. */
  skip?: string;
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

interface CommonProfiling {
  /** A program with one hot function, and the arguments that build it. */
  sample: { file: string; text: string; args(output: string): string[] };
  /** What the sample's link may need that a compile's flags do not say. The probe keeps the first that works. */
  waysToLink?(step: Pick<Step, 'target' | 'targetArgs'>): string[][];
  /** Turns every warning off, for code that only warns once it is profiled. */
  silence: string[];
  /** The archive with the profile runtime, whether or not it exists. */
  runtime(toolchain: Toolchain, targetArgs: readonly string[], scratch: string): Promise<string | undefined>;
  /** How to get that archive. */
  runtimeAdvice(toolchain: Toolchain, target: Target): string;
}

export interface LlvmProfiling extends CommonProfiling {
  kind: 'llvm';
  generate(rawFolder: string): string[];
  /** Ways to apply a profile. The probe keeps the first that works. */
  useSpellings: ((profile: string) => string[])[];
  /** Keeps a mismatch from stopping a build that treats warnings as errors. */
  tolerateMismatch: string[];
  /** The other kind of instrumentation. `emitIr` writes the IR as the front end leaves it. */
  frontEnd?: Record<'generate' | 'use' | 'emitIr', (path: string) => string[]>;
  /** Instruments for line coverage. */
  lineCounts?(rawFolder: string): string[];
  /** Passes one option to LLVM itself. */
  llvmOption(option: string): string[];
  /** LLVM runs on several threads, whose output interleaves. */
  threaded?: boolean;
  /** Where an llvm-profdata that came with this compiler would be. */
  toolFolders(toolchain: Toolchain): Promise<string[]>;
}

export interface GcovProfiling extends CommonProfiling {
  kind: 'gcov';
}

export interface PathMapping {
  from: string;
  to: string;
}

export interface Family {
  name: string;
  /** The file names to put shims in front of. */
  commands: RegExp;
  /** `ask` remembers its answers, so families may repeat each other's questions. */
  identify(ask: (args: readonly string[]) => Promise<Answer>, path: string): Promise<Identity | undefined>;
  /** Leading arguments that pick the compiler, such as rustup's `+nightly`. */
  selector?: RegExp;
  responseFiles: ResponseDialect;
  /** No steps for a question, such as `--version`, or for anything else that makes no code. */
  plan(call: Call): Step[];
  /** Makes a step of several sources into steps that each hold sources of one group only, if it can. */
  split?(step: Step, groups: readonly Source[][], call: Call): Step[] | undefined;
  /** Adds flags where they win over those already there. */
  addFlags(args: readonly string[], flags: readonly string[]): string[];
  /** Adds words for the linker itself, after the step's own inputs and ahead of the C library. */
  addLinkerWords(args: readonly string[], words: readonly string[], step: Step): string[];
  /** Flags that keep the private copy's path and the time of day out of the output. */
  reproduce?(toolchain: Toolchain, mapping: PathMapping, epoch: number): string[];
  /** Set for a family that can compile pgokit's own C code. */
  compileC?(source: string, output: string, defines: readonly string[]): string[];
  optimizer?: Optimizer;
  profiling?: LlvmProfiling | GcovProfiling;
}
