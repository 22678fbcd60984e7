// Measures the time and memory of a command and all its descendants. Node cannot get a child's rusage, so runtime/meter.c
// runs in front of the command. system/process-usage.ts says when the other two sources of CPU time are used.
import fs from 'node:fs';
import { sum } from '../base/collections.js';
import { isFile } from '../system/files.js';
import { helperProgram } from '../store/helpers.js';
import type { Environment } from '../system/host.js';
import { isLinux } from '../system/platform.js';
import { readProcessFile } from '../system/proc.js';
import { ProcessTable } from '../system/process-usage.js';
import { runAndCapture, ProcessTree } from '../system/processes.js';
import { runtimeFile } from '../system/runtime-files.js';

const SOURCE = runtimeFile('meter.c');

export interface Usage {
  cpuSeconds: number;
  /** The resident memory of the largest process. */
  peakBytes: number;
}

export interface FinalUsage extends Usage {
  seconds: number;
  /** The part of `cpuSeconds` that the kernel spent. */
  kernelSeconds: number;
  /** How often its threads went to sleep. */
  waits: number;
}

/** The meter's executable. Undefined on systems other than Linux, and where no C compiler builds for this machine. */
export async function meterProgram(env: Environment): Promise<string | undefined> {
  const program = isLinux ? await helperProgram('meter', [SOURCE], env) : undefined;
  // If a cross compiler built it, it does not start.
  return program !== undefined && (await runAndCapture([program, 'clock'])).status === 0
    ? program
    : undefined;
}

/** The last core that this process may run on. */
export const lastCore = (): number =>
  Number(/^Cpus_allowed_list:.*?(\d+)$/m.exec(readProcessFile(process.pid, 'status'))?.[1] ?? 0);

export async function keepCoreBusy(program: string, core: number, until: Promise<void>): Promise<void> {
  const ignore = () => undefined;
  const spinner = new ProcessTree([program, 'spin', String(core)], { stdout: ignore, stderr: ignore });
  await until;
  await spinner.stop();
}

/** Meters one command. */
export class Meter {
  constructor(
    private readonly program: string,
    private readonly report: string,
  ) {}

  /** The arguments to put in front of the command line. A server is followed into the background. */
  launcher(role: 'run' | 'serve', core = -1): string[] {
    return [this.program, role, this.report, String(core)];
  }

  /** The ancestor of all the command's processes. Undefined before its start and after its end. */
  pid(): number | undefined {
    const [pid, ...figures] = this.numbers();
    return figures.length === 0 ? pid : undefined;
  }

  /** Undefined if the command has not ended, or if the meter got SIGKILL. */
  final(): FinalUsage | undefined {
    const [, seconds = 0, cpuSeconds = 0, kernelSeconds = 0, kilobytes = 0, waits] = this.numbers();
    return waits === undefined
      ? undefined
      : { seconds, cpuSeconds, kernelSeconds, peakBytes: kilobytes * 1024, waits };
  }

  /** The usage up to now, which is zero before the start. The reading is retried if a process ends during it. */
  async soFar(tries = 3): Promise<Usage> {
    const pid = this.pid();
    if (pid === undefined) return this.final() ?? { cpuSeconds: 0, peakBytes: 0 };
    const table = new ProcessTable();
    table.refresh();
    const processes = [table.usageOf(pid), ...table.below(pid)];
    const { stdout } = await runAndCapture([
      this.program,
      'clock',
      ...processes.map((each) => String(each.pid)),
    ]);
    // A process that has just ended has no clock any more, and its parent's total for its children was read too early.
    if (tries > 1 && processes.some((each) => !fs.existsSync(`/proc/${each.pid}`)))
      return this.soFar(tries - 1);
    return (
      this.final() ?? {
        cpuSeconds: Number(stdout) + sum(processes, (each) => each.childrenCpuSeconds),
        peakBytes: Math.max(...processes.map((each) => each.peakBytes)),
      }
    );
  }

  private numbers(): number[] {
    return isFile(this.report) ? (fs.readFileSync(this.report, 'utf8').match(/\S+/g) ?? []).map(Number) : [];
  }
}
