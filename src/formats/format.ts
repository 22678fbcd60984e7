// The interface that each profile format implements. A `CompilerFormat` (LLVM, gcov, pprof) is written and read by
// compilers, and is made by the first training cycle. A `Refinement` (context-sensitive PGO, BOLT) is made by a later
// cycle. Both are collected by a training, whereas a sampled profile from production is only an `AppliedFormat`. Only a
// format knows the shape of its counts; other code merges, totals and applies them through this interface.
import * as z from 'zod';
import type { InstrumentConfig } from '../config/instrument.js';
import type { Diagnostic, Failure, Report } from '../base/diagnostic.js';
import type { IngredientKey } from '../ingredients/table.js';
import type { FlagsKind } from '../intercept/interception.js';
import type { Entry, Ledger } from '../intercept/ledger.js';
import type { Environment } from '../system/host.js';
import type { Family, Skip, Toolchain, Job } from '../toolchains/family.js';
import type { CompileJob, Layer, Outcome, RunJob } from '../toolchains/job.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { Store } from '../store/store.js';
import type { Target } from '../toolchains/target.js';
import type { Tree } from '../workspace/tree.js';
import type { Scaled, ValueSite } from './counts.js';
import type { LineCounts } from './line-counts.js';
import type { ProbeResult, CompilerProbe } from './profilable.js';
import type { RawFolder } from './raw-folder.js';
import type { Unit } from './unit.js';

export const settingsSchema = z.object({
  valueProfiling: z.boolean(),
  atomic: z.boolean(),
  /** Absent for IR instrumentation. */
  kind: z.literal('front-end').optional(),
  include: z.array(z.string().min(1)).optional(),
  exclude: z.array(z.string().min(1)).optional(),
});

/** How a build is instrumented. The build that applies the profile needs the same settings. */
export type Settings = z.infer<typeof settingsSchema>;

/** The compilers that one build instruments, and how. Two versions of one profile runtime cannot share a program. */
export interface ProfileGroup {
  /** Appended to the names of the build and its training, as in `instrumented-2`. */
  suffix: string;
  settings: Settings;
  /** For each format, the one raw format to instrument. Unset means the first that is seen; null means none. */
  rawFormats: Partial<Record<string, string | null>>;
  /** Counts lines for `pgokit coverage`, instead of making a profile for the optimizer. */
  countsLines?: boolean;
  /** Set in the training cycles after the first. */
  refinement?: { name: string; way: string };
}

/** The part of a profile that formats use. `counts` is keyed by format name; read it with `countsIn`. */
export interface Trained {
  settings: Settings;
  units: Unit[];
  counts: Partial<Record<string, unknown>>;
}

export interface TrainedFunction {
  name: string;
  /** `name` without the path that some formats prefix to a static function's name. */
  symbol: string;
  pathInName?: string;
  /** The hash of its control-flow graph. */
  checksum: string;
  counts: readonly number[];
  sites?: readonly ValueSite[];
  /** The `unitKey` of its compile, and the file that defines it, if the format records them. */
  unit?: string;
  file?: string;
  /** The source that contains it, if its compile has several. */
  source?: string;
}

export interface Instrumenting {
  recipe?: Recipe;
  group: ProfileGroup;
  tree: Tree;
  raw: RawFolder;
  place: Tooling;
  probeCompiler: CompilerProbe;
  /** Whether this group instruments the compiler's raw format. If so, links for that target get its runtime. */
  admit(probed: ProbeResult, target: Target): boolean;
}

export interface Applying {
  recipe?: Recipe;
  profile: Trained;
  tree: Tree;
  place: Tooling;
  probeCompiler: CompilerProbe;
  /** Where the profile is written in each compiler's native format. */
  folder: string;
}

export interface CountSource extends Pick<Instrumenting, 'tree' | 'raw' | 'place'> {
  /** The instrumented build's steps. */
  entries: readonly Entry[];
  /** The probe results of the build's compilers, by format. */
  probeResults: Partial<Record<string, ProbeResult>>;
  onDamaged: (file: string, problem: string) => void;
}

