// Lets one command at a time work on a project.
import { Failure } from '../base/diagnostic.js';
import { exclusiveAddress } from '../system/host.js';
import { tryLock, tryLockAddress, type Unlock } from '../system/lock.js';
import { isLinux } from '../system/platform.js';
import type { State } from './state.js';

/**
 * The address keeps out the processes of this machine, whichever cache they use. On Linux it belongs to one network
 * namespace, so the project's folder in the cache is locked too, against containers that share it.
 */
export async function lockProject(state: State): Promise<Unlock> {
  const unlockAddress = await tryLockAddress(exclusiveAddress(state.id));
  const unlockCache = unlockAddress && isLinux ? await tryLock(state.privateFolder()) : () => undefined;
  if (unlockAddress && unlockCache)
    return () => {
      unlockCache();
      unlockAddress();
    };
  unlockAddress?.();
  throw new Failure(
    'already-running',
    'Another pgokit is already running in this project.',
    'Wait for it, or stop it.',
  );
}
