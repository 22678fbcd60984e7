import { has } from './needs.js';

export const AS_ORDINARY_USER =
  process.getuid() === 0 ? ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'] : [];

export const HAS_NAMESPACES = has('namespaces');
