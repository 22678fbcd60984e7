// A failure that what pgokit adds to a build may have caused.
import { Failure } from '../base/diagnostic.js';
import type { BuildSpec } from './builder.js';

export type AlteredSpec = Extract<BuildSpec, { purpose: 'instrumented' | 'optimized' }>;

const SYMPTOMS = ['build-failed', 'bolt-failed', 'test-failed', 'workload-failed', 'output-differs'];

/** A workload was stopped at its timeout. */
export class WorkloadTimeout extends Failure {}

export class Fault extends Failure {
  constructor(
    { diagnostic: { id, message, fix, detail } }: Failure,
    readonly spec: AlteredSpec,
  ) {
    super(id, message, fix, detail);
  }
}

export const isSymptom = (cause: unknown): cause is Failure =>
  cause instanceof Failure && SYMPTOMS.includes(cause.diagnostic.id);

/** What to throw in the place of `cause`, which ended the build of this spec or a check of it. */
export function blamed(cause: unknown, spec: BuildSpec): unknown {
  if (!isSymptom(cause) || cause instanceof Fault) return cause;
  // Instrumented code is slow by nature, and the cure for that would be to leave the hottest file out.
  const isAltered =
    spec.purpose === 'optimized' || (spec.purpose === 'instrumented' && !(cause instanceof WorkloadTimeout));
  return isAltered ? new Fault(cause, spec) : cause;
}
