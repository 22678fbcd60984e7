// Checks that a build gives the baseline's results, and that it was really this build's code that ran.
// Equal results cost one run of each workload. Only a difference makes either build run again.
import type { Build } from '../build/builder.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { Context } from '../context/context.js';
import { Pace } from '../system/pace.js';
import { comparerFor, type RunVerdict } from '../workload/compare/observation.js';
import { faultsIn, judge } from '../workload/compare/trial.js';
import type { BaselineRuns } from './baseline-runs.js';
import { verifiedWorkloads, type BuildUnderTest, type WorkloadRecord } from './build-under-test.js';
import type { Verification, WorkloadCheck } from './claim.js';
import { differenceFailure, serverCrashFailure, substituteFailure } from './failures.js';

export async function verifyBehaviour(
  context: Context,
  baselineRuns: BaselineRuns,
  candidate: BuildUnderTest,
): Promise<Verification> {
  const { test, records } = await candidate.runAll();
  const checks: WorkloadCheck[] = [];
  for (const [index, record] of records.entries()) {
    const workload = verifiedWorkloads(context)[index] as Workload;
    const verdict = workload.status.includes(record.status)
      ? await compareRuns(baselineRuns, candidate, workload, index, record)
      : [{ difference: { kind: 'status' as const } }];
    const findings = requireAgreement(workload, candidate.build, baselineRuns.of(index), record, verdict);
    checks.push({ workload, loaded: record.loaded, hidesWrites: record.hidesWrites, findings });
  }
  baselineRuns.dropOtherOutputs();
  return { checks, test: context.config.test === undefined ? undefined : { loaded: test } };
}

/** Checks one workload in a trial build of the search for a cure. The refusal before it has shown what varies in the baseline. */
export async function recheck(
  baselineRuns: BaselineRuns,
  trial: BuildUnderTest,
  workload: Workload,
  index: number,
): Promise<void> {
  const [baseline, known] = [baselineRuns.tested, baselineRuns.of(index)];
  const compare = comparerFor(baselineRuns.store, workload.ignore, new Pace(trial.build.signal));
  try {
    const record = await trial.repeat(index);
    let verdict = await compare(known, record);
    if (faultsIn(verdict)[0]?.output) {
      // A date in the output may have changed since the baseline last ran.
      const fresh = await baseline.repeat(index);
      if (workload.status.includes(fresh.status)) verdict = await compare([...known, fresh], record);
    }
    requireAgreement(workload, trial.build, known, record, verdict);
  } finally {
    trial.sequence.rewind();
    baseline.sequence.rewind();
    baselineRuns.dropOtherOutputs();
  }
}

async function compareRuns(
  baselineRuns: BaselineRuns,
  candidate: BuildUnderTest,
  workload: Workload,
  index: number,
  record: WorkloadRecord,
): Promise<RunVerdict> {
  const [baseline, known, { build }] = [baselineRuns.tested, baselineRuns.of(index), candidate];
  try {
    return await judge(known, record, {
      compare: comparerFor(baselineRuns.store, workload.ignore, new Pace(build.signal)),
      async runBaseline(disturbance) {
        // Pauses are the cruder way to change times, so they are kept for programs that a slow clock does not reach.
        const wasSlowed = known.some((run) => typeof run.disturbance === 'number' && run.disturbance < 1);
        if (disturbance === 'paused' && wasSlowed && known[0].followsClock) return undefined;
        const run = await baseline.repeatDisturbed(index, disturbance, known[0].seconds, build.inventory);
        // If the candidate's installed program ran here, its wrong result would pass for one of the baseline's.
        return run && workload.status.includes(run.status) && !run.loaded?.substitutes.length
          ? run
          : undefined;
      },
      async runCandidate(disturbance) {
        const run = await candidate.repeatDisturbed(index, disturbance, known[0].seconds);
        if (!run?.loaded?.substitutes.length) return run;
        throw substituteFailure(`\`${workloadName(workload)}\``, build, run.loaded.substitutes);
      },
    });
  } finally {
    baseline.sequence.rewind();
    candidate.sequence.rewind();
  }
}

function requireAgreement(
  workload: Workload,
  build: Build,
  known: readonly [WorkloadRecord, ...WorkloadRecord[]],
  record: WorkloadRecord,
  verdict: RunVerdict,
): WorkloadCheck['findings'] {
  const [{ output, difference } = {}] = faultsIn(verdict);
  if (difference) throw differenceFailure(workload, build, known[0], record, output, difference);
  if (record.serverCrash !== undefined && known.every((run) => run.serverCrash === undefined))
    throw serverCrashFailure(workload, build, record.serverCrash, record.log);
  return verdict.flatMap(({ output, ...finding }) => (output ? { ...finding, output } : []));
}
