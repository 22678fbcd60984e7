// Context-sensitive profiles, which Clang takes and applies after inlining, and under LTO while it links.
import { withFlags, type Job, type Layer } from '../intercept/job.js';
import { withLlvmOption } from '../phases/llvm-options.js';
import type { Pass } from '../phases/instrument.js';
import type { Prover } from '../phases/proof.js';
import { targetName } from '../toolchains/target.js';

const isLtoLink = ({ step }: Job) => Boolean(step.lto) && (step.link === 'program' || step.link === 'shared');

/** Goes inside the layers that apply the first profile. */
export const contextCountingLayer =
  (pass: Pass, prove: Prover): Layer =>
  async (job, next) => {
    const hasProfile = job.args.some((word) => /^-fprofile-(instr-)?use=/.test(word));
    const verdict =
      job.toolchain.family.name === 'clang' && hasProfile && job.skip === undefined
        ? await prove(job.toolchain, job.step)
        : undefined;
    if (!verdict || 'unusable' in verdict || (pass.formats.llvm ??= verdict.format) !== verdict.format)
      return next(job);
    pass.merger ??= verdict.merger;
    (pass.runtimes[targetName(job.step.target)] ??= {}).llvm ??= verdict.runtime;
    const counting = withFlags(
      job,
      [`-fcs-profile-generate=${pass.rawFolder}`],
      'instruments again, after inlining',
    );
    const isAtomic = pass.settings.atomic && !isLtoLink(job);
    return next(
      isAtomic
        ? withLlvmOption(counting, '-instrprof-atomic-counter-update-all', 'threads would lose counts')
        : counting,
    );
  };
