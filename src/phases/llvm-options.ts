import { withFlags, type Job } from '../intercept/job.js';
import type { Settings } from '../profile/profile.js';
import type { LlvmProfiling } from '../toolchains/family.js';

export function llvmProfilingOf({ toolchain }: Pick<Job, 'toolchain'>): LlvmProfiling {
  const { profiling, name } = toolchain.family;
  if (profiling?.kind !== 'llvm') throw new Error(`${name} is not built on LLVM`);
  return profiling;
}

/** Older LLVM refuses an option that is given twice, so the project's own setting stands. */
export function withLlvmOption(job: Job, option: string, why: string): Job {
  const given = new RegExp(`(^|[= ])-?${option.split('=')[0] ?? ''}(=| |$)`);
  return job.args.some((word) => given.test(word))
    ? job
    : withFlags(job, llvmProfilingOf(job).llvmOption(option), why);
}

/** LLVM needs the same setting when it instruments and when it applies the profile. */
export const withValueProfiling = (job: Job, { valueProfiling }: Settings): Job =>
  valueProfiling ? job : withLlvmOption(job, '-disable-vp', 'value profiling is off for this profile');
