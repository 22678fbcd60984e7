// A planned build, and the build that comes of it.
import type { ProfileGroup } from '../formats/format.js';
import type { Instrumentation } from '../formats/instrumentation.js';
import type { Ledger } from '../intercept/ledger.js';
import type { Profile } from '../profile/profile.js';
import type { Layer } from '../toolchains/job.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { Guard } from '../guard/trace.js';
import type { Environment } from '../system/host.js';
import type { Tree } from '../workspace/tree.js';
import type { Context } from '../context/context.js';

export type BuildSpec = Readonly<
  (
    | {
        /** A baseline also probes each compiler when it first appears, so that a missing part shows at once. */
        purpose: 'baseline' | 'plain';
      }
    | {
        purpose: 'instrumented';
        recipe: Recipe;
        group: ProfileGroup;
        /** The counts of the rounds before this one. */
        profile?: Profile;
      }
    | { purpose: 'optimized'; profile: Profile }
  ) & {
    /** A command's own layers, outside and inside those of the profile. */
    layers?: (tree: Tree) => { outer?: Layer[]; inner?: Layer[] };
    /** Names its stage, log and ledger. By default, its purpose does. */
    name?: string;
  }
>;

export const buildName = (spec: BuildSpec): string =>
  spec.name ?? (spec.purpose === 'instrumented' ? `${spec.purpose}${spec.group.suffix}` : spec.purpose);

/** Its shims stay active until it is closed, since workloads such as `cargo bench` and `make check` compile. */
export interface Build {
  spec: BuildSpec;
  name: string;
  /** What messages call it: "the baseline build". */
  title: string;
  root: string;
  env: Environment;
  signal: AbortSignal;
  guard: Guard;
  /** The file that a workload's `run` command reads as stdin. */
  input?: string;
  tree: Tree;
  ledger: Ledger;
  instrumentation: Instrumentation | undefined;
  /** Whether it asked for its flags, and so may have compiled past the shims. */
  tookFlags(): boolean;
  close(): void;
}

/** Runs the project's build, in a private copy or in place. */
export interface Builder {
  build(context: Context, spec: BuildSpec): Promise<Build>;
}

export function instrumentationOf({ instrumentation, title }: Build): Instrumentation {
  if (!instrumentation) throw new Error(`${title} is not instrumented`);
  return instrumentation;
}
