// The interface behind which each profile format lives.
import { z } from 'zod';
import type { Diagnostic, Failure } from '../base/diagnostic.js';
import type { InstrumentConfig } from '../config/instrument.js';
import type { IngredientKey } from '../ingredients/table.js';
import type { FlagsKind } from '../intercept/interception.js';
import type { Entry, Ledger } from '../intercept/ledger.js';
import type { Environment } from '../system/host.js';
import type { Family, Skip, Toolchain, Job } from '../toolchains/family.js';
import type { CompileJob, Layer, Outcome, RunJob } from '../toolchains/job.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { Target } from '../toolchains/target.js';
import type { Tree } from '../workspace/tree.js';
import type { Scaled } from './counts.js';
import type { LineCounts } from './line-counts.js';
import type { Proof, Prover } from './proof.js';
import type { RawFolder } from './raw-folder.js';
import type { Unit } from './unit.js';

export const settingsSchema = z.object({
  valueProfiling: z.boolean(),
  atomic: z.boolean(),
  /** Absent for the IR kind. */
  kind: z.literal('front-end').optional(),
  include: z.array(z.string().min(1)).optional(),
  exclude: z.array(z.string().min(1)).optional(),
});

/** How a build is instrumented. The build that applies its profile has to know. */
export type Settings = z.infer<typeof settingsSchema>;

/** The plan of one instrumented build. */
export interface ProfileGroup {
  /** Ends the names of its build and its training, as in `instrumented-2`. */
  suffix: string;
  settings: Settings;
  /** The one raw format of each format that it instruments: the first that is seen unless set, and none if null. */
  rawFormats: Partial<Record<string, string | null>>;
  /** Counts lines for `pgokit coverage`, and makes no profile for the optimizer. */
  countsLines?: boolean;
  /** Set in the rounds after the first. */
  refinement?: { name: string; way: string };
}

/** What formats see of a profile. `counts` is by the name of the format, which alone knows the shape. */
export interface Trained {
  settings: Settings;
  units: Unit[];
  counts: Partial<Record<string, unknown>>;
}

export interface TrainedFunction {
  name: string;
  /** `name` without the path that some formats put in front of a static function's. */
  symbol: string;
  pathInName?: string;
  /** Of its control flow. */
  checksum: string;
  counts: readonly number[];
  /** The `unitKey` of its compile and the file that defines it, where the format says. */
  unit?: string;
  file?: string;
  /** Which of its compile's sources holds it, where those are many. */
  source?: string;
}

export interface Instrumenting {
  recipe?: Recipe;
  group: ProfileGroup;
  tree: Tree;
  raw: RawFolder;
  place: Tooling;
  prove: Prover;
  /** Whether this group takes a compiler's raw format. If so, links for that target get its runtime. */
  admit(proof: Proof, target: Target): boolean;
}

export interface Applying {
  recipe?: Recipe;
  profile: Trained;
  tree: Tree;
  place: Tooling;
  prove: Prover;
  /** Where the compilers' own forms of the profile go. */
  folder: string;
}

export interface CountSource extends Pick<Instrumenting, 'tree' | 'raw' | 'place'> {
  /** The instrumented build's steps. */
  entries: readonly Entry[];
  /** By format, what the build's compilers were proven to need. */
  proofs: Partial<Record<string, Proof>>;
  onDamaged: (file: string, problem: string) => void;
}

/** How a format reads files that were written on another machine. */
export interface CopiedFiles<Counts> {
  suffix: string;
  /** Whether `collect` reads a file that lies here in the raw folder, with slashes. */
  isLocal(name: string): boolean;
  /** `onForeign` is for a file that is whole, but not of this build. */
  read(files: readonly string[], source: CountSource, onForeign: CountSource['onDamaged']): Promise<Counts>;
  /** For each counted function, numbers that lie side by side in the instrumented program, as 32-bit words. */
  signatures?(counts: Counts): { name: string; spellings: number[][] }[];
}

/** What a format runs its own tools with. */
export interface Tooling {
  env: Environment;
  signal: AbortSignal;
}

export interface ProfileFormat<Counts = unknown> {
  /** Its key in a saved profile. */
  name: string;
  schema: z.ZodType<Counts>;
  empty: Counts;
  /** Reads what instrumented programs wrote. */
  collect(source: CountSource): Promise<Counts>;
  copied?: CopiedFiles<Counts>;
  /** Scales each part, and adds them. A factor of -1 takes an earlier state of the same counts away. */
  merge(parts: readonly Scaled<Counts>[]): Counts;
  total(counts: Counts): number;
}

export const countsIn = <Counts>(
  { counts }: Pick<Trained, 'counts'>,
  format: ProfileFormat<Counts>,
): Counts => (counts[format.name] as Counts | undefined) ?? format.empty;

