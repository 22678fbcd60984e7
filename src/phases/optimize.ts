// The phase that applies a profile, and records what each compile really used of it.
import type { Phase } from '../intercept/interception.js';
import { withFlags, type Job, type Layer } from '../intercept/job.js';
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

  /** With LTO, the link runs the passes that a profile turns on in GCC, and applies Clang's context-sensitive counts. */
  async function linkFlags({ toolchain, step }: Job): Promise<string[]> {
    if (toolchain.family.profiling?.kind === 'gcov') {
      return profile.gcov.length > 0 ? [...gcovFlags.use, ...gcovFlags.tolerate] : [];
    }
    const verdict = profile.contextSensitive && (await prove(toolchain, step));
    return verdict && !('unusable' in verdict) ? uses.llvm.directFlags(toolchain, verdict) : [];
  }

  const ltoLayer: Layer = async (job, next) => {
    const { link, lto, purpose } = job.step;
    if (!link || !lto || purpose || job.skip !== undefined) return next(job);
    return next(withFlags(job, await linkFlags(job), 'link-time optimization uses the profile too'));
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
