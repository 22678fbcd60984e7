// Runs one compile again, as the build ran it, within a budget.
import fs from 'node:fs';
import path from 'node:path';
import { sum } from '../../base/collections.js';
import type { Job } from '../../toolchains/family.js';
import { takeOut } from '../../overrides/removal.js';
import { isFile, makeFolder, writeWhole } from '../../system/files.js';
import { withTemporaryFolder, type Environment } from '../../system/host.js';
import { runToEnd } from '../../system/processes.js';
import type { Recording } from './timed-build.js';
import { HAS_SHELL, type TimeLimit, type CompileUsage, type CompileMonitor } from './watch.js';

export interface Replayed extends CompileUsage {
  status: number;
  /** The tail of its stdout and stderr. */
  said: string;
}

interface ReplayOptions extends TimeLimit {
  env?: Environment;
  /** Called with the tail of the output whenever more arrives. */
  listen?(said: string): void;
}

/** The build's job server and broker no longer exist, and translated compiler output could not be parsed. */
const AFTER_THE_BUILD = {
  MAKEFLAGS: undefined,
  MFLAGS: undefined,
  CARGO_MAKEFLAGS: undefined,
  PGOKIT_BROKER: undefined,
  LANGUAGE: 'C',
  LC_MESSAGES: 'C',
};
const LONGEST_COMMAND = HAS_SHELL ? 100_000 : 8000;
const KEPT_REPORT = 1 << 22;
const KEPT_PROGRESS = 1 << 15;

export class Replayer {
  constructor(
    private readonly recording: Recording,
    private readonly watch: CompileMonitor,
    private readonly signal: AbortSignal,
    private readonly deadlineMs: number,
  ) {}

  secondsLeft(): number {
    return Math.max(0, (this.deadlineMs - performance.now()) / 1000);
  }

  run(job: Job, options: ReplayOptions): Promise<Replayed> {
    const { recording, watch, signal } = this;
    for (const [file, content] of recording.sources) if (!isFile(file)) writeWhole(file, content);
    makeFolder(path.dirname(path.resolve(makeFolder(job.cwd), job.step.output)));
    const env = { ...recording.env, ...AFTER_THE_BUILD, ...options.env };
    let said = '';
    const hear = (data: Buffer) => {
      said = (said + data.toString()).slice(options.listen ? -KEPT_PROGRESS : -KEPT_REPORT);
      options.listen?.(said);
    };
    const limit = { signal: options.signal, seconds: Math.min(options.seconds, this.secondsLeft()) };
    return withTemporaryFolder('replay', async (folder) => {
      const args = commandLine(job, path.join(folder, 'arguments'));
      const launch = { cwd: job.cwd, env, signal, stdout: hear, stderr: hear };
      // On a busy machine the budget runs out before the CPU time does.
      const ended = await watch.over(limit, (words) =>
        runToEnd(
          [...words, ...recording.head, ...args],
          launch,
          HAS_SHELL ? this.secondsLeft() + 3 : limit.seconds,
        ),
      );
      return { ...ended, stopped: ended.stopped || ended.timedOut, said };
    });
  }
}

function commandLine({ args, toolchain: { family } }: Job, responseFile: string): readonly string[] {
  const { optimizer } = family;
  const words = optimizer?.keepsWork ? takeOut(args, optimizer.parse, optimizer.keepsWork).kept : args;
  if (!family.responseFiles || sum(words, ({ length }) => length + 1) < LONGEST_COMMAND) return words;
  fs.writeFileSync(responseFile, family.responseFiles.join(words));
  return [`@${responseFile}`];
}
