// What a command uses, with all that it starts. See runtime/meter.c.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { sum } from '../../base/collections.js';
import { isFile } from '../../system/files.js';
import { helperProgram } from '../../store/helpers.js';
import type { Environment } from '../../system/host.js';
import { isLinux } from '../../system/platform.js';
import { readProcessFile } from '../../system/proc.js';
import { ProcessTable } from '../../system/process-usage.js';
import { ask, ProcessTree } from '../../system/processes.js';

const SOURCE = fileURLToPath(new URL('../runtime/meter.c', import.meta.url));

export interface Consumption {
  cpuSeconds: number;
  /** The resident memory of the largest process. */
  peakBytes: number;
}

export interface FinalConsumption extends Consumption {
  seconds: number;
  /** The part of `cpuSeconds` that the kernel spent. */
  kernelSeconds: number;
  /** How often its threads went to sleep. */
  waits: number;
}

/** The meter's program. Undefined on other systems than Linux, and where no C compiler builds for this machine. */
export async function meterProgram(env: Environment): Promise<string | undefined> {
  const program = isLinux ? await helperProgram('meter', [SOURCE], env) : undefined;
  // A cross compiler's program does not start.
  return program !== undefined && (await ask([program, 'clock'])).status === 0 ? program : undefined;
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

  /** Goes in front of the command's words. A server is followed into the background. */
  launcher(role: 'run' | 'serve', core = -1): string[] {
    return [this.program, role, this.report, String(core)];
  }

  /** The process that all of the command's processes are below. Undefined before its start and after its end. */
  pid(): number | undefined {
    const [pid, ...figures] = this.numbers();
    return figures.length === 0 ? pid : undefined;
  }

  /** Undefined if the command has not ended, or was killed outright. */
  final(): FinalConsumption | undefined {
    const [, seconds = 0, cpuSeconds = 0, kernelSeconds = 0, kilobytes = 0, waits] = this.numbers();
    return waits === undefined
      ? undefined
      : { seconds, cpuSeconds, kernelSeconds, peakBytes: kilobytes * 1024, waits };
  }

  /** Nothing before the command's start. `tries` bounds the wait for a moment in which none of its processes ends. */
  async soFar(tries = 3): Promise<Consumption> {
    const pid = this.pid();
    if (pid === undefined) return this.final() ?? { cpuSeconds: 0, peakBytes: 0 };
    const table = new ProcessTable();
    table.refresh();
    const processes = [table.usageOf(pid), ...table.below(pid)];
    const { stdout } = await ask([this.program, 'clock', ...processes.map((each) => String(each.pid))]);
    // One that has gone since has no clock, and was not yet among its parent's children that have ended.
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
