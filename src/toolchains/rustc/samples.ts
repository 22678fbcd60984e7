// Sampled profiles in rustc.
import type { Job, SampleSupport } from '../family.js';
import { withFlags } from '../job.js';
import { codegenOption, debugLevelOf, parseRustc } from './plan.js';

/** The minor version that has the flag as `-C`. Nightly builds before it have `-Z`. */
const STABLE_SINCE = 100;

const isStable = (version: string) => Number(version.split('.')[1]) >= STABLE_SINCE;

/** Level 1, because `line-tables-only` leaves out the symbols of inlined functions. */
function withLineTables(job: Job): Job {
  return /^([12]|limited|full)$/.test(debugLevelOf(job.args))
    ? job
    : withFlags(job, ['-Cdebuginfo=1'], 'samples belong to lines');
}

export const rustcSamples: SampleSupport = {
  lacks: (version) =>
    isStable(version) || version.includes('nightly')
      ? undefined
      : `rustc ${version} takes no sampled profile; Rust 1.${STABLE_SINCE} and nightly builds do`,
  use: (file, { version }) => [`-${isStable(version) ? 'C' : 'Z'}profile-sample-use=${file}`],
  beforeUse: withLineTables,
  remarks: () => ['-Cremark=sample-profile-impl'],
  // Cargo asks for `strip=debuginfo` by itself in a profile that has no debug info.
  withProfilingDebugInfo: (job) =>
    withLineTables(
      codegenOption(parseRustc(job.args), 'strip') === 'debuginfo'
        ? withFlags(job, ['-Cstrip=none'], 'keeps the line tables')
        : job,
    ),
};
