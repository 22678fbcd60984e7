// Keeps the counts of the last training where a new one differs from it only by chance.
//
// Threads, hash seeds and addresses make most programs count a little differently in each run. A compiler takes its hot
// cut-off from the whole profile, so any difference would make every file of the optimized build miss the cache of compiles.
// The training itself always runs, because nothing shows which files outside the project it reads.
//
// A warm cache has to deliver what an empty one does. So old counts are kept only once the same build has been seen to count
// differently in two trainings: no two runs from an empty cache would then deliver the same bytes either.
import { succeeds } from '../base/attempts.js';
import { codeId } from '../binary/code-id.js';
import type { Build } from '../build/builder.js';
import type { ReuseTotals } from '../build/reuse/compile-cache.js';
import { countsDigest } from '../build/spec.js';
import type { Context } from '../context/context.js';
import { unitKey } from '../intercept/ledger.js';
import { compareWorkloads, differInValues, runsMore } from '../profile/overlap.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { unitsOf } from '../profile/units.js';
import { compileCacheBytes, compileStore } from '../store/store.js';
import { isFile } from '../system/files.js';
import { contentDigest } from '../workspace/snapshot.js';
import { ProfileAccumulator, trainingItems } from './accumulator.js';
import { ignoreFailedWorkload } from './sampling.js';

/** Two trainings are the same if this share of their counts is in the same places, and their totals are as close. */
const LEAST_OVERLAP = 0.98;
/** An edit to these shows in the code. */
const SOURCE = /\.(c|cc|cpp|cxx|h|hh|hpp|hxx|rs)$/;

/** A second training is worth its time if it is this short, or shorter than the build that it may save. */
const SHORT_TRAINING_SECONDS = 30;

interface SavedCounts extends Pick<Profile, 'counts' | 'workloads'> {
  /** Two trainings of one build have given different counts. */
  varies: boolean;
}

/** `instrumented` is the build that was just trained, in `seconds`. Counts are kept only for the same code, workloads and data. */
export async function keepCountsIfAlike(
  context: Context,
  baseline: Build,
  { instrumented, fresh, seconds }: { instrumented: Build; fresh: Profile; seconds: number },
  totals: ReuseTotals,
): Promise<Profile> {
  const { env, state, config, input } = context;
  if (compileCacheBytes(env) === 0 || !baseline.snapshot || input !== undefined || config.train_on_build)
    return fresh;
  const programs = baseline.ledger.links().map(({ output }) => baseline.tree.path(output));
  const steps = instrumented.ledger.succeeded().toSorted((a, b) => (unitKey(a) < unitKey(b) ? -1 : 1));
  const key = {
    owner: state.id,
    name: 'the last counts',
    inputs: {
      'the training': [trainingItems(config), fresh.recipe, fresh.settings],
      'the data': contentDigest(baseline.snapshot, (name) => SOURCE.test(name)),
      'the code': programs
        .sort()
        .filter(isFile)
        .map((file) => codeId(file, { scope: 'loaded' })),
      'the counters': steps.map((step) => [
        step.toolchain.version,
        step.stamps,
        step.instrumentedNames,
        step.notes,
      ]),
    },
  };
  const store = compileStore(env);
  const save = ({ counts, workloads }: Profile, varies: boolean) =>
    succeeds(() => store.put<SavedCounts>(key, {}, { counts, workloads, varies }));
  const found = store.get<SavedCounts>(key);
  const { varies = false, ...saved } = 'facts' in found ? found.facts : {};
  const earlier = { ...fresh, ...saved };
  if ('facts' in found && areSame(earlier, fresh)) return fresh;
  const mayRepeat = seconds <= Math.max(SHORT_TRAINING_SECONDS, baseline.seconds);
  const isChance =
    'facts' in found &&
    areAlike(earlier, fresh) &&
    (varies || (mayRepeat && (await countsDifferently(context, instrumented, fresh))));
  if (!isChance) {
    save(fresh, varies);
    return fresh;
  }
  if (!varies) save(earlier, true);
  totals.keptCounts = true;
  const trained = new Set(fresh.units.map(unitKey));
  const compiles = instrumented.ledger.compiles().filter((entry) => trained.has(unitKey(entry)));
  return { ...earlier, units: unitsOf(earlier, compiles) };
}

const areSame = (a: Profile, b: Profile) => countsDigest(a.counts) === countsDigest(b.counts);

/** Trains again. If that fails or does other work, as it may on the files that the first training left, it shows nothing. */
async function countsDifferently(context: Context, build: Build, first: Profile): Promise<boolean> {
  const again = new ProfileAccumulator(
    { ...context, report: () => undefined },
    trainingItems(context.config),
  );
  const second = await context.stage('second training', () =>
    again.add(build, true).then(() => again.profile, ignoreFailedWorkload),
  );
  return second !== undefined && !areSame(first, second) && areAlike(first, second);
}

/** Code with few counts hardly moves the overlap, but a compiler treats code with none as cold. */
function areAlike(earlier: Profile, fresh: Profile): boolean {
  const totals = [totalCounts(earlier), totalCounts(fresh)];
  return (
    Math.min(...totals) >= LEAST_OVERLAP * Math.max(...totals) &&
    compareWorkloads(earlier, fresh).overlap >= LEAST_OVERLAP &&
    !runsMore(fresh, earlier) &&
    !differInValues(fresh, earlier)
  );
}
