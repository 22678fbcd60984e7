// Context-sensitive profiles, which Clang collects and applies after inlining (in the link, with LTO).
import { Failure } from '../../base/diagnostic.js';
import type { Toolchain } from '../../toolchains/family.js';
import { linksImage, withFlags } from '../../toolchains/job.js';
import type { Refinement } from '../format.js';
import type { LlvmFunction } from './schema.js';
import { contextCounts } from './counts.js';
import { withAtomicCounters } from './options.js';

const supportsThem = ({ family }: Toolchain) => family.name === 'clang';

/** `LlvmApplier` applies these counts, in the same file as the first profile. */
export const contextSensitive: Refinement<LlvmFunction[]> = {
  ...contextCounts,
  ingredient: 'context_sensitive',
  title: 'context-sensitive',
  suits: ({ toolchains, kind }) => toolchains.some(supportsThem) && kind !== 'front-end',
  ways: () => ['at-exit'],

  instrument: (setting) => async (job, next) => {
    const hasProfile = job.args.some((word) => /^-fprofile-(instr-)?use=/.test(word));
    const probed =
      supportsThem(job.toolchain) &&
      hasProfile &&
      !job.skip &&
      (await setting.probeCompiler(job.toolchain, job.step));
    if (!probed || 'unusable' in probed || !setting.admit(probed, job.step.target)) return next(job);
    const counting = withFlags(
      job,
      [`-fcs-profile-generate=${setting.raw.path}`],
      'instruments again, after inlining',
    );
    const isLtoLink = job.step.lto && linksImage(job);
    return next(setting.group.settings.atomic && !isLtoLink ? withAtomicCounters(counting) : counting);
  },

  noCounts: () =>
    new Failure(
      'bad-recipe',
      'The recipe is context-sensitive, which needs trained code that Clang compiles.',
      'Remove `context_sensitive` from the recipe.',
    ),
};
