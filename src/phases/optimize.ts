// The phase that applies a profile, and records what each compile really used of it.
import type { Phase } from '../intercept/interception.js';
import { withFlags, type Layer } from '../intercept/job.js';
import type { Profile } from '../profile/profile.js';
import type { Place } from '../system/processes.js';
import { gcovFlags } from '../toolchains/gcc/profile-flags.js';
import { parseTriple } from '../toolchains/target.js';
import type { Tree } from '../workspace/tree.js';
import { GccProfileUse } from './optimize-gcc.js';
import { LlvmProfileUse } from './optimize-llvm.js';
import { pathFilter } from './path-filter.js';
import { whereProfilable, withFallbacks, type Prover } from './proof.js';

export interface Optimizing {
  profile: Profile;
  tree: Tree;
  prove: Prover;
  /** Where the compilers' own forms of the profile go. */
  folder: string;
  place: Place;
  /** Called when a build takes the flags itself, after which some of its compiles cannot be seen. */
  onFlagsTaken?: () => void;
}

export function optimizePhase(options: Optimizing): Phase {
  const { profile, prove, folder } = options;
  const uses = { llvm: new LlvmProfileUse(options), gcov: new GccProfileUse(options) };

  const compileLayer = whereProfilable(prove, (job, proof, next) =>
    withFallbacks(job, (attempt) => uses[proof.kind].compile(attempt, proof, next), next),
  );

  // With LTO, GCC runs the passes that a profile turns on while it links.
  const ltoLayer: Layer = (job, next) => {
    const { link, lto, purpose } = job.step;
    const applies =
      link &&
      lto &&
      !purpose &&
      job.skip === undefined &&
      job.toolchain.family.profiling?.kind === 'gcov' &&
      profile.gcov.length > 0;
    const flags = [...gcovFlags.use, ...gcovFlags.keepUntrainedFast, ...gcovFlags.tolerate];
    return next(applies ? withFlags(job, flags, 'link-time optimization uses the profile too') : job);
  };

  return {
    layers: [pathFilter(profile.settings, options.tree), compileLayer, ltoLayer],
    isOwnFlag: (word) => /^-(f|C)profile-(instr-)?use=/.test(word) && word.includes(folder),
    async flagsFor(toolchain) {
      const verdict = await prove(toolchain, { target: parseTriple(toolchain.triple), targetArgs: [] });
      if ('unusable' in verdict) return [];
      options.onFlagsTaken?.();
      return uses[verdict.kind].directFlags(toolchain, verdict);
    },
  };
}
