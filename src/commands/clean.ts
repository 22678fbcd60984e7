import { recoverRuns } from '../guard/recovery.js';
import { compileStore } from '../store/store.js';
import { lockProject } from '../workspace/lock.js';
import type { Result } from './result.js';
import { operate, type Options } from './operate.js';

/** Removes the state folder and the project's private copies and cached compiles. */
export const clean = (options: Options = {}): Promise<Result> =>
  operate('clean', options, async ({ state, env, defer, signal, report }) => {
    defer(await lockProject(state));
    await recoverRuns(state, report);
    compileStore(env).deleteOwnedBy(state.id);
    await state.remove(signal);
  });
