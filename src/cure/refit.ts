// Cures the compiles that lose their counts although their source, flags and compiler are those of the training.
//
// GCC places its counters after early inlining, which can go differently in the two phases: -fprofile-use enables options
// that `#pragma GCC optimize` then resets, and a function with other options than its caller is not inlined. The remedy
// changes what is counted, so a trial of it takes a new training. It is kept only if the match improves.
import { matchOf } from '../build/accounts.js';
import type { Build } from '../build/builder.js';
import { sum, unique } from '../base/collections.js';
import { Failure, warning, type Diagnostic } from '../base/diagnostic.js';
import { listSome, percent } from '../base/wording.js';
import type { Context } from '../context/context.js';
import { withCures, type Recipe } from '../ingredients/recipe.js';
import type { Cure } from '../ingredients/remedies.js';
import { remediesOf } from '../overrides/cures.js';
import { explainLosses } from '../profile/causes.js';
import type { Profile } from '../profile/profile.js';
import { describeCures } from '../recipe/cures.js';
import { makeCandidate, type Candidate, type Reference } from '../verify/candidate.js';
import { KEEP_THE_CURE } from './describe.js';

const REMEDY = 'no-early-inlining';
/** The share of all counts that is worth another training. The cure has to win back at least half as much. */
const LEAST_LOSS = 0.01;

/** Undefined if too little is lost that way. */
async function unexplainedLoss(
  build: Build,
  profile: Profile,
): Promise<{ match: number; cures: Cure[] } | undefined> {
  if (!build.ledger.compiles().some(({ usage }) => usage?.mismatched.length)) return undefined;
  const match = await matchOf(build, profile);
  const losers = [...explainLosses(match).causes].flatMap(([each, causes]) => {
    // This is the cause that is assumed when nothing is known to differ.
    const isUnexplained = causes.some(({ id, files }) => id === 'source-changed' && !files);
    const { toolchain, changes } = each.entry;
    const flags = remediesOf(toolchain.family)[REMEDY] ?? [];
    const isUntried = flags.some((flag) => !changes.some((change) => change.flags.includes(flag)));
    return isUnexplained && isUntried && each.isDelivered && each.trainedAs ? each : [];
  });
  if (losers.length === 0 || sum(losers, ({ counts }) => counts.lost) < LEAST_LOSS * match.total)
    return undefined;
  const files = unique(losers.map(({ entry }) => entry.sources[0].path)).sort();
  const cures = unique(losers.map(({ entry }) => entry.toolchain.family)).map((compiler): Cure => ({
    files,
    against: 'profile',
    remedy: { name: REMEDY, compiler },
  }));
  return { match: match.match, cures };
}

/** Without `train`, or if the cure fails in any way, the profile is used as it is. `cured` is the warning to give. */
export async function makeFittingCandidate(
  context: Context,
  reference: Reference,
  profile: Profile,
  train: ((recipe: Recipe) => Promise<Profile>) | undefined,
): Promise<{ candidate: Candidate; cured?: Diagnostic }> {
  const buildWith = (counts: Profile) =>
    reference.builder.build(context, { purpose: 'optimized', profile: counts });
  let build = await buildWith(profile);
  const loss = train && (await unexplainedLoss(build, profile));
  if (!loss) return { candidate: await makeCandidate(context, reference, build, profile) };
  build.close();
  const say = (text: string) => context.emit({ type: 'finding', text });
  const files = listSome(unique(loss.cures.flatMap((cure) => cure.files ?? [])));
  const problem = `The match was ${percent(loss.match)}: counts did not fit ${files}, with the same source and flags as in the training.`;
  say(`${problem} Training again, with this cure: ${describeCures(loss.cures)}.`);
  try {
    const retrained = await train(withCures(profile.recipe, loss.cures));
    build = await buildWith(retrained);
    const { match } = await matchOf(build, retrained);
    if (match >= loss.match + LEAST_LOSS / 2) {
      const message = `${problem} It is ${percent(match)} with the cure: ${describeCures(loss.cures)}. That suggests that \`#pragma GCC optimize\` or the \`optimize\` attribute makes GCC inline differently in the two phases.`;
      const candidate = await makeCandidate(context, reference, build, retrained);
      return { candidate, cured: warning('cured', message, KEEP_THE_CURE) };
    }
    build.close();
    say(`The match is ${percent(match)} with that cure, so the first profile is used.`);
  } catch (cause) {
    if (!(cause instanceof Failure) || context.signal.aborted) throw cause;
    say(`That cure fails, so the first profile is used: ${cause.diagnostic.message}`);
  }
  // The trial has replaced the first build's logs and ledger.
  build = await buildWith(profile);
  return { candidate: await makeCandidate(context, reference, build, profile) };
}
