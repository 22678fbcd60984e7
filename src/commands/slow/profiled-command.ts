import type { BuildSpec } from '../../build/builder.js';
import { scratchFor, type Context } from '../../context/context.js';
import { layersFor } from '../../build/layers.js';
import { openGroup } from '../../train/groups.js';
import type { Profile } from '../../profile/profile.js';
import type { Job } from '../../toolchains/family.js';
import { stackLayers } from '../../toolchains/job.js';
import type { ProfiledBuild } from './findings.js';
import type { Recording } from './timed-build.js';

/** The command that a compile gets in an instrumented or optimized build. Runs that build's layers, but no compiler. */
export async function commandIn(
  context: Context,
  purpose: ProfiledBuild,
  { job, tree }: Recording,
  profile: Profile | undefined,
): Promise<Job | undefined> {
  const { config } = context;
  const group = openGroup(config);
  const spec: BuildSpec | undefined =
    purpose === 'instrumented'
      ? {
          purpose,
          recipe: config.recipe ?? {},
          group: { ...group, settings: profile?.settings ?? group.settings },
        }
      : profile && { purpose, profile };
  if (!spec) return undefined;
  const { stack } = layersFor(context, spec, { tree, slot: 'replay', profileFolder: scratchFor(context) });
  const seen: Job[] = [];
  await stackLayers(stack.layers, (last) => {
    seen.push(last);
    return Promise.resolve({ job: last, status: 0, stderr: '', seconds: 0, cpuSeconds: 0, facts: {} });
  })(job);
  return seen[0];
}
