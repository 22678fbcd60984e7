// The test and each workload as separate checks, so that a trial runs only the check that failed.
import { failureKind } from '../recipe/failure-kinds.js';
import type { Workload } from '../config/schema.js';
import { type ShellLine } from '../system/shell-line.js';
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
  prepare(context: Context, build: Build): () => Promise<unknown>;
}

export function checksFor({ config }: Context, reference: Reference, fault: Fault): TrialCheck[] {
  const kind = failureKind(fault);
  if (kind === 'build') return [];
  const underTest = (context: Context, build: Build) => reference.baselineRuns.underTest(context, build);
  if (kind === 'test') {
    const prepare: TrialCheck['prepare'] = (context, build) => {
      const tested = underTest(context, build);
      return () => tested.runTest({ takesArtifacts: false });
    };
    return [{ line: config.test, prepare }];
  }
  const { readOnly } = reference.baselineRuns.tested.sequence;
  function lineOf({ run, setup, serve, cwd, env }: Workload, index: number): ShellLine | undefined {
    const isAlone = Array.from({ length: index }, (_, earlier) => earlier).every((earlier) =>
      readOnly.has(earlier),
    );
    return isAlone && (setup ?? serve ?? cwd ?? env) === undefined ? run : undefined;
  }
  if (fault.spec.purpose === 'instrumented')
    return config.train.map((workload, index) => ({
      line: lineOf(workload, index),
      prepare(context, build) {
        const log = context.logFile('trial-train');
        const sequence = new Sequence(new ProcessRunner(context), build, config.train, () => log);
        return () => sequence.run(index).finally(() => sequence.rewind());
      },
    }));
  return [...config.train, ...config.bench].map((workload, index) => ({
    line: lineOf(workload, index),
    prepare(context, build) {
      const tested = underTest(context, build);
      return () => recheck(reference.baselineRuns, tested, workload, index);
    },
  }));
}
