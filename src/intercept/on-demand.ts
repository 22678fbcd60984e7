// A broker that starts when a shim needs it and stops when it is idle, for builds that pgokit does not start.
//
// The shims are pointed at a folder that looks like a running broker's. Its client script first notes the shim's pid in
// `callers`, and then follows the file `broker` to the real broker, which it starts if there is none. A broker that wants
// to stop does the same in reverse: it removes `broker`, and then looks for a live caller. So either the shim misses the
// broker and starts another, or the broker sees the shim and stays.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { orUndefined, succeeds } from '../base/attempts.js';
import {
  createFile,
  isFile,
  listFolder,
  makeFolder,
  readText,
  remove,
  searchFolders,
  statOf,
  tryReadJson,
  writeJson,
  writeWhole,
} from '../system/files.js';
import { exclusiveAddress, temporaryFolder, type Environment } from '../system/host.js';
import { tryLockAddress, type Unlock } from '../system/lock.js';
import { isWindows } from '../system/platform.js';
import { shellWord } from './shell.js';

const IDLE_MS = 30_000;
const POLL_MS = 100;
/** A broker that is asked to stop stays while a build is using it. */
const STOP_WAIT_MS = 3000;

/** Each variable that leads to the folder, with its value before and after. */
type Changes = Record<string, { before?: string; after?: string }>;

const clientScript = (folder: string, start: readonly string[]) => `
true >${shellWord(folder)}/callers/$$ || exit 1
for pgokit_attempt in 1 2 3; do
  { read -r pgokit_at <${shellWord(folder)}/broker; } 2>/dev/null && [ -p "$pgokit_at/calls" ] && . "$pgokit_at/client.sh"
  ${start.map(shellWord).join(' ')} </dev/null >&2 || exit 1
done
echo "pgokit: its server does not answer. See ${folder}/server.log" >&2
exit 1
`;

export class OnDemandBroker {
  constructor(readonly folder: string) {}

  /** A shim runs `script FOLDER`, which has to call `start`. */
  static create(script: string): OnDemandBroker {
    const broker = new OnDemandBroker(temporaryFolder('broker'));
    const start = [process.execPath, script, broker.folder];
    makeFolder(broker.file('callers'));
    // runtime/shim-client.cjs has the client for Windows.
    if (isWindows) writeJson(broker.file('start.json'), start);
    else {
      writeWhole(broker.file('client.sh'), clientScript(broker.folder, start));
      execFileSync('mkfifo', [broker.file('calls')], { stdio: 'pipe' });
    }
    return broker;
  }

  /** The one that a shim would call in this environment. */
  static in(env: Environment): OnDemandBroker | undefined {
    const folder =
      env.PGOKIT_BROKER ?? searchFolders(env.PATH).findLast((each) => /[/\\]broker-\w+$/.test(each));
    return folder !== undefined && isFile(path.join(folder, 'variables.json'))
      ? new OnDemandBroker(folder)
      : undefined;
  }

  file(name: string): string {
    return path.join(this.folder, name);
  }

  recordVariables(before: Environment, after: Environment): void {
    const changed = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
    const changes: Changes = Object.fromEntries(
      changed.map((name) => [name, { before: before[name], after: after[name] }]),
    );
    writeJson(this.file('variables.json'), changes);
  }

  /** Undoes the recorded changes, and keeps those that were made since. */
  withoutVariables(env: Environment): Environment {
    const { PATH, ...others } = tryReadJson(this.file('variables.json')) as Changes;
    const [before, after] = [searchFolders(PATH?.before), searchFolders(PATH?.after)];
    const kept = searchFolders(env.PATH).filter((each) => before.includes(each) || !after.includes(each));
    const undone = Object.entries(others).filter(([name, change]) => env[name] === change.after);
    return {
      ...env,
      ...Object.fromEntries(undone.map(([name, change]) => [name, change.before])),
      PATH: kept.join(path.delimiter),
    };
  }

  /**
   * Makes sure that the broker runs. Otherwise this starts Node with `args`, which has to call `serve`. Returns what that
   * process printed if it failed.
   */
  async start(args: readonly string[], env: Environment): Promise<string | undefined> {
    let unlock: Unlock | undefined;
    while (!(unlock = await this.tryLock('starting'))) await sleep(POLL_MS);
    try {
      while (await this.isRunning()) {
        if (isFile(this.file('broker'))) return undefined;
        await sleep(POLL_MS);
      }
      // A broker that was killed has left these.
      for (const name of ['broker', 'stop']) remove(this.file(name));
      const log = createFile(this.file('server.log'));
      const server = spawn(process.execPath, args, {
        cwd: path.parse(this.folder).root,
        env,
        detached: true,
        windowsHide: true,
        stdio: ['ignore', log, log],
      });
      await once(server, 'spawn');
      server.unref();
      while (!isFile(this.file('broker'))) {
        if ((server.exitCode ?? server.signalCode) !== null) return readText(this.file('server.log'));
        await sleep(POLL_MS / 4);
      }
      return undefined;
    } finally {
      unlock();
    }
  }

  /**
   * Sends the shims to the broker in the folder `real`, and returns when that is to be closed. `hasCalls` tells whether it
   * is in the middle of a call. If so and no shim is alive, the build was killed, and only closing frees its channels.
   */
  async serve(real: string, hasCalls: () => boolean, signal: AbortSignal): Promise<void> {
    // Held until the process ends, so that the next broker starts after this one has cleaned up.
    if (!(await this.tryLock('running'))) return;
    const publish = () => writeWhole(this.file('broker'), `${real}\n`);
    publish();
    let lastUse = performance.now();
    while (statOf(this.folder) && !signal.aborted) {
      await sleep(POLL_MS);
      if (listFolder(this.file('callers')).length > 0) lastUse = performance.now();
      if (this.hasCallers()) continue;
      if (!hasCalls() && !isFile(this.file('stop')) && performance.now() - lastUse < IDLE_MS) continue;
      remove(this.file('broker'));
      if (!this.hasCallers()) break;
      publish();
    }
    remove(this.file('broker'));
  }

  /** The next shim starts it again. */
  async stop(): Promise<void> {
    writeWhole(this.file('stop'), '');
    const deadline = performance.now() + STOP_WAIT_MS;
    while (isFile(this.file('broker')) && performance.now() < deadline) await sleep(POLL_MS / 4);
  }

  /** Also forgets the shims that have ended. */
  private hasCallers(): boolean {
    const callers = orUndefined(() => fs.readdirSync(this.file('callers'))) ?? [];
    const ended = callers.filter((pid) => !succeeds(() => process.kill(Number(pid), 0)));
    for (const pid of ended) remove(path.join(this.file('callers'), pid));
    return ended.length < callers.length;
  }

  private async isRunning(): Promise<boolean> {
    const unlock = await this.tryLock('running');
    unlock?.();
    return unlock === undefined;
  }

  private tryLock(purpose: string): Promise<Unlock | undefined> {
    return tryLockAddress(exclusiveAddress(`${path.basename(this.folder)}-${purpose}`));
  }
}

/** So that pgokit's other commands reach the real compilers from a shell that has the variables of `pgokit env`. */
export const withoutOnDemandBroker = (env: Environment): Environment =>
  OnDemandBroker.in(env)?.withoutVariables(env) ?? env;
