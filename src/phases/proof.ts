import type { Job, Outcome, RunJob } from '../intercept/job.js';
import { withFacts, withFlags } from '../intercept/job.js';
import { tellingLines } from '../system/logs.js';
import { PROFILED_LANGUAGES, type Step, type Toolchain } from '../toolchains/family.js';

/** What the probe found to work for one compiler and target. */
export interface Proof {
  kind: 'llvm' | 'gcov';
  /** Code can share an instrumented program only with code of the same format, or of the other kind. */
  format: string;
  runtime: string;
  /** For LLVM: an llvm-profdata that fits, and which way to spell the flag that applies a profile. */
  merger?: string;
  spelling?: number;
}

/** A compiler that cannot make any program that runs here is passed over, with the reason. */
export type Verdict = Proof | { unusable: string };

export type Prover = (toolchain: Toolchain, step: Pick<Step, 'target' | 'targetArgs'>) => Promise<Verdict>;

const LANGUAGE_NAMES: Record<string, string> = {
  assembly: 'assembly',
  fortran: 'Fortran',
  other: 'this language',
};

/** Hands compiles that can be profiled to `profile`. The rest go on as they are, with the reason. */
export function whereProfilable(
  prove: Prover,
  profile: (job: Job, proof: Proof, next: RunJob) => Promise<Outcome>,
) {
  return async (job: Job, next: RunJob): Promise<Outcome> => {
    const { toolchain, step } = job;
    const language = step.sources[0]?.language;
    if (language === undefined || step.purpose || job.skip !== undefined) return next(job);
    if (!PROFILED_LANGUAGES.includes(language))
      return next({ ...job, skip: `${LANGUAGE_NAMES[language] ?? language} cannot be instrumented` });
    const verdict = await prove(toolchain, step);
    if ('unusable' in verdict) return next({ ...job, skip: verdict.unusable });
    return withFacts(await profile(job, verdict, next), { format: verdict.format });
  };
}

export const REJECTED = 'does not compile with profile flags';

/**
 * Runs a compile with profile flags. If that fails, the flags must not be the reason: code that fails anyway shows
 * its own error, and code that only warns once it is profiled gets past -Werror.
 */
export async function withFallbacks(job: Job, profiled: RunJob, plain: RunJob): Promise<Outcome> {
  const captured = { ...job, captureStderr: true };
  const first = await profiled(captured);
  if (first.status === 0) return first;
  const without = await plain(captured);
  if (without.status !== 0) return without;
  const silence = job.toolchain.family.profiling?.silence ?? [];
  const silenced = await profiled(withFlags(captured, silence, 'it warns only when it is profiled'));
  if (silenced.status === 0) return silenced;
  const errors = tellingLines(Buffer.from(silenced.stderr, 'latin1').toString()).split('\n');
  return plain({
    ...captured,
    skip: `${REJECTED}: ${errors.find((line) => /error/i.test(line)) ?? errors[0] ?? ''}`,
  });
}
