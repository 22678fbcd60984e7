// Applies overrides to the arguments of one job.
import { closest } from 'fastest-levenshtein';
import { note, warning, type Report } from '../base/diagnostic.js';
import type { Override } from '../config/override.js';
import type { Argument } from '../toolchains/arguments/arguments.js';
import { toolchainLabel, type Job } from '../toolchains/family.js';
import { withSpared, changed, skipping, withFlags } from '../toolchains/job.js';
import type { Optimizer } from '../toolchains/optimizer.js';
import { flagMatcher, takeOut } from './removal.js';

export type Edit = Pick<Override, 'add' | 'remove' | 'without' | 'pgo'> &
  Partial<Pick<Override, 'spare'>> & { label: string };

/** Uses the job's current arguments, because an override may have changed the optimization level. */
export function isOptimized({ toolchain, args, cwd, step }: Job): boolean {
  return toolchain.family.plan({ args, cwd, env: {}, toolchain })[0]?.optimized ?? step.optimized;
}

/** Applies each edit's `remove` and `add` in order, and then every `without`, at the optimization level that results. */
export async function applyEdits(given: Job, edits: readonly Edit[], report: Report): Promise<Job> {
  const { optimizer } = given.toolchain.family;
  if (!optimizer)
    throw new Error(`${toolchainLabel(given.toolchain)} compiles sources, but has no optimizer`);
  let job = given;
  for (const { label, remove, add, pgo, spare = [] } of edits) {
    job = withoutArguments(job, optimizer, flagMatcher(remove, optimizer.parse), label, 'its `remove`');
    job = withFlags(job, add, 'its `add`', label);
    if (spare.length > 0) {
      job = changed(job, job.args, { action: 'removed', flags: spare, by: label, why: 'its `spare`' });
      job = withSpared(job, spare);
    }
    if (!pgo) job = skipping(job, { code: 'override', reason: `${label} has pgo = false` });
  }
  if (job.step.sources[0]?.language === 'assembly' || !isOptimized(job)) return job;
  const added = new Set<string>();
  for (const { label, without } of edits)
    for (const name of without) job = await subtract(job, optimizer, name, label, added, report);
  return job;
}

function withoutArguments(
  job: Job,
  { parse }: Optimizer,
  isUnwanted: (argument: Argument) => boolean,
  by: string,
  why: string,
): Job {
  const { kept, removed } = takeOut(job.args, parse, isUnwanted);
  return removed.length === 0 ? job : changed(job, kept, { action: 'removed', flags: removed, by, why });
}

async function subtract(
  job: Job,
  optimizer: Optimizer,
  name: string,
  label: string,
  added: Set<string>,
  report: Report,
): Promise<Job> {
  const compiler = toolchainLabel(job.toolchain);
  const answer = await optimizer.without(name, job);
  if ('problem' in answer) {
    const hint = answer.known.length > 0 ? `Did you mean ${closest(name, answer.known)}? ` : '';
    report(
      warning(
        'override-unknown',
        `In ${label}, \`without\` cannot disable ${name}: ${compiler} ${answer.problem}.`,
        `${hint}If it is meant for another compiler, say so in \`when\`. docs/overrides.md lists what each one takes.`,
      ),
    );
    return job;
  }
  if (answer.wasOff) {
    report(
      note(
        'override-no-effect',
        `In ${label}, \`without\` names ${name}, which ${compiler} does not turn on at this level.`,
        'Remove it, unless it is meant for another level, or for what a profile turns on.',
      ),
    );
  }
  if (job.step.lto && optimizer.optimizesAgainAtLink) {
    report(
      note(
        'override-lto',
        `With link-time optimization, ${label} disables ${name} in the compile but not in the link, where LLVM optimizes again.`,
        'To exclude the file from link-time optimization, add -fno-lto to the override.',
      ),
    );
  }
  const why = `the level without ${name}`;
  // Two overrides may name the same optimization, and LLVM rejects some options when they are repeated.
  if (added.has(answer.add.join())) return job;
  added.add(answer.add.join());
  const cleared = answer.replaces ? withoutArguments(job, optimizer, answer.replaces, label, why) : job;
  return withFlags(cleared, answer.add, why, label);
}
