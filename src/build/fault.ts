// Marks the failures that pgokit's own flags may have caused, so that a cure can be searched for.
import { Failure } from '../base/diagnostic.js';
import type { Profile } from '../profile/profile.js';
import { isCurable } from '../recipe/failure-kinds.js';
import type { BuildPlan, BuildSpec } from './spec.js';

/** A workload was stopped at its timeout. */
export class WorkloadTimeout extends Failure {}

/** A failure of an instrumented or optimized build, or of a check in one. */
export class Fault extends Failure {
  readonly spec: BuildSpec;
  readonly profile: Profile | undefined;

  constructor({ diagnostic }: Failure, build: Pick<BuildPlan, 'spec' | 'profile'>) {
    super(diagnostic.id, diagnostic.message, diagnostic.fix, diagnostic.detail);
    this.spec = build.spec;
    this.profile = build.profile;
  }
}

/** What to throw in place of `cause`, which ended this build or a check of it. */
export function blamed(cause: unknown, build: Pick<BuildPlan, 'spec' | 'profile'>): unknown {
  if (!isCurable(cause) || cause instanceof Fault) return cause;
  const { purpose } = build.spec;
  // Instrumented code is always slow, and the "cure" for a timeout would be to leave the hottest file uninstrumented.
  const isFault =
    purpose === 'optimized' || (purpose === 'instrumented' && !(cause instanceof WorkloadTimeout));
  return isFault ? new Fault(cause, build) : cause;
}
