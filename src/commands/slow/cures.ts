// Turns a cure into an override that holds for this compiler alone.
import { duration } from '../../base/wording.js';
import { compilesOf } from '../../overrides/audit.js';
import { plainVersion } from '../../overrides/matching.js';
import { literalGlob, overrideText } from '../../overrides/writing.js';
import { ARCHITECTURES } from '../../config/override.js';
import type { Cure, Outlier, CureTrial } from './findings.js';
import type { Recording } from './timed-build.js';

export function cureFor(
  { entry }: Recording,
  { without, add, pgo, seconds, peakBytes }: Omit<CureTrial, 'outcome'>,
  before: Pick<Outlier, 'seconds' | 'stopped' | 'passes'>,
): Cure {
  const compiles = compilesOf(entry);
  const arch = ARCHITECTURES.find((name) => name === compiles[0]?.target.arch);
  const when = {
    compiler: entry.toolchain.family,
    // Any patch release, since those seldom touch the optimizer.
    version: plainVersion(entry.toolchain.version).replace(/\.\d+$/, ''),
    ...(arch && { arch }),
  };
  // A dependency's path holds its version. Every package has a build script of the same name.
  const files = compiles.map(({ file, crate }) =>
    crate && !crate.startsWith('build_script_') ? crate : literalGlob(file),
  );
  const culprit = before.passes[0] ? `, led by ${before.passes[0].name}` : '';
  const comment = `pgokit slow: compiles in ${duration(seconds)}. It took ${before.stopped ? 'over ' : ''}${duration(before.seconds)}${culprit}.`;
  return {
    without,
    add,
    pgo,
    seconds,
    peakBytes,
    override: overrideText({ files, when, without, add, pgo }, comment),
  };
}