/** Reads raw counts that were written on another machine. */
export interface CopiedFiles<Counts> {
  suffix: string;
  /** Whether `collect` already reads this file. `name` is relative to the raw folder, with forward slashes. */
  isLocal(name: string): boolean;
  /** `onForeign` is called for a file that is intact but comes from another build. */
  read(files: readonly string[], source: CountSource, onForeign: CountSource['onDamaged']): Promise<Counts>;
  /** For each counted function, sequences of 32-bit words to look for in the instrumented program. */
  signatures?(counts: Counts): { name: string; spellings: number[][] }[];
}

/** The environment and abort signal for a format's own tools. */
export interface Tooling {
  env: Environment;
  signal: AbortSignal;
}

/** What a format may need to read the file that `--profile` names. */
export interface Opening extends Tooling {
  report: Report;
  recipe: Recipe;
  /** A recording may have sampled one of these. */
  deliveredFiles(): string[];
  /** Holds the sampled binaries of deliveries that have been replaced since. */
  recordedBinaries(): Store;
}

export interface ProfileFormat<Counts = unknown> {
  /** Its key in a saved profile. */
  name: string;
  schema: z.ZodType<Counts>;
  empty: Counts;
  /** Scales each part and adds them. A factor of -1 subtracts an earlier snapshot of the same counts. */
  merge(parts: readonly Scaled<Counts>[]): Counts;
  total(counts: Counts): number;
}

export const countsIn = <Counts>(
  { counts }: Pick<Trained, 'counts'>,
  format: ProfileFormat<Counts>,
): Counts => (counts[format.name] as Counts | undefined) ?? format.empty;

/** A format that a training makes. */
export interface CollectedFormat<Counts = unknown> extends ProfileFormat<Counts> {
  /** Reads what instrumented programs wrote. */
  collect(source: CountSource): Promise<Counts>;
  copied?: CopiedFiles<Counts>;
}

/** A format that compilers read. */
export interface AppliedFormat<Counts = unknown> extends ProfileFormat<Counts> {
  functions(counts: Counts): TrainedFunction[];
  /** Why this version of a compiler cannot read it, if it cannot. */
  refuses?(family: Family, version: string): string | undefined;
  apply(setting: Applying): Applier;
  /** The profile in the compiler's native format, for a build without pgokit. `setting.folder` is only for temporary files. */
  export(setting: Applying, toolchain: Toolchain, probed: ProbeResult): Promise<Export>;
  /** Reads a profile in the compiler's native format. */
  open?(file: string, tree: Tree, opening: Opening): Promise<Pick<Trained, 'settings' | 'counts'>>;
  /** Whether a file looks like this format, in which case the error from `open` is the one to show. */
  recognizes?(file: string): boolean;
}

/** A format that compilers write and read. The first training cycle makes it. */
export interface CompilerFormat<Counts = unknown> extends CollectedFormat<Counts>, AppliedFormat<Counts> {
  /** Set for a sampling profiler. `taken` is undefined if no such program ran. */
  sampling?: { taken(counts: Counts): number | undefined; enough: number; perSecond: number };
  /** Set if its programs save counts at other times than C programs. `marker` is the suffix of their `pending-` files. */
  unsaved?: { marker: string; advice: string };
  /** A reason to skip the probe, if this compiler cannot work. */
  rulesOut?(toolchain: Toolchain): string | undefined;
  /** Uses the probe program to find out how this compiler's counts are read and applied. */
  probe(program: ProbeProgram): Promise<ProbeResult | 'no-counts' | 'ignored'>;
  /** The probe for a target that cannot run here. `native` is the same compiler's result for this machine, if any. */
  probeUnrun?(program: UnrunProbeProgram, native: ProbeResult | undefined): Promise<ProbeResult>;
  /** Why a family cannot instrument with these settings, if it cannot. */
  lacks?(family: Family, group: Pick<ProfileGroup, 'settings' | 'countsLines'>): Skip | undefined;
  instrument(setting: Instrumenting): {
    compile(job: CompileJob, next: RunJob): Promise<Outcome>;
    /** For builds that ask for flags instead of going through the shims. */
    flags(toolchain: Toolchain, kind: FlagsKind): string[];
  };
  /** Its runtime is compiled from source with the program, so links need no archive. */
  compilesItsRuntime?: boolean;
  /** The files that instrumented programs will update, if they are known in advance. */
  counterFiles?(entries: readonly Entry[]): string[];
  /** For `pgokit coverage`. `folder` is for temporary files. */
  lines?(folder: string): LineCounter;
  /** Its counters are in the ordinary data sections, so only symbols identify them. */
  countersNeedSymbols?: boolean;
}

