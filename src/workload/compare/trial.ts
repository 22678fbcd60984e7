// Decides how often each build must run before a difference is held against the candidate.
import type { Pace } from '../../system/pace.js';
import { isRearrangement, type Observation, type RunVerdict } from './observation.js';

/** `slowed` shows what depends on the clock, and `padded` what depends on the bytes of the build's own files. */
export type Disturbance = 'none' | 'slowed' | 'padded';

export interface RunSource {
  pace: Pace;
  /** Undefined if the run failed, or cannot be disturbed in that way. */
  runBaseline(disturbance: Disturbance): Promise<Observation | undefined>;
  runCandidate(): Promise<Observation>;
  compare(
    baseline: readonly Observation[],
    candidate: Observation,
    isLastResort: boolean,
  ): Promise<RunVerdict>;
}

/** A plain run comes first: it follows the candidate's, so a date that has moved on is seen to vary. */
const ALWAYS: Disturbance[] = ['none', 'slowed', 'padded'];
const IF_QUICK: Disturbance[] = ['none', 'none', 'none', 'none'];
export const CANDIDATE_REPEATS = 4;
/** How many runs the baseline gets to show a difference that the candidate shows only now and then. */
const MOST_RUNS = 30;
/** Once the repeats have taken this long, only the necessary ones follow. */
const REPEAT_BUDGET_SECONDS = 120;

/** Adds the runs that it makes to `baseline`, which holds at least one. Equal results cost no further run. */
export async function judge(
  baseline: Observation[],
  first: Observation,
  source: RunSource,
): Promise<RunVerdict> {
  let spent = 0;
  const repeats = [...(first.repeats ?? [])];
  const candidate = { ...first, repeats };
  const runCandidate = async () => {
    const again = await source.runCandidate();
    spent += again.seconds;
    return again;
  };
  let verdict = await source.compare(baseline, candidate, false);
  async function repeat(disturbance: Disturbance, isLastResort: boolean): Promise<void> {
    const run = await source.runBaseline(disturbance);
    spent += (run ?? candidate).seconds;
    if (!run) return;
    // The oldest repeat makes way, so that a search over many candidates keeps a bounded number.
    if (baseline.push(run) > MOST_RUNS) baseline.splice(1 + ALWAYS.length, 1);
    verdict = await source.compare(baseline, candidate, isLastResort);
    while ('fault' in verdict && verdict.fault.needsRepeat && repeats.length < CANDIDATE_REPEATS) {
      repeats.push(await runCandidate());
      verdict = await source.compare(baseline, candidate, isLastResort);
    }
  }
  const isOpen = () => 'fault' in verdict && spent < REPEAT_BUDGET_SECONDS;

  for (const disturbance of ALWAYS) if ('fault' in verdict) await repeat(disturbance, false);
  for (const disturbance of IF_QUICK) if (isOpen()) await repeat(disturbance, false);
  if ('fault' in verdict) verdict = await source.compare(baseline, candidate, true);
  if (!('fault' in verdict)) return verdict;

  const { difference, files, output } = verdict.fault;
  const isReordered =
    difference.kind === 'order' || (files !== undefined && (await isRearrangement(files, source.pace)));
  // Cargo says when it waits for a lock, and Wine when it starts its server.
  const isRemark =
    output?.name === 'stderr' && difference.kind === 'content' && difference.isExtraLine === true;
  let agreeing: Observation | undefined;
  const attempts = CANDIDATE_REPEATS * (isReordered ? 3 : 1);
  for (let count = 0; !agreeing && count < attempts && (count === 0 || isOpen()); count++) {
    const again = await runCandidate();
    if (!('fault' in (await source.compare(baseline, { ...again, repeats }, true)))) agreeing = again;
  }
  // A build that prints the right lines in the baseline's order, and also in another, has threads that race.
  const agreeingOutput = agreeing?.outputs.find(({ name }) => name === output?.name);
  if (agreeingOutput && (isReordered || isRemark)) {
    const outputs = candidate.outputs.map((each) =>
      each.name === agreeingOutput.name ? agreeingOutput : each,
    );
    const rest = await judge(baseline, { ...candidate, outputs }, source);
    if ('agreements' in rest)
      rest.agreements
        .find((each) => each.output === agreeingOutput)
        ?.ignored.push(isReordered ? 'order' : 'remark');
    return rest;
  }
  // A wrong result is not forgiven for being rare. But the baseline may have the same rare result.
  if (agreeing || isReordered)
    for (let count = baseline.length; count < MOST_RUNS && isOpen(); count++) await repeat('none', true);
  return verdict;
}
