// The one ingredient of a recipe that Go has: more room for the heap, so that the collector runs less often.
//
// It changes the one statement of the runtime that sets the size at which the next collection is due. Calling
// `debug.SetGCPercent` in its place could neither bound the memory in bytes nor tell what the program has set itself.
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { shortDigest } from '../../base/digest.js';
import { isFile, readText, writeWhole } from '../../system/files.js';
import { cacheFolder } from '../../system/host.js';
import type { Job, RecipeSupport } from '../family.js';
import { BY_RECIPE } from '../job.js';
import { goOf, outsideModuleCache, ownOverlay, withSoleFlag } from './overlay.js';
import type { GoStep } from './plan.js';

const SETS_GOAL = 'c.gcPercentHeapGoal.Store(gcPercentHeapGoal)';

/** Takes the text of runtime/mgcpacer.go. Its lines keep their numbers, by which a profile finds them. */
const pacerWithRoom = (pacer: string, megabytes: number): string =>
  `${pacer.replace(SETS_GOAL, 'c.gcPercentHeapGoal.Store(gcPercentHeapGoal + c.pgokitRoom())')}
func (c *gcControllerState) pgokitRoom() uint64 {
	if c.gcPercent.Load() != 100 || c.memoryLimit.Load() != 1<<63-1 || gogetenv("GOGC") != "" || gogetenv("GOMEMLIMIT") != "" {
		return 0
	}
	return ${megabytes} * 1000 * 1000
}
`;

/** The file lasts, because the job runs after the recipe has been applied. */
function cachedFile(name: string, text: string): string {
  const file = path.join(cacheFolder('go-overlays'), `pgokit-${shortDigest(text)}-${name}`);
  if (!isFile(file)) writeWhole(file, text);
  return file;
}

function withHeapRoom(given: Job, megabytes: number): Job {
  const [{ job, root }, go] = [outsideModuleCache(given), goOf(given)];
  const [overlay, pacerFile] = [ownOverlay(go), path.join(root, 'src/runtime/mgcpacer.go')];
  const pacer = readText(overlay.get(pacerFile) ?? pacerFile);
  if (!pacer.includes(SETS_GOAL))
    throw new Failure(
      'bad-recipe',
      `pgokit does not know the collector of ${go.settings.GOVERSION}, so it cannot give the heap more room.`,
      'Take `go_heap` out of the recipe, and set GOGC where the program runs.',
    );
  overlay.set(pacerFile, cachedFile('mgcpacer.go', pacerWithRoom(pacer, megabytes)));
  const file = cachedFile('overlay.json', JSON.stringify({ Replace: Object.fromEntries(overlay) }));
  const step: GoStep = { ...job.step, go: { ...go, overlay: file } };
  return { ...withSoleFlag(job, '-overlay', file, 'more room for the heap', BY_RECIPE), step };
}

export const goRecipes: RecipeSupport = {
  follow: (job, { go_heap: megabytes }) => (megabytes ? withHeapRoom(job, megabytes) : job),
  spell: () => [],
  addSwitch: (job) => job,
  usualSwitches: [],
};
