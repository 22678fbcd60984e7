// Runs compilers under a CPU time limit, and records their CPU time, peak memory and environment.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { sum } from '../../base/collections.js';
import { isFile, remove } from '../../system/files.js';
import { temporaryFolder, type Environment } from '../../system/host.js';
import { isWindows } from '../../system/platform.js';
import { signalProcess } from '../../system/survivors.js';
import { childrenCpuSeconds, ProcessTable } from '../../system/process-usage.js';

/** `ulimit` is the fallback for stopping a compile on systems without /proc. */
const SCRIPT = `at=$1 limit=$2; shift 2
echo $$ >"$at.pid"
{ command -p env -0 >"$at.env"; ulimit -c 0; ulimit -t "$limit"; } 2>/dev/null
"$@"
status=$?; times >"$at.times"; exit $status`;

/** dash drops variables whose names are not identifiers, such as cargo's `CARGO_BIN_EXE_my-app`. */
const SHELL = isFile('/bin/bash') ? ['/bin/bash', '-p'] : ['/bin/sh'];
export const HAS_SHELL = !isWindows;
const POLL_MS = 100;
const GRACE_MS = 2000;
/** A compiler that uses no CPU time for this long has hung. */
const LEAST_STALL_SECONDS = 20;
const MOST_OF_THE_MEMORY = 0.8;

export interface TimeLimit {
  seconds: number;
  /** Sent to the busiest process first. */
  signal?: NodeJS.Signals;
}

export interface CompileUsage {
  seconds: number;
  stopped: boolean;
  peakBytes?: number;
  env: Environment;
}

interface Running {
  file: string;
  limit: TimeLimit;
  peakBytes: number;
  cpuSeconds: number;
  lastWorkedMs: number;
  stoppedMs?: number;
}

export class CompileMonitor {
  private readonly folder = temporaryFolder('watch');
  private readonly running = new Set<Running>();
  private readonly processes = new ProcessTable();
  private readonly timer = setInterval(() => this.poll(), POLL_MS).unref();
  private started = 0;

  /** `run` must prefix the compiler's command line with the arguments that it is given. */
  async over<T extends { status: number }>(
    limit: TimeLimit,
    run: (words: string[]) => Promise<T>,
  ): Promise<T & CompileUsage> {
    if (!HAS_SHELL) return unwatched(run);
    const file = path.join(this.folder, String(this.started++));
    const watched: Running = { file, limit, peakBytes: 0, cpuSeconds: 0, lastWorkedMs: performance.now() };
    const backstop = Math.ceil(limit.seconds) + 3;
    this.running.add(watched);
    const ending = await run([...SHELL, '-c', SCRIPT, 'sh', file, String(backstop)]).finally(() =>
      this.running.delete(watched),
    );
    const [times = '', env = ''] = ['times', 'env', 'pid'].map((suffix) => take(`${file}.${suffix}`));
    const seconds = Math.max(childrenCpuSeconds(times), watched.cpuSeconds);
    return {
      ...ending,
      seconds,
      stopped: ending.status !== 0 && (watched.stoppedMs !== undefined || seconds >= backstop - 1),
      peakBytes: watched.peakBytes || undefined,
      env: Object.fromEntries(
        env.split('\0').flatMap((pair) => (pair ? [pair.split(/=(.*)/s, 2)] : [])),
      ) as Environment,
    };
  }

  close(): void {
    clearInterval(this.timer);
    remove(this.folder);
  }

  private poll(): void {
    if (this.running.size === 0) return;
    this.processes.refresh();
    const now = performance.now();
    for (const watched of this.running) {
      const shell = parseInt(contentOf(`${watched.file}.pid`));
      const usages = shell > 1 ? this.processes.below(shell).sort((a, b) => b.cpuSeconds - a.cpuSeconds) : [];
      const cpuSeconds = sum(usages, (usage) => usage.cpuSeconds);
      if (usages.length === 0 || cpuSeconds !== watched.cpuSeconds) watched.lastWorkedMs = now;
      watched.cpuSeconds = cpuSeconds;
      watched.peakBytes = Math.max(watched.peakBytes, ...usages.map(({ peakBytes }) => peakBytes));

      const { seconds, signal = 'SIGKILL' } = watched.limit;
      const isOver =
        cpuSeconds >= seconds ||
        (now - watched.lastWorkedMs) / 1000 >= Math.max(seconds, LEAST_STALL_SECONDS) ||
        watched.peakBytes >= os.totalmem() * MOST_OF_THE_MEMORY;
      if (watched.stoppedMs === undefined && isOver && usages[0]) {
        watched.stoppedMs = now;
        // Signal only the busiest process, so that the compiler driver survives to remove its temporary files.
        signalProcess(usages[0].pid, signal);
      } else if (now - (watched.stoppedMs ?? now) > GRACE_MS) {
        for (const { pid } of usages) signalProcess(pid, 'SIGKILL');
      }
    }
  }
}

async function unwatched<T>(run: (words: string[]) => Promise<T>): Promise<T & CompileUsage> {
  const startedMs = performance.now();
  return { ...(await run([])), seconds: (performance.now() - startedMs) / 1000, stopped: false, env: {} };
}

const contentOf = (file: string) => (isFile(file) ? fs.readFileSync(file, 'utf8') : '');

/** Reads and deletes a file. The captured environment may contain secrets, so it must not stay on disk. */
function take(file: string): string {
  const content = contentOf(file);
  fs.rmSync(file, { force: true });
  return content;
}
