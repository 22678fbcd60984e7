// A step on its way to the compiler, and the layers that it passes.
import {
  isCompile,
  type Compiling,
  type Skip,
  type Step,
  type Toolchain,
  type Change,
  type Job,
} from './family.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { LinkIngredient } from '../ingredients/table.js';

export const BY_PGOKIT = 'pgokit';
export const BY_RECIPE = 'the recipe';
export const BY_CURE = 'a cure';
/** For a cure that one compile finds by itself. Its `why` is the remedy's name. */
export const BY_RETRY = 'a cure for a failed compile';

export type CompileJob = Job & { step: Compiling<Step> };

/** What the layers learned about a step. */
export interface Facts {
  /** The raw format of its compiler's counts, if its code can be profiled. */
  rawFormat?: string;
  /** Digests of the names that its functions are counted under, where counts do not say which compile they are of. */
  instrumentedNames?: number[];
  /** What its profile format needs to read its counts. Only that format knows the shape. */
  notes?: unknown;
  /** By the name of each program or library that it linked, what that writes beside its counts on another machine. */
  stamps?: Record<string, string>;
  /** Positions among the functions that the profile has in this compile's format. */
  usage?: { used: number[]; mismatched: number[]; valueSitesDiffer?: boolean };
  /** A later round's counts that a link got: the trained link's output, and the share that no longer fits. */
  refined?: { of: string; lost: number };
  /** What the compiler said before a remedy got the file through. */
  curedError?: string;
  /** For each ingredient that concerns this link, why it does without, or null if it has it. */
  obstacles?: Partial<Record<LinkIngredient, string | null>>;
}

export interface Execution {
  status: number;
  /** One character for each byte. Empty unless it was captured. */
  stderr: string;
  seconds: number;
  cpuSeconds: number;
}

export interface Outcome extends Execution {
  /** As it ran. */
  job: Job;
  /** The compiler, behind the build's own launchers. */
  program?: readonly string[];
  facts: Facts;
}

export type RunJob = (job: Job) => Promise<Outcome>;

/** May change a job, run it any number of times, and add what it learned to the outcome that it returns. */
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

/** Whether it makes a program or library, and takes words for the linker. A driver's link is a job of its own, if any. */
export const linksImage = ({ step, toolchain }: Job): boolean =>
  !toolchain.family.driver && (step.link === 'program' || step.link === 'shared');

/** The first reason stands. */
export const skipping = (job: Job, skip: Skip): Job => ({ ...job, skip: job.skip ?? skip });

/** ccache takes this out of a command, but not out of a response file. */
export const CCACHE_SKIP = '--ccache-skip';

export function withFlags(job: Job, flags: readonly string[], why: string, by = BY_PGOKIT): Job {
  if (flags.length === 0) return job;
  // ccache gives up on dumps, and on profile flags that it does not know. It still hashes one that it is told to skip, and
  // the paths in ours are named after what they hold. A bare -fprofile-use it must see, to hash the counter file.
  const spelled = job.caches.includes('ccache')
    ? flags.flatMap((flag) => (/^-f(profile-(?!use$)|dump-)/.test(flag) ? [CCACHE_SKIP, flag] : flag))
    : flags;
  const args = job.toolchain.family.addFlags(job.args, spelled);
  return changed(job, args, { action: 'added', flags: [...flags], by, why });
}

/** Ahead of the command's own flags, which therefore win. */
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

/** Runs the compiler through these words, such as `env NAME=value`. */
export const launchedBy = (job: Job, words: readonly string[]): Job => ({
  ...job,
  launcher: [...words, ...(job.launcher ?? [])],
});

/** For a compile that has to really run, here: a cache or a distributor would return the object alone. */
export const uncached = (job: Job): Job => ({
  ...job,
  caches: [],
  args: job.args.filter((word) => word !== CCACHE_SKIP),
});

export const withFacts = (outcome: Outcome, facts: Facts): Outcome => ({
  ...outcome,
  facts: { ...outcome.facts, ...facts },
});

/** Runs the steps of one command. As the drivers do, it compiles every source even if one fails, and then stops. */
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

/** `given` is the command's own level. Code at any but 2 and 3, or at one that an override set, is there for a reason. */
export function withLevel(job: Job, { level }: Recipe, given: string | undefined, prefix: string): Job {
  const isOverridden = job.changes.some(({ flags }) => flags.some((flag) => /^-O|opt-level/.test(flag)));
  // A link that names no level optimizes at that of its objects.
  const isOther = level && (given === undefined ? !compilesCode(job) : given === String(5 - level));
  return isOther && !isOverridden ? withRecipeFlags(job, [`${prefix}${level}`], 'the level') : job;
}
