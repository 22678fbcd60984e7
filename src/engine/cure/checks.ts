// The parts of a verification or a training, one at a time, so that a trial runs only the one that failed.
import { runWorkload } from '../../workloads/run.js';
import type { Build } from '../builder.js';
import type { Reference } from '../candidate.js';
import type { Context } from '../context.js';
import { recheck } from '../verification/behaviour.js';
import { Examinee } from '../verification/examinee.js';
import type { Fault } from './fault.js';

export interface Check {
  /** The shell line that shows the failure, where one line does. */
  line?: string;
  /** Gives a function that runs the check in this build, and throws if it fails. */
  prepare(context: Context, build: Build): () => Promise<unknown>;
}

export function checksFor({ config }: Context, reference: Reference, { diagnostic, spec }: Fault): Check[] {
  if (diagnostic.id === 'build-failed' || diagnostic.id === 'bolt-failed') return [];
  const examineeOf = (context: Context, build: Build) =>
    new Examinee(context, build, reference.builder.snapshot, reference.standard.store);
  if (diagnostic.id === 'test-failed') {
    const prepare: Check['prepare'] = (context, build) => {
      const examinee = examineeOf(context, build);
      return () => examinee.runTest({ takesArtifacts: false });
    };
    return [{ line: config.test, prepare }];
  }
  if (spec.purpose === 'instrumented')
    return config.train.map((workload) => ({
      line: workload.run,
      prepare: (context, build) => () => runWorkload(workload, build, { log: context.logFile('x') }),
    }));
  return [...config.train, ...config.bench].map((workload, index) => ({
    line: workload.run,
    prepare(context, build) {
      const examinee = examineeOf(context, build);
      return () => recheck(reference.standard, examinee, workload, index);
    },
  }));
}
