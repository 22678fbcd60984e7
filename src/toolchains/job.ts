// Layers, and the helpers with which they change a job. A layer is middleware around one compiler run. Jobs are
// immutable, and the helpers record each added or removed flag with its reason, so that the ledger can explain it.
import {
  isCompile,
  type Compiling,
  type Skip,
  type Step,
  type Toolchain,
  type Change,
  type Job,
} from './family.js';
import type { LinkIngredient } from '../ingredients/table.js';

export const BY_PGOKIT = 'pgokit';
export const BY_RECIPE = 'the recipe';
export const BY_CURE = 'a cure';
/** For a cure that was found by retrying one compile. Its `why` is the remedy's name. */
export const BY_RETRY = 'a cure for a failed compile';

export type CompileJob = Job & { step: Compiling<Step> };

/** What the layers found out about a step. It is stored in the ledger. */
export interface Facts {
  /** The raw format of its compiler's counts, if its code can be profiled. */
  rawFormat?: string;
  /** Hashes of its functions' profile names, for formats whose counts do not name their compile. */
  instrumentedNames?: number[];
  /** What its profile format needs to read its counts. Only that format knows the shape. */
  notes?: unknown;
  /** The stamp of each program or library that it linked, by name. */
  stamps?: Record<string, string>;
  /** Indexes into the profile's functions of this compile's format. */
  usage?: { used: number[]; mismatched: number[]; valueSitesDiffer?: boolean; isSampled?: boolean };
  /** Set if a link used a refinement's counts: the trained link's output, and the share of counts that no longer match. */
  refined?: { of: string; lost: number };
  /** The compiler's error before a remedy made the file compile. */
  curedError?: string;
  /** For each ingredient that applies to this link, why it was left out, or null if it was applied. */
  obstacles?: Partial<Record<LinkIngredient, string | null>>;
  /** What the cache of compiles did with it. */
  reuse?: {
    /** Identifies the entry that has its outputs. */
    entry?: string;
    /** Why it was compiled. */
    miss?: string;
    /** For a hit, what the compile took when it ran. `wallShare` is its wall time divided among the parallel compiles. */
    saved?: { cpuSeconds: number; wallShare: number };
  };
}

export interface Execution {
  status: number;
  /** Decoded as latin1, to preserve the bytes. Empty unless it was captured. */
  stderr: string;
  seconds: number;
  cpuSeconds: number;
}

export interface Outcome extends Execution {
  /** The job as it finally ran. */
  job: Job;
  /** The command that ran the compiler, including the build's own launchers. */
  program?: readonly string[];
  facts: Facts;
}

export type RunJob = (job: Job) => Promise<Outcome>;

/** May change a job, run it any number of times, and add facts to the outcome that it returns. */
export type Layer = (job: Job, next: RunJob) => Promise<Outcome>;

export const stackLayers = (layers: readonly Layer[], last: RunJob): RunJob =>
  layers.reduceRight<RunJob>((next, layer) => (job) => layer(job, next), last);

export const newJob = (
  toolchain: Toolchain,
  step: Step,
  cwd: string,
  caches: readonly string[] = [],
): Job => ({
  toolchain,
  step,
  cwd,
  caches,
  args: step.args,
  changes: [],
  skip: step.skip,
});

export const isCompileJob = (job: Job): job is CompileJob => isCompile(job.step);

/** Whether it compiles a language that its family can profile. */
export const compilesCode = ({ toolchain, step }: Job): boolean =>
  step.sources.some(({ language }) => toolchain.family.languages.includes(language));

/** Whether it links an executable or shared library and accepts linker arguments, which a build driver does not. */
export const linksImage = ({ step, toolchain }: Job): boolean =>
  !toolchain.family.driver && (step.link === 'program' || step.link === 'shared');

/** By `-fsanitize=` or by rustc's `-Zsanitizer=`. */
export const isSanitized = ({ args }: Job): boolean => args.some((word) => /sanitizer?=/.test(word));

/** Whether the link has `--wrap` for this function. */
export const wraps = ({ args }: Job, name: string): boolean =>
  new RegExp(`-wrap[=, ](-Wl,|-Xlinker )?${name}\\b`).test(args.join(' '));

/** Adds to the ingredients that the job is built without. */
export const withSpared = (job: Job, names: NonNullable<Job['spared']>): Job => ({
  ...job,
  spared: [...(job.spared ?? []), ...names],
});

/** An earlier reason is kept. */
export const skipping = (job: Job, skip: Skip): Job => ({ ...job, skip: job.skip ?? skip });

/** ccache removes this from a command line, but not from a response file. */
export const CCACHE_SKIP = '--ccache-skip';

export function withFlags(job: Job, flags: readonly string[], why: string, by = BY_PGOKIT): Job {
  if (flags.length === 0) return job;
  // ccache does not cache a compile with dump flags or unknown profile flags, unless they are marked as skipped. It
  // still hashes them, and pgokit's profile paths contain a content hash. A bare -fprofile-use is not marked, because
  // ccache must see it to hash the .gcda file.
  const spelled = job.caches.includes('ccache')
    ? flags.flatMap((flag) => (/^-f(profile-(?!use$)|dump-)/.test(flag) ? [CCACHE_SKIP, flag] : flag))
    : flags;
  const args = job.toolchain.family.addFlags(job.args, spelled);
  return changed(job, args, { action: 'added', flags: [...flags], by, why });
}

/** Adds flags before the command's own, which therefore override them. */
export function withLeadingFlags(job: Job, flags: readonly string[], why: string, by?: string): Job {
  const added = withFlags({ ...job, args: [] }, flags, why, by);
  return { ...added, args: [...added.args, ...job.args] };
}

export function withLinkerWords(job: Job, words: readonly string[], why: string, by = BY_PGOKIT): Job {
  if (words.length === 0) return job;
  const args = job.toolchain.family.addLinkerWords(job.args, words, job.step);
  return changed(job, args, { action: 'added', flags: [...words], by, why });
}

export const changed = (job: Job, args: readonly string[], change: Change): Job => ({
  ...job,
  args,
  changes: [...job.changes, change],
});

/** Runs the compiler with a command prefix. */
export const launchedBy = (job: Job, words: readonly string[]): Job => ({
  ...job,
  launcher: [...words, ...(job.launcher ?? [])],
});

export const withVariables = (job: Job, variables: Job['variables']): Job => ({
  ...job,
  variables: { ...job.variables, ...variables },
});

/** For a compile that must run locally, because a cache or distributed compiler would return only the object. */
export const uncached = (job: Job): Job => ({
  ...job,
  caches: [],
  mustRun: true,
  args: job.args.filter((word) => word !== CCACHE_SKIP),
});

export const withFacts = (outcome: Outcome, facts: Facts): Outcome => ({
  ...outcome,
  facts: { ...outcome.facts, ...facts },
});

/** Runs the steps of one command. Like the drivers, it compiles every source even if one fails, but then does not link. */
export async function runSteps(
  jobs: readonly Job[],
  run: RunJob,
): Promise<{ status: number; stderr: string }> {
  let [status, stderr] = [0, ''];
  for (const job of jobs) {
    if (status !== 0 && job.step.link) break;
    const outcome = await run(job);
    status ||= outcome.status;
    stderr += outcome.stderr;
  }
  return { status, stderr };
}

export const withRecipeFlags = (job: Job, flags: readonly string[], why: string): Job =>
  withFlags(job, flags, why, BY_RECIPE);
