import { changed, withFlags, type Job } from '../intercept/job.js';
import type { Settings } from '../profile/profile.js';
import type { LlvmProfiling } from '../toolchains/family.js';

export function llvmProfilingOf({ toolchain }: Pick<Job, 'toolchain'>): LlvmProfiling {
  const { profiling, name } = toolchain.family;
  if (profiling?.kind !== 'llvm') throw new Error(`${name} is not built on LLVM`);
  return profiling;
}

/** Older LLVM refuses an option that is given twice, so the project's own setting stands. */
export function withLlvmOption(job: Job, option: string, why: string): Job {
  const given = new RegExp(`(^|[= :])-?${option.split('=')[0] ?? ''}(=| |$)`);
  return job.args.some((word) => given.test(word))
    ? job
    : withFlags(job, llvmProfilingOf(job).llvmOption(option), why);
}

export const NO_FRONT_END = 'its compiler has no front-end instrumentation, and the two kinds do not mix';

/**
 * LLVM needs the same setting in every file, when it instruments and when it applies the profile. Each kind has a
 * switch of its own, and one in the project's flags is overruled where it stands.
 */
export function withValueProfiling(job: Job, { kind, valueProfiling }: Settings): Job {
  const [name, isOn] =
    kind === 'front-end' ? ['enable-value-profiling', valueProfiling] : ['disable-vp', !valueProfiling];
  const why = `value profiling is ${valueProfiling ? 'on' : 'off'} for this profile`;
  const own = new RegExp(`(?<=^|[= :])--?${name}(?:=(\\w+))?(?= |$)`, 'g');
  const overruled: string[] = [];
  const args = job.args.map((word) =>
    word.replace(own, (option, value: string | undefined) => {
      if (/^(true|1)$/i.test(value ?? 'true') === isOn) return option;
      overruled.push(option);
      return `-${name}=${String(isOn)}`;
    }),
  );
  if (overruled.length > 0)
    return changed(job, args, { action: 'removed', flags: overruled, by: 'pgokit', why });
  return isOn ? withLlvmOption(job, `-${name}`, why) : job;
}
