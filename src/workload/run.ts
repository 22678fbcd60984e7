// Runs one workload, with its server if it has one.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { duration } from '../base/wording.js';
import { WorkloadTimeout } from '../build/fault.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { Guard, Trace } from '../guard/trace.js';
import { chunks, createFile, statOf } from '../system/files.js';
import { shellCommand, type Environment } from '../system/host.js';
import { logExcerpt } from '../system/logs.js';
import { runToEnd, type Ending, type Launch } from '../system/processes.js';
import { shareCommand } from '../system/sharing.js';
import { Server } from './server.js';

/** A build that workloads run in. */
export interface Venue {
  /** As messages call it: "the baseline build". */
  title: string;
  root: string;
  env: Environment;
  signal: AbortSignal;
  guard: Guard;
  /** The file that `run` gets as its standard input. By default it gets none. */
  input?: string;
}

export interface WorkloadOptions {
  /** The path of its logs, less their suffix. */
  log: string;
  /** Follows all of its commands, and is the caller's to close. By default the workload has one of its own. */
  trace?: Trace;
  /** Follows `setup` in place of `trace`, to tell what `setup` does from what the rest does. */
  setupTrace?: Trace;
  /** Follows `serve` in place of `trace`, to tell the server's code from its client's. */
  serverTrace?: Trace;
  /** Called between `setup` and the rest, also where there is no `setup`. */
  afterSetup?: () => Promise<void> | void;
  /** Words to put in front of these commands, such as a meter's. */
  launchers?: { run?: readonly string[]; serve?: readonly string[] };
  /** Called once the server is ready. `rehearse` runs `run` an extra time, with its output in the log. */
  beforeRun?: (rehearse: () => Promise<unknown>) => Promise<void> | void;
  /** Gets the stderr of `run` apart from all else. The log has it too, once `run` has ended. */
  stderrFile?: string;
  /** Stands in for the shell line of `run`. */
  argv?: readonly string[];
  /** Also gets the output of `run`, as it comes. */
  echo?: (stream: 'stdout' | 'stderr', data: Buffer) => void;
  stdin?: Launch['stdin'];
  terminal?: Launch['terminal'];
  /** Called between the end of `run` and the stopping of the server. */
  beforeStop?: () => Promise<void>;
  /** Leaves the exit status to the caller. */
  anyStatus?: boolean;
}

export interface WorkloadRun extends Ending {
  stdoutFile: string;
  /** Has the stderr of `run`, and all that the other commands printed. */
  logFile: string;
  /** How many bytes it had when `run` began. */
  logStart: number;
  /** The server's status, if it crashed as it was stopped. */
  serverCrash?: number;
}

const READY_TIME_LIMIT = 60;

export const workloadFolder = (workload: Workload, root: string): string =>
  path.resolve(root, workload.cwd ?? '.');

export async function runWorkload(
  workload: Workload,
  venue: Venue,
  options: WorkloadOptions,
): Promise<WorkloadRun> {
  const trace = options.trace ?? venue.guard.trace();
  try {
    return await runCommands(workload, venue, options, trace);
  } finally {
    // A refused write is the cause of whatever else went wrong, so its failure replaces any other.
    try {
      options.setupTrace?.check();
      options.serverTrace?.check();
      trace.check();
    } finally {
      if (!options.trace) trace.close();
    }
  }
}

