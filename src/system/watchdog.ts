import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import type { Writable } from 'node:stream';

// Keeps a list of process groups, and kills those still on it when its input ends, as it does when pgokit is killed.
const SCRIPT = `
groups=' '
while read -r action group; do
  case $action in
    watch) groups="$groups$group " ;;
    forget) groups="\${groups%% $group *} \${groups#* $group }" ;;
  esac
done
for group in $groups; do kill -s KILL -- "-$group"; done
`;

let orders: Writable | undefined;

function startWatchdog(): Writable {
  const watchdog = spawn('/bin/sh', ['-c', SCRIPT], {
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watchdog.unref();
  if (watchdog.stdin instanceof Socket) watchdog.stdin.unref();
  return watchdog.stdin.on('error', () => undefined);
}

/** Comes before a command starts, or a kill in the time that this takes would leave the command running. */
export const readyWatchdog = (): Writable => (orders ??= startWatchdog());

/** Makes sure that the group does not outlive this process. Returns the way to call that off. */
export function killIfOrphaned(group: number): () => void {
  const pipe = readyWatchdog();
  pipe.write(`watch ${group}\n`);
  return () => pipe.write(`forget ${group}\n`);
}
