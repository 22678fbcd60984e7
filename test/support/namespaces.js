import { spawnSync } from 'node:child_process';

const succeeds = (line) => spawnSync('sh', ['-c', line]).status === 0;
const isRoot = process.getuid() === 0;

export const AS_ORDINARY_USER = isRoot ? ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'] : [];

/** A default Docker container has neither. */
export const HAS_NAMESPACES = succeeds(isRoot ? 'unshare -m true' : 'unshare -rm true');
export const USERS_HAVE_NAMESPACES = succeeds(`${AS_ORDINARY_USER.join(' ')} unshare -rm true`);
