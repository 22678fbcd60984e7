import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { join } from 'shlex';
import { SHARED_SERVICE } from './survivors.js';

/**
 * A shell that keeps a list, and kills everything on it when its stdin closes, as it does when pgokit is killed. An
 * entry is a pid, a process group, or an environment variable that marks processes. Marked processes are searched for
 * three times, because they may fork during a search.
 */
const SCRIPT = `
list=' ' commands=
while read -r action entry; do
  case $action in
    watch) list="$list$entry " ;;
    finally) commands="$commands$entry; " ;;
    forget) list="\${list%% $entry *} \${list#* $entry }" ;;
  esac
done
for entry in $list; do
  case $entry in *=*) ;; *) kill -s KILL -- "$entry" ;; esac
done
for entry in $list $list $list; do
  case $entry in *=*)
    for file in $(grep -lF "$entry" /proc/[0-9]*/environ); do
      process=\${file%/*}
      read -r name <"$process/comm"
      echo "$name" | grep -Eq '${SHARED_SERVICE.source}' || kill -s KILL "\${process##*/}"
    done ;;
  esac
done
eval "$commands"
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

/**
 * Makes sure that `target` does not outlive this process. It is a process's id, minus a group's id, or the
 * `NAME=value` that some processes have in their environment. Returns the way to call that off.
 */
export function killIfOrphaned(target: number | string): () => void {
  const pipe = (orders ??= startWatchdog());
  pipe.write(`watch ${target}\n`);
  return () => pipe.write(`forget ${target}\n`);
}

/** Runs `argv` when this process has ended and its commands have been killed, if `folder` still exists by then. */
export function cleanUpIfOrphaned(folder: string, argv: readonly string[]): void {
  (orders ??= startWatchdog()).write(`finally ${join(['test', '-d', folder])} && ${join([...argv])}\n`);
}
