// The command that a compile gets in an instrumented or an optimized build.
import { stackLayers, type Job } from '../../intercept/job.js';
import { freshUseFolder, instrumenting, optimizing } from '../../pipeline/layers.js';
import type { Session } from '../../pipeline/session.js';
import { openPass } from '../../pipeline/steps.js';
import type { Profile } from '../../profile/profile.js';
import type { Tree } from '../../workspace/tree.js';
import type { ProfiledBuild } from './findings.js';

/** Passes a job through that build's layers, and keeps what they would have run first. */
export async function commandIn(
  build: ProfiledBuild,
  job: Job,
  { session, tree, profile }: { session: Session; tree: Tree; profile: Profile | undefined },
): Promise<Job | undefined> {
  const pass = openPass(session, undefined);
  const phase =
    build === 'instrumented'
      ? instrumenting(session, tree, { ...pass, settings: profile?.settings ?? pass.settings })
      : profile && optimizing(session, tree, profile, freshUseFolder(session)).phase;
  if (!phase) return undefined;
  const seen: Job[] = [];
  await stackLayers(phase.layers, (last) => {
    seen.push(last);
    return Promise.resolve({ job: last, status: 0, stderr: '', seconds: 0, cpuSeconds: 0, facts: {} });
  })(job);
  return seen[0];
}
