// The two things that the rest of pgokit knows of building: a builder, and the build that it makes.
import type { Context } from '../context/context.js';
import type { Instrumentation } from '../formats/instrumentation.js';
import type { Guard } from '../guard/trace.js';
import type { Environment } from '../system/host.js';
import type { BuiltTree } from './artifacts.js';
import type { Inventory } from './inventory.js';
import type { BuildPlan, BuildRequest } from './spec.js';

/** Its shims stay active until it is closed, because workloads such as `cargo bench` and `make check` compile too. */
export interface Build extends Pick<BuildPlan, 'spec' | 'profile'>, BuiltTree {
  name: string;
  /** What messages call it: "the baseline build". */
  title: string;
  root: string;
  env: Environment;
  signal: AbortSignal;
  guard: Guard;
  /** The file that a workload's `run` command reads as stdin. */
  input?: string;
  /** Its binaries and artifacts. Empty until something that needs them calls `list`. */
  inventory: Inventory;
  /** How long it took to make in a private copy, even if an earlier run made it. 0 for a build in place. */
  seconds: number;
  instrumentation: Instrumentation | undefined;
  /** Whether the build ran `pgokit flags`, and so may have compiled without the shims. */
  tookFlags(): boolean;
  close(): void;
}

/** Runs the project's build command, in a private copy or in place. */
export interface Builder {
  build(context: Context, request: BuildRequest): Promise<Build>;
}

export function instrumentationOf({ instrumentation, title }: Build): Instrumentation {
  if (!instrumentation) throw new Error(`${title} is not instrumented`);
  return instrumentation;
}