/** A format that compilers write and read, and that the first round of training makes. */
export interface CompilerFormat<Counts = unknown> extends ProfileFormat<Counts> {
  functions(counts: Counts): TrainedFunction[];
  /** Set if its counts come from samples. `taken` is undefined where no such program ran. */
  sampling?: { taken(counts: Counts): number | undefined; enough: number; perSecond: number };
  /** Set if its programs save at other times than C programs do. `marker` ends the name of an unsaved process's file. */
  unsaved?: { marker: string; advice: string };
  /** Why a compiler is not worth probing. */
  rulesOut?(toolchain: Toolchain): string | undefined;
  /** Finds how the sample's counts are read and applied. */
  probe(sample: ProbeProgram): Promise<Proof | 'no-counts' | 'ignored'>;
  /** For a target whose programs cannot run here. `native` is the same compiler's proof for this machine, if it has one. */
  probeUnrun?(sample: UnrunProbeProgram, native: Proof | undefined): Promise<Proof>;
  /** Why a family cannot instrument in this way. */
  lacks?(family: Family, group: Pick<ProfileGroup, 'settings' | 'countsLines'>): Skip | undefined;
  instrument(setting: Instrumenting): {
    compile(job: CompileJob, next: RunJob): Promise<Outcome>;
    /** For builds that take flags only. */
    flags(toolchain: Toolchain, kind: FlagsKind): string[];
  };
  /** Its runtime is source that its own compiles take in, and so nothing that a link needs. */
  compilesItsRuntime?: boolean;
  /** The files that instrumented programs will add to, where those are known. */
  counterFiles?(entries: readonly Entry[]): string[];
  apply(setting: Applying): Applier;
  /** The profile in the compiler's own form, for a build without pgokit. The setting's folder is only for scratch files. */
  export(setting: Applying, toolchain: Toolchain, proof: Proof): Promise<Export>;
  /** Reads a profile in the compiler's own form. */
  open?(file: string, tree: Tree, place: Tooling): Promise<Pick<Trained, 'settings' | 'counts'>>;
  /** Whether a file looks like such a profile, so that `open` has the best word on what is wrong with it. */
  recognizes?(file: string): boolean;
  /** For `pgokit coverage`, which lends it a scratch folder. */
  lines?(folder: string): LineCounter;
  /** Its counters lie among a program's data, where only symbols tell them apart. */
  countersNeedSymbols?: boolean;
}

export interface Export {
  /** By their paths below one folder. */
  files: Map<string, Buffer>;
  flags: (folder: string) => string[];
  /** Set if such a file can say that pgokit wrote it. */
  isSigned?: (file: string) => boolean;
}

export interface Applier {
  /** Gives the outcome its `usage`, from what the compiler showed that it applied. */
  compile(job: CompileJob, proof: Proof, next: RunJob): Promise<Outcome>;
  /** For a link that optimizes. */
  ltoFlags(job: Job): Promise<string[]>;
  /** For builds that take flags only. */
  flags(toolchain: Toolchain, proof: Proof): Promise<string[]>;
}

/** A small program that the probe has built instrumented, and run. */
export interface ProbeProgram {
  toolchain: Toolchain;
  runtime: string;
  raw: RawFolder;
  signal: AbortSignal;
  collect(proof: Proof): Promise<Trained>;
  /** The compiles that used counts, when it is built with them. */
  apply(profile: Trained, proof: Proof): Promise<Outcome[]>;
}

/** The same program, where it can only be built. */
export interface UnrunProbeProgram extends Pick<ProbeProgram, 'toolchain' | 'runtime'> {
  /** Compiles it with these flags as well, and gives the files that the compiler made. */
  filesWith(flags: readonly string[]): Promise<string[]>;
}

export interface LineCounter {
  /** Goes inside the layer that instruments. */
  layer?(tree: Tree): Layer;
  add(source: LineSource, lines: LineCounts): Promise<void>;
}

export interface LineSource extends Pick<CountSource, 'tree' | 'place' | 'proofs'> {
  ledger: Ledger;
  trained: Trained;
  /** The programs, libraries and archives that the build made. */
  binaries: () => string[];
}

/** A format that a later round of training makes, on a build that has the counts of the rounds before. */
export interface Refinement<Counts = unknown> extends ProfileFormat<Counts> {
  /** The key that asks for it in a recipe. */
  ingredient: IngredientKey;
  title: string;
  /** Whether `tune` can try it on this project, or else what the user could install. */
  suits(project: TunedProject): boolean | Diagnostic;
  /** The ingredients, beside those of the first round, that its counts depend on. Absent if that is all of them. */
  dependsOn?(recipe: Recipe): Recipe;
  /** Commands that take the place of the build's usual tools, by name. */
  tools?(env: Environment): Record<string, string[]>;
  /** The ways to count, which are tried in turn until one gives counts. */
  ways(hasServer: boolean): string[];
  instrument(setting: Instrumenting, way: string): Layer;
  /** What to run in the place of a workload's command. */
  wrap?(argv: readonly string[], way: string): readonly string[];
  noCounts(): Failure;
  apply?(setting: Applying): Layer;
  /** The diagnostic id with which its tool fails a build. Such a failure starts a search for a cure. */
  failureId?: string;
  /** The functions that it is about to rewrite in `file`, which `job` has just linked inside this format's layer. */
  rewrittenFunctions?(job: Job, file: string): string[];
  /** The share of each linked file's counts that a build could not use. */
  losses?(counts: Counts, links: readonly Entry[]): { output: string; lost: number }[];
  /** What the user should know of the files that it has changed. */
  advice?(files: readonly { label: string; file: string }[], env: Environment): Diagnostic[];
}

export interface TunedProject {
  toolchains: readonly Toolchain[];
  target: Target;
  hasLinks: boolean;
  kind: InstrumentConfig['kind'];
  env: Environment;
}
