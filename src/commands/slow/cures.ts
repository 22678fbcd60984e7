// Turns a cure into an override that applies only to this compiler, version and architecture.
import { duration } from '../../base/wording.js';
import { compilesOf } from '../../overrides/audit.js';
import { plainVersion } from '../../overrides/matching.js';
import { literalGlob, overrideText } from '../../overrides/writing.js';
import { ARCHITECTURES } from '../../config/override.js';
import { describeTime, type CompileCure, type CureTrial, type Outlier } from './findings.js';
import type { Recording } from './timed-build.js';

export function cureFor(
  { entry }: Recording,
  { without, add, pgo, seconds, peakBytes }: Omit<CureTrial, 'outcome'>,
  before: Pick<Outlier, 'seconds' | 'stopped' | 'passes'>,
): CompileCure {
  const compiles = compilesOf(entry);
  const arch = ARCHITECTURES.find((name) => name === compiles[0]?.target.arch);
  const when = {
    compiler: entry.toolchain.family,
    // Any patch release, since those seldom touch the optimizer.
    version: plainVersion(entry.toolchain.version).replace(/\.\d+$/, ''),
    ...(arch && { arch }),
  };
  // Name a crate instead of its path, which contains its version. Build scripts all share one crate name.
  const files = compiles.map(({ file, crate }) =>
    crate && !crate.startsWith('build_script_') ? crate : literalGlob(file),
  );
  const culprit = before.passes[0] ? `, most of all in ${before.passes[0].name}` : '';
  const comment = `pgokit slow: compiles in ${duration(seconds)}. It took ${describeTime(before)}${culprit}.`;
  const override = overrideText({ files, when, without, add, pgo }, comment);
  return { without, add, pgo, seconds, peakBytes, override };
}
