// Checks that a build does what the baseline does, and that it was really that build which ran.
import { Failure } from '../base/diagnostic.js';
import { workloadName, type Workload } from '../config/schema.js';
import { ownFileFacts } from '../workload/compare/file-facts.js';
import { compareObservations, type Verdict } from '../workload/compare/observation.js';
import { CANDIDATE_REPEATS, judge } from '../workload/compare/trial.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import type { Check, Findings } from './claim.js';
import { verifiedWorkloads, type BuildUnderTest, type WorkloadRecord } from './build-under-test.js';
import { differenceFailure, impostorFailure } from './failures.js';
import type { BaselineRuns } from './baseline-runs.js';

export async function verifyBehaviour(
  context: Context,
  baselineRuns: BaselineRuns,
  candidate: BuildUnderTest,
): Promise<Findings> {
  const { test, records } = await candidate.examine();
  const workloads = verifiedWorkloads(context);
  const checks: Check[] = [];
  baselineRuns.tested.rival = candidate.build.inventory;
  for (const [index, record] of records.entries()) {
    const workload = workloads[index] as Workload;
    const verdict = workload.status.includes(record.status)
      ? await compareRuns(baselineRuns, candidate, workload, index, record)
      : ({ fault: { difference: { kind: 'status' } } } as const);
    const [expected] = baselineRuns.runs[index] as [WorkloadRecord];
    if ('fault' in verdict)
      throw differenceFailure(workload, candidate.build, expected, record, verdict.fault);
    refuseServerCrash(workload, candidate.build, baselineRuns.runs[index] as WorkloadRecord[], record);
    checks.push({ workload, sighting: record.sighting, agreements: verdict.agreements });
  }
  baselineRuns.tidy();
  return { checks, test: context.config.test === undefined ? undefined : { sighting: test } };
}

/** One run of one workload, for the search for a cure. The refusal before it has shown what varies in the baseline. */
export async function recheck(
  baselineRuns: BaselineRuns,
  trial: BuildUnderTest,
  workload: Workload,
  index: number,
): Promise<void> {
  const { tested: baseline, store } = baselineRuns;
  const known = baselineRuns.runs[index] as [WorkloadRecord];
  const allowances = { isLastResort: true, describesOwnFile: factsOf(baseline, trial) };
  try {
    const record = (await trial.repeat(index, 'none', known[0].seconds)) as WorkloadRecord;
    let verdict = compareObservations(known, record, store, allowances);
    if ('fault' in verdict && verdict.fault.output) {
      // A date in the output may have moved on since the baseline last ran.
      const fresh = await baseline.repeat(index, 'none', known[0].seconds);
      const expected = fresh && workload.status.includes(fresh.status) ? [...known, fresh] : known;
      const repeats: WorkloadRecord[] = [];
      verdict = compareObservations(expected, record, store, allowances);
      while ('fault' in verdict && verdict.fault.needsRepeat && repeats.length < CANDIDATE_REPEATS) {
        repeats.push((await trial.repeat(index, 'none', known[0].seconds)) as WorkloadRecord);
        verdict = compareObservations(expected, { ...record, repeats }, store, allowances);
      }
    }
    if ('fault' in verdict) throw differenceFailure(workload, trial.build, known[0], record, verdict.fault);
    refuseServerCrash(workload, trial.build, known, record);
  } finally {
    trial.sequence.rewind();
    baseline.sequence.rewind();
    baselineRuns.tidy();
  }
}

function factsOf(baseline: BuildUnderTest, { build }: BuildUnderTest) {
  const names = [...build.inventory.built, ...baseline.build.inventory.artifacts].map(({ path }) => path);
  return ownFileFacts([baseline.build.root, build.root], names);
}

async function compareRuns(
  { tested: baseline, runs, store }: BaselineRuns,
  candidate: BuildUnderTest,
  workload: Workload,
  index: number,
  record: WorkloadRecord,
): Promise<Verdict> {
  const known = runs[index] as [WorkloadRecord];
  const describesOwnFile = factsOf(baseline, candidate);
  try {
    return await judge(known, record, {
      compare: (expected, actual, isLastResort) =>
        compareObservations(expected, actual, store, { isLastResort, describesOwnFile }),
      async runBaseline(disturbance) {
        const run = await baseline.repeat(index, disturbance, known[0].seconds);
        // A run of the candidate's installed program would make its wrong result look like one of the baseline's.
        return run && workload.status.includes(run.status) && !run.sighting?.substitutes.length
          ? run
          : undefined;
      },
      async runCandidate() {
        const run = await candidate.repeat(index, 'none', record.seconds);
        if (!run?.sighting?.substitutes.length) return run as WorkloadRecord;
        throw impostorFailure(`\`${workloadName(workload)}\``, candidate.build, run.sighting.substitutes);
      },
    });
  } finally {
    baseline.sequence.rewind();
    candidate.sequence.rewind();
  }
}

function refuseServerCrash(
  workload: Workload,
  build: Build,
  baseline: readonly WorkloadRecord[],
  { serverCrash, log }: WorkloadRecord,
): void {
  if (serverCrash === undefined || baseline.some((run) => run.serverCrash !== undefined)) return;
  throw new Failure(
    'output-differs',
    `The server of \`${workloadName(workload)}\` crashed with status ${serverCrash} as it was stopped in ${build.title}, and not in the baseline. Its log is ${log}.log.`,
    'Look for undefined behaviour with -fsanitize=undefined,address.',
  );
}
