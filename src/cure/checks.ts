// The test and each workload as separate checks, so that a trial runs only the check that failed.
import { failureKind } from '../recipe/failure-kinds.js';
import type { ShellLine } from '../system/shell-line.js';
import { ProcessRunner } from '../workload/process-runner.js';
import { Sequence } from '../workload/sequence.js';
import type { Build } from '../build/builder.js';
import type { Reference } from '../verify/candidate.js';
import type { Context } from '../context/context.js';
import { recheck } from '../verify/behaviour.js';
import type { Fault } from '../build/fault.js';

export interface TrialCheck {
  /** The shell line that shows the failure, where one line does. */
  line?: ShellLine;
  /** Gives a function that runs the check in this build, and throws if it fails. */
  prepare(build: Build): () => Promise<unknown>;
}

export function checksFor(context: Context, { baselineRuns }: Reference, fault: Fault): TrialCheck[] {
  const { config } = context;
  const kind = failureKind(fault);
  if (kind === 'build') return [];
  if (kind === 'test') {
    const prepare = (build: Build) => {
      const tested = baselineRuns.underTest(context, build);
      return () => tested.runTest({ takesArtifacts: false });
    };
    return [{ line: config.test, prepare }];
  }
  const isTraining = fault.spec.purpose === 'instrumented';
  const workloads = isTraining ? config.train : [...config.train, ...config.bench];
  const { readOnly } = baselineRuns.tested.sequence;
  return workloads.map((workload, index) => {
    const { run, setup, serve, cwd, env } = workload;
    const isIndependent = workloads.slice(0, index).every((_, earlier) => readOnly.has(earlier));
    function train(build: Build) {
      const log = context.logFile('trial-train');
      const sequence = new Sequence(new ProcessRunner(context), build, workloads, () => log);
      return () => sequence.run(index).finally(() => sequence.rewind());
    }
    function verify(build: Build) {
      const tested = baselineRuns.underTest(context, build);
      return () => recheck(baselineRuns, tested, workload, index);
    }
    const line = isIndependent && (setup ?? serve ?? cwd ?? env) === undefined ? run : undefined;
    return { line, prepare: isTraining ? train : verify };
  });
}
