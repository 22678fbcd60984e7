import { planBuild, type BuildRequest } from '../../build/spec.js';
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
  const request: BuildRequest | undefined =
    purpose === 'instrumented'
      ? {
          purpose,
          recipe: config.recipe ?? {},
          group: { ...group, settings: profile?.settings ?? group.settings },
        }
      : profile && { purpose, profile };
  if (!request) return undefined;
  const { stack } = layersFor(context, planBuild(request), {
    tree,
    slot: 'replay',
    profileFolder: scratchFor(context),
  });
  const seen: Job[] = [];
  await stackLayers(stack.layers, (last) => {
    seen.push(last);
    return Promise.resolve({ job: last, status: 0, stderr: '', seconds: 0, cpuSeconds: 0, facts: {} });
  })(job);
  return seen[0];
}
