// Keeps the counts of the last training where a new one differs from it only by chance.
//
// Threads, hash seeds and addresses make most programs count a little differently in each run. A compiler takes its hot
// cut-off from the whole profile, so any difference would make every file of the optimized build miss the cache of compiles.
// The training itself always runs, because nothing shows which files outside the project it reads.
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
import { trainingItems } from './accumulator.js';

/** Two trainings are the same if this share of their counts is in the same places, and their totals are as close. */
const LEAST_OVERLAP = 0.98;
/** An edit to these shows in the code. */
const SOURCE = /\.(c|cc|cpp|cxx|h|hh|hpp|hxx|rs)$/;

type SavedCounts = Pick<Profile, 'counts' | 'workloads'>;

/** `instrumented` is the build that was just trained. Counts are kept only for the same code, workloads and data. */
export function withSteadyCounts(
  context: Context,
  baseline: Build,
  instrumented: Build,
  fresh: Profile,
  totals: ReuseTotals,
): Profile {
  const { env, state, config, input } = context;
  if (compileCacheBytes(env) === 0 || !baseline.snapshot || input !== undefined) return fresh;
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
  const trained = new Set(fresh.units.map(unitKey));
  const compiles = instrumented.ledger.compiles().filter((entry) => trained.has(unitKey(entry)));
  const found = store.get<SavedCounts>(key);
  const earlier = 'facts' in found && { ...fresh, ...found.facts };
  if (earlier && areAlike(earlier, fresh)) {
    if (countsDigest(earlier.counts) !== countsDigest(fresh.counts)) totals.keptCounts = true;
    return { ...earlier, units: unitsOf(earlier, compiles) };
  }
  succeeds(() => store.put<SavedCounts>(key, {}, { counts: fresh.counts, workloads: fresh.workloads }));
  return fresh;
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
