// Decides which compiles can be profiled, and retries a compile that fails with profile flags.
import { firstErrorLine, errorExcerpt } from '../system/logs.js';
import { languageTitle, unsupported, type Step, type Toolchain } from '../toolchains/family.js';
import {
  BY_RETRY,
  isCompileJob,
  skipping,
  withFacts,
  withFlags,
  type CompileJob,
  type Layer,
  type Outcome,
  type RunJob,
} from '../toolchains/job.js';
import { remediesAgainst } from '../ingredients/remedies.js';
import type { Addition } from '../ingredients/table.js';

/** What the probe found to work for one compiler and target. */
export interface ProbeResult {
  /** Two versions of one format cannot share an instrumented program. Different formats can. */
  rawFormat: string;
  runtime: string;
  /** The tool that reads the raw counts, such as llvm-profdata, if the format needs one. */
  merger?: string;
  /** The index of the family's profile-use flags that work. */
  spelling?: number;
  /** Flags with which instrumented programs are linked, if the build's own linker cannot link them. */
  linker?: string[];
  /** Why the probe could not run its program. In that case it has only shown that an instrumented program links. */
  unrun?: string;
}

/** `unusable` says why the compiler cannot be profiled. Its code is then built without a profile. */
export type ProbeOutcome = ProbeResult | { unusable: string };

export type CompilerProbe = (
  toolchain: Toolchain,
  step?: Pick<Step, 'target' | 'targetArgs'>,
) => Promise<ProbeOutcome>;

/** Calls `profile` for compiles that can be profiled. Other compiles run unchanged, with the reason recorded. */
export function whereProfilable(
  probeCompiler: CompilerProbe,
  profile: (job: CompileJob, probed: ProbeResult, next: RunJob) => Promise<Outcome>,
): Layer {
  return async (job, next) => {
    if (!isCompileJob(job) || job.step.purpose || job.skip) return next(job);
    const { language } = job.step.sources[0];
    if (!job.toolchain.family.languages.includes(language))
      return next(skipping(job, unsupported(`${languageTitle(language)} cannot be instrumented`)));
    const probed = await probeCompiler(job.toolchain, job.step);
    if ('unusable' in probed) return next(skipping(job, unsupported(probed.unusable)));
    return withFacts(await profile(job, probed, next), { rawFormat: probed.rawFormat });
  };
}

/**
 * Runs a compile with profile flags, and makes sure that those flags never break the build. If it fails, this tries in
 * order: no profile flags (if that fails too, the code's own error is shown), silenced warnings (for -Werror), and each
 * remedy, mildest first. If nothing helps, the file is compiled without a profile.
 */
export async function withFallbacks(
  ingredient: Addition,
  job: CompileJob,
  profiled: (job: CompileJob) => Promise<Outcome>,
  plain: RunJob,
): Promise<Outcome> {
  if (job.step.runsProgram) return profiled(job);
  const captured = { ...job, captureStderr: true };
  const first = await profiled(captured);
  if (first.status === 0) return first;
  const without = await plain(captured);
  if (without.status !== 0) return without;
  const { silence = [], remedies = {} } = job.toolchain.family.profiling ?? {};
  const silenced = await profiled({
    ...withFlags(captured, silence, 'it warns only when it is profiled'),
    step: job.step,
  });
  if (silenced.status === 0) return silenced;
  for (const name of remediesAgainst(ingredient, remedies, job.args)) {
    const cured = await profiled({
      ...withFlags(captured, remedies[name] ?? [], name, BY_RETRY),
      step: job.step,
    });
    if (cured.status === 0) return withFacts(cured, { curedError: errorIn(first) });
  }
  const reason = `does not compile with profile flags: ${errorIn(silenced)}`;
  return plain(skipping(captured, { code: 'rejected', reason }));
}

const errorIn = ({ stderr }: Outcome) =>
  firstErrorLine(errorExcerpt(Buffer.from(stderr, 'latin1').toString()));