async function runCommands(
  workload: Workload,
  venue: Venue,
  options: WorkloadOptions,
  trace: Trace,
): Promise<WorkloadRun> {
  const cwd = workloadFolder(workload, venue.root);
  const [stdoutFile, log] = [`${options.log}.out`, `${options.log}.log`];
  const fail = (problem: string, fix: string) => workloadFailure(workload, venue, options.log, problem, fix);
  const [stdout, stderr] = [createFile(stdoutFile), createFile(log)];
  const launch = {
    cwd,
    env: { ...venue.env, ...workload.env },
    signal: venue.signal,
    stdout: stderr,
    stderr,
    sweep: true,
  };
  let server: Server | undefined;
  try {
    if (!statOf(cwd)?.isDirectory())
      throw fail(`has no folder ${workload.cwd ?? ''} to run in`, 'Correct its `cwd`.');
    if (workload.setup !== undefined) {
      const argv = [...(options.setupTrace ?? trace).launcher, ...shellCommand(workload.setup)];
      const { status } = await runToEnd(argv, launch);
      if (status !== 0) {
        throw fail(
          `could not be set up, as \`${shareCommand(workload.setup)}\` ended with status ${status}`,
          'Correct its `setup`.',
        );
      }
    }
    await options.afterSetup?.();
    const { echo, stdin, launchers } = options;
    if (workload.serve !== undefined) {
      const launcher = [...(options.serverTrace ?? trace).launcher, ...(launchers?.serve ?? [])];
      server = new Server(workload.serve, launcher, launch, fail);
    }
    await server?.waitUntil(workload.ready, trace.launcher, workload.timeout ?? READY_TIME_LIMIT);

    const run = async (launcher: readonly string[], streams: Partial<Launch>, stderrFile?: string) => {
      const own = openStreams(streams.stdin ? undefined : venue.input, stderrFile, stderr);
      const ending = await runToEnd(
        [...trace.launcher, ...launcher, ...(options.argv ?? shellCommand(workload.run))],
        { ...launch, ...streams, ...own.streams, signal: server?.signal ?? venue.signal },
        workload.timeout,
      ).finally(own.close);
      if (ending.timedOut) {
        const { id, message, fix, detail } = fail(
          `was stopped at its time limit of ${duration(workload.timeout ?? 0)}`,
          'If it is only slow, as instrumented code is, give it a longer `timeout`.',
        ).diagnostic;
        throw new WorkloadTimeout(id, message, fix, detail);
      }
      if (options.anyStatus || workload.status.includes(ending.status)) return ending;
      throw fail(
        `ended with status ${ending.status}`,
        'Make it succeed, or list that status in its `status`.',
      );
    };
    await options.beforeRun?.(() => run([], {}));
    const sink = (stream: 'stdout' | 'stderr', file: number) =>
      echo
        ? (data: Buffer) => {
            fs.appendFileSync(file, data);
            echo(stream, data);
          }
        : file;
    const logStart = fs.fstatSync(stderr).size;
    const ending = await run(
      launchers?.run ?? [],
      {
        stdin,
        terminal: options.terminal,
        stdout: sink('stdout', stdout),
        stderr: sink('stderr', stderr),
      },
      options.stderrFile,
    );
    await options.beforeStop?.();
    await server?.stop();
    return { ...ending, stdoutFile, logFile: log, logStart, serverCrash: server?.crash };
  } finally {
    await server?.stop();
    fs.closeSync(stdout);
    fs.closeSync(stderr);
  }
}

/** Each run reads the input from its start. */
function openStreams(input: string | undefined, stderrFile: string | undefined, log: number) {
  const streams = {
    ...(input !== undefined && { stdin: fs.openSync(input, 'r') }),
    ...(stderrFile !== undefined && { stderr: createFile(stderrFile) }),
  };
  function close(): void {
    for (const descriptor of Object.values(streams)) fs.closeSync(descriptor);
    if (stderrFile !== undefined) for (const chunk of chunks(stderrFile)) fs.appendFileSync(log, chunk);
  }
  return { streams, close };
}

function workloadFailure(
  workload: Workload,
  venue: Venue,
  log: string,
  problem: string,
  fix: string,
): Failure {
  const [name, command] = [
    workloadName(workload),
    shareCommand(workload.run, workloadFolder(workload, venue.root)),
  ];
  const subject = name.startsWith(command) ? `\`${name}\`` : `"${name}" (\`${command}\`)`;
  const logs = [`${log}.log`, `${log}.out`].map((file) => ({ file, excerpt: logExcerpt(file) }));
  const { file = `${log}.log`, excerpt } = logs.find((each) => each.excerpt.local !== '') ?? {};
  const message = `The workload ${subject} ${problem} in ${venue.title}. Its log is ${file}.`;
  return new Failure('workload-failed', message, fix, excerpt);
}
