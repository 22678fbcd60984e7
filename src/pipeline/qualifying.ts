// All that an optimized build must pass before it may be measured or delivered.
import { Failure, note } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { needsOwnStrip } from '../recipes/bolt.js';
import type { Profile } from '../profile/profile.js';
import { lostDefences } from '../recipes/hardening.js';
import { requireBolt } from '../recipes/tools.js';
import { isLinked } from '../system/binaries.js';
import type { Artifact } from '../workspace/delivery.js';
import type { Snapshot } from '../workspace/snapshot.js';
import { accountForProfile } from './accounting.js';
import type { Build } from './build.js';
import { checkedArtifacts, runTests } from './deliver.js';
import type { ProfileUse } from './layers.js';
import type { Session } from './session.js';
import { refuseInstrumented, verifyBehaviour, type Observation } from './verify.js';

/** What builds are held against. */
export interface Reference {
  baseline: Build;
  expected: readonly Observation[];
  snapshot: Snapshot;
}

export async function verifyOptimized(
  session: Session,
  { baseline, expected, snapshot }: Reference,
  { optimized, use, profile }: { optimized: Build; use: ProfileUse; profile: Profile },
  minMatch?: number,
): Promise<Artifact[]> {
  await runTests(session, optimized);
  const artifacts = await checkedArtifacts(session, optimized, snapshot, () =>
    verifyBehaviour(session, baseline, expected, optimized),
  );
  const files = artifacts.map((artifact) => optimized.tree.path(artifact.path));
  const plainTwin = (file: string) => baseline.tree.path(optimized.tree.name(file));
  refuseInstrumented(session, files, plainTwin);

  const recipe = profile.recipe ?? session.config.recipe;
  for (const file of recipe ? files.filter((file) => isLinked(file) && isLinked(plainTwin(file))) : []) {
    const lost = await lostDefences(plainTwin(file), file, recipe?.compiler !== undefined, session.env);
    if (lost.length === 0) continue;
    const message = `With this recipe, ${optimized.tree.name(file)} loses ${lost.join(' and ')}.`;
    throw new Failure(
      'hardening-lost',
      message,
      "Ask for it in the build's own flags, or change the recipe.",
    );
  }
  const strippable = profile.bolt ? files.filter(needsOwnStrip).map((file) => optimized.tree.name(file)) : [];
  if (strippable.length > 0) {
    const message = `BOLT has rearranged ${listSome(strippable)}, which GNU strip would destroy.`;
    session.report(
      note('strip-with-llvm', message, `Strip with ${requireBolt(session.env).strip}, or in \`build\`.`),
    );
  }
  await accountForProfile(session, optimized, profile, { minMatch, tookFlags: use.tookFlags() });
  return artifacts;
}
