import { recoverRuns } from '../guard/recovery.js';
import { lockProject } from '../workspace/lock.js';
import type { Result } from './result.js';
import { operate, type Options } from './operate.js';

/** Removes the state folder and the project's private copies. */
export const clean = (options: Options = {}): Promise<Result> =>
  operate('clean', options, async ({ state, defer, signal, report }) => {
    defer(await lockProject(state));
    await recoverRuns(state, report);
    await state.remove(signal);
  });