export interface Export {
  /** File contents by relative path. */
  files: Map<string, Buffer>;
  flags: (folder: string) => string[];
  /** Recognizes an exported file as pgokit's, if the format has room for a marker. */
  isSigned?: (file: string) => boolean;
  /** The project's folders in which the compiler finds the files by itself, one for each program. */
  usualFolders?: () => Promise<string[]>;
}

export interface Applier {
  /** Compiles with the profile, and sets the outcome's `usage` from what the compiler reports that it applied. */
  compile(job: CompileJob, probed: ProbeResult, next: RunJob): Promise<Outcome>;
  /** The flags for a link with LTO. */
  ltoFlags?(job: Job): Promise<string[]>;
  /** For builds that ask for flags instead of going through the shims. */
  flags(toolchain: Toolchain, probed: ProbeResult): Promise<string[]>;
}

/** A small program that the probe has built with instrumentation, and run. */
export interface ProbeProgram {
  toolchain: Toolchain;
  runtime: string;
  raw: RawFolder;
  signal: AbortSignal;
  collect(probed: ProbeResult): Promise<Trained>;
  /** Rebuilds it with the profile, and returns the compiles that used counts. */
  apply(profile: Trained, probed: ProbeResult): Promise<Outcome[]>;
}

/** The probe program for a target that cannot run on this machine. */
export interface UnrunProbeProgram extends Pick<ProbeProgram, 'toolchain' | 'runtime'> {
  /** Compiles it with these extra flags, and returns the files that the compiler wrote. */
  filesWith(flags: readonly string[]): Promise<string[]>;
}

export interface LineCounter {
  /** Runs inside the instrumenting layer. */
  layer?(tree: Tree): Layer;
  add(source: LineSource, lines: LineCounts): Promise<void>;
}

export interface LineSource extends Pick<CountSource, 'tree' | 'place' | 'probeResults'> {
  ledger: Ledger;
  trained: Trained;
  /** The programs, libraries and archives that the build made. */
  binaries: () => string[];
}

/** A format that a later training cycle makes, on a build that already has the counts of the earlier cycles. */
export interface Refinement<Counts = unknown> extends CollectedFormat<Counts> {
  /** The recipe key that enables it. */
  ingredient: IngredientKey;
  title: string;
  /** Whether `tune` can try it on this project, or a note on what the user could install. */
  suits(project: TunedProject): boolean | Diagnostic;
  /** Commands that replace the build's usual tools, by tool name. */
  tools?(env: Environment): Record<string, string[]>;
  /** The ways to collect counts. They are tried in order until one works. */
  ways(hasServer: boolean): string[];
  instrument(setting: Instrumenting, way: string): Layer;
  /** Wraps a workload's command. */
  wrap?(argv: readonly string[], way: string): readonly string[];
  /** Why it cannot work on any of the baseline's executables and shared libraries. */
  refusal?(files: readonly string[]): Failure | undefined;
  noCounts(): Failure;
  apply?(setting: Applying): Layer;
  /** The diagnostic id with which its tool fails a build. Such a failure starts a search for a cure. */
  failureId?: string;
  /** The functions that it is about to rewrite in `file`, which `job` has just linked inside this format's layer. */
  rewrittenFunctions?(job: Job, file: string): string[];
  /** The share of each linked file's counts that a build could not use. */
  losses?(counts: Counts, links: readonly Entry[]): { output: string; lost: number }[];
  /** Notes for the user about the files that it has rewritten. */
  advice?(files: readonly { label: string; file: string }[], env: Environment): Diagnostic[];
}

export interface TunedProject {
  toolchains: readonly Toolchain[];
  kind: InstrumentConfig['kind'];
  target: Target;
  hasLinks: boolean;
  env: Environment;
}
