// The layers that apply a profile to a build, and record which counts each compile actually used.
import { remember } from '../base/collections.js';
import type { LayerStack } from '../intercept/interception.js';
import { withFlags, type Layer } from '../toolchains/job.js';
import type { AppliedFormat, Applier, Applying } from './format.js';
import { formatApplied, REFINEMENTS } from './formats.js';
import { trainedSeedsLayer } from './llvm/crate-seeds.js';
import { pathFilter } from './path-filter.js';
import { whereProfilable, withFallbacks } from './profilable.js';

/** `onFlagsTaken` is called when a build asks for the flags, after which some of its compiles may bypass the shims. */
export function applying(setting: Applying, onFlagsTaken?: () => void): LayerStack {
  const { profile, tree, probeCompiler, folder } = setting;
  const appliers = new Map<AppliedFormat, Applier>();
  const applierFor = (rawFormat: string) => {
    const format = formatApplied(profile, rawFormat);
    return remember(appliers, format, () => format.apply(setting));
  };

  const compileLayer = whereProfilable(probeCompiler, (job, probed, next) =>
    withFallbacks(
      'profile',
      job,
      (attempt) => applierFor(probed.rawFormat).compile(attempt, probed, next),
      next,
    ),
  );

  const ltoLayer: Layer = async (job, next) => {
    const { link, lto, purpose } = job.step;
    const format = job.toolchain.family.profiling?.format;
    if (!link || !lto || purpose || job.skip || format === undefined) return next(job);
    const flags = (await applierFor(format).ltoFlags?.(job)) ?? [];
    return next(withFlags(job, flags, 'link-time optimization uses the profile too'));
  };

  const refining = REFINEMENTS.flatMap(
    (format) => (format.name in profile.counts && format.apply?.(setting)) || [],
  );
  return {
    layers: [
      trainedSeedsLayer(profile, tree),
      pathFilter(profile.settings, tree),
      compileLayer,
      ltoLayer,
      // In the same place as the layer that instrumented the link, so that the cache sees the same command twice.
      ...refining,
    ],
    isOwnFlag: (word) =>
      /^-[fCZ](profile-(instr-|sample-)?use|auto-profile)=/.test(word) && word.includes(folder),
    async flagsFor(toolchain) {
      const probed = await probeCompiler(toolchain);
      if ('unusable' in probed) return [];
      onFlagsTaken?.();
      return applierFor(probed.rawFormat).flags(toolchain, probed);
    },
  };
}
