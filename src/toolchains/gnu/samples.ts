// Sampled profiles in GCC and Clang.
import type { Job, SampleSupport } from '../family.js';
import { withFlags } from '../job.js';
import { hasDebugInfo } from './flags.js';

const WHY = 'a recording can then be mapped to lines';
const NO_INLINE_DEFERRAL = ['-mllvm', '-enable-npm-pgo-inline-deferral=false'];

/** Keeps any higher level of debug info that the build asks for. */
const withLineTables = (job: Job): Job => (hasDebugInfo(job.args) ? job : withFlags(job, ['-g1'], WHY));

export const gccSamples: SampleSupport = {
  use: (file) => [`-fauto-profile=${file}`],
  withProfilingDebugInfo: withLineTables,
};

export const clangSamples: SampleSupport = {
  // The second flag lets Clang find inlined C++ functions in the profile. Given to the driver, it would also emit debug info.
  use: (file) => [`-fprofile-sample-use=${file}`, '-Xclang', '-fdebug-info-for-profiling'],
  remarks: (file) => [
    '-fsave-optimization-record=yaml',
    `-foptimization-record-file=${file}`,
    '-foptimization-record-passes=sample-profile',
  ],
  withProfilingDebugInfo(job) {
    // The flag also makes LLVM inline as it does with a profile, which would change code that has none.
    const alreadyDoes = job.args.some((word) =>
      /^-f(profile-(sample-)?use|debug-info-for-profiling)/.test(word),
    );
    const sameInlining = alreadyDoes || parseInt(job.toolchain.version) < 14 ? [] : NO_INLINE_DEFERRAL;
    return withFlags(withLineTables(job), ['-fdebug-info-for-profiling', ...sameInlining], WHY);
  },
};
