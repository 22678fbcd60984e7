import { unsupported, type Family, type Source, type Job } from '../../toolchains/family.js';
import { BY_PGOKIT, changed, withFlags } from '../../toolchains/job.js';
import { optionPattern } from '../../toolchains/llvm/optimizer.js';
import type { LlvmProfiling } from '../../toolchains/llvm/profiling.js';
import { temporaryFolderOf } from '../../workspace/temporary-folders.js';
import type { Tree } from '../../workspace/tree.js';
import type { Settings } from '../format.js';

export function llvmProfilingOf({ profiling, name }: Family): LlvmProfiling {
  if (profiling?.format !== 'llvm') throw new Error(`${name} is not built on LLVM`);
  return profiling as LlvmProfiling;
}

/** Adds an LLVM option, unless the project already sets it. */
export function withLlvmOption(job: Job, option: string, why: string): Job {
  return job.args.some((word) => optionPattern(option).test(word))
    ? job
    : withFlags(job, llvmProfilingOf(job.toolchain.family).llvmOption(option), why);
}

export const withAtomicCounters = (job: Job): Job =>
  withLlvmOption(job, '-instrprof-atomic-counter-update-all', 'threads would lose counts');

/** A static function's profile name includes its file's path, which changes in each build if it is in a temporary folder. */
export function withStableNames(job: Job, tree: Tree): Job {
  const isInTemporary = ({ path, crate }: Source) => {
    const file = tree.locate(job.cwd, path);
    if (crate !== undefined || tree.holds(file)) return false;
    const folder = temporaryFolderOf(file, job.toolchain.env);
    return folder !== undefined && path.includes(folder);
  };
  return job.step.sources.some(isInTemporary)
    ? withLlvmOption(
        job,
        '-static-func-strip-dirname-prefix=999',
        'its folder has another name in each build',
      )
    : job;
}

export const NO_FRONT_END = unsupported(
  'its compiler has no front-end instrumentation, and the two kinds do not mix',
);

/** The flags that apply an indexed profile. Undefined if the family cannot read this kind of profile. */
export function useFlags(
  family: Family,
  { kind }: Settings,
  spelling = 0,
): ((file: string) => string[]) | undefined {
  const { useSpellings, tolerateMismatch, frontEnd } = llvmProfilingOf(family);
  if (kind === 'front-end') return frontEnd?.use;
  return (file) => [...(useSpellings[spelling]?.(file) ?? []), ...tolerateMismatch];
}

/** IR and front-end instrumentation have different options for value profiling. Both options are off by default. */
export const valueOption = ({ kind, valueProfiling }: Settings): [name: string, isOn: boolean] =>
  kind === 'front-end' ? ['enable-value-profiling', valueProfiling] : ['disable-vp', !valueProfiling];

/**
 * LLVM needs the same value profiling setting in every file, both to instrument and to apply the profile. A
 * conflicting option in the project's flags is rewritten in place.
 */
export function withValueProfiling(job: Job, settings: Settings): Job {
  const [name, isOn] = valueOption(settings);
  const why = `value profiling is ${settings.valueProfiling ? 'on' : 'off'} for this profile`;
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
    return changed(job, args, { action: 'removed', flags: overruled, by: BY_PGOKIT, why });
  return isOn ? withLlvmOption(job, `-${name}`, why) : job;
}
