// Starts the commands of one workload in order: `setup`, `serve`, `ready` and `run`. No process outlives the call.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { duration } from '../base/wording.js';
import type { Build } from '../build/builder.js';
import { WorkloadTimeout } from '../build/fault.js';
import { workloadName, type Workload } from '../config/schema.js';
import { chunks, createFile, readRange, statOf } from '../system/files.js';
import { shellCommand, type Environment } from '../system/host.js';
import { logExcerpt } from '../system/logs.js';
import { runToEnd, type Launch } from '../system/processes.js';
import { shareCommand } from '../system/sharing.js';
import type { RunRecord, WorkloadOptions } from './runner.js';
import { Server } from './server.js';

/** How the runner takes part, in the order of the calls. */
interface RunHooks {
  /** The arguments in front of each command. `untimed` is for `ready` and for a warm-up. */
  launchers: Record<'setup' | 'serve' | 'untimed' | 'run', readonly string[]>;
  onStart: Launch['onStart'];
  /** May change the environment of the later commands. */
  afterSetup(env: Environment): void;
  whenReady(): void;
  beforeRun(): Promise<void>;
  /** The server is still running. */
  afterRun(): Promise<void>;
}

const READY_TIMEOUT_SECONDS = 60;
/** A compressor's output may run to gigabytes, and scores are printed at the end. */
const TAIL_BYTES = 4 << 20;

export const workloadFolder = (workload: Workload, root: string): string =>
  path.resolve(root, workload.cwd ?? '.');

export async function runCommands(
  build: Build,
  workload: Workload,
  options: WorkloadOptions,
  { launchers, ...hooks }: RunHooks,
): Promise<Pick<RunRecord, 'status' | 'seconds' | 'serverCrash' | 'stdout' | 'stderr'>> {
  const cwd = workloadFolder(workload, build.root);
  const [stdoutFile, logFile] = [`${options.log}.out`, `${options.log}.log`];
  const [stdout, log] = [createFile(stdoutFile), createFile(logFile)];
  const env = { ...build.env, ...workload.env };
  const launch = {
    cwd,
    env,
    signal: build.signal,
    stdout: log,
    stderr: log,
    sweep: true,
    onStart: hooks.onStart,
  };
  const { serverFile } = options;
  const serverLog = serverFile === undefined ? log : createFile(serverFile);
  let server: Server | undefined;

  let isServerLogged = false;
  function logServer(): void {
    if (serverFile !== undefined && !isServerLogged)
      for (const chunk of chunks(serverFile)) fs.appendFileSync(log, chunk);
    isServerLogged = true;
  }

  function fail(problem: string, fix: string, Kind = Failure): Failure {
    const [name, command] = [workloadName(workload), shareCommand(workload.run, cwd)];
    const subject = name.startsWith(command) ? `\`${name}\`` : `"${name}" (\`${command}\`)`;
    logServer();
    const file = [logFile, stdoutFile].find((each) => logExcerpt(each).local !== '') ?? logFile;
    const message = `The workload ${subject} ${problem} in ${build.title}. Its log is ${file}.`;
    return new Kind('workload-failed', message, fix, logExcerpt(file));
  }

  async function run(launcher: readonly string[], streams: Partial<Launch> = {}, stderrFile?: string) {
    const argv = shellCommand(workload.run);
    const files = openStreams(streams.stdin ? undefined : build.input, stderrFile, log);
    const { status, seconds, timedOut } = await runToEnd(
      [...launcher, ...(options.wrap?.(argv) ?? argv)],
      { ...launch, ...streams, ...files.streams, signal: server?.signal ?? build.signal },
      workload.timeout,
    ).finally(files.close);
    if (timedOut)
      throw fail(
        `was stopped at its time limit of ${duration(workload.timeout ?? 0)}`,
        'If it is only slow, as instrumented code is, give it a longer `timeout`.',
        WorkloadTimeout,
      );
    if (options.anyStatus || workload.status.includes(status)) return { status, seconds };
    throw fail(`ended with status ${status}`, 'Make it succeed, or add that exit status to its `status`.');
  }

  const { echo, stdin, terminal } = options;
  const sink = (stream: 'stdout' | 'stderr', file: number) =>
    echo
      ? (data: Buffer) => {
          fs.appendFileSync(file, data);
          echo(stream, data);
        }
      : file;

  try {
    if (!statOf(cwd)?.isDirectory())
      throw fail(`has no folder ${workload.cwd ?? ''} to run in`, 'Correct its `cwd`.');
    if (workload.setup !== undefined) {
      const { status } = await runToEnd([...launchers.setup, ...shellCommand(workload.setup)], launch);
      if (status !== 0)
        throw fail(
          `could not be set up, as \`${shareCommand(workload.setup)}\` ended with status ${status}`,
          'Correct its `setup`.',
        );
    }
    hooks.afterSetup(env);
    if (workload.serve !== undefined)
      server = new Server(
        workload.serve,
        launchers.serve,
        { ...launch, stdout: serverLog, stderr: serverLog },
        fail,
      );
    await server?.waitUntil(
      workload.ready,
      launchers.untimed,
      launch,
      workload.timeout ?? READY_TIMEOUT_SECONDS,
    );
    hooks.whenReady();
    if (options.warmUp) await run(launchers.untimed);
    await hooks.beforeRun();
    const logStart = fs.fstatSync(log).size;
    const streams = { stdin, terminal, stdout: sink('stdout', stdout), stderr: sink('stderr', log) };
    const ending = await run(launchers.run, streams, options.stderrFile);
    await hooks.afterRun();
    await server?.stop();
    return {
      ...ending,
      serverCrash: server?.crash,
      stdout: tailOf(stdoutFile, 0),
      stderr: tailOf(logFile, logStart),
    };
  } finally {
    await server?.stop();
    logServer();
    for (const descriptor of new Set([stdout, log, serverLog])) fs.closeSync(descriptor);
  }
}

/** The input is opened for each run, so that each reads it from the start. */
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

function tailOf(file: string, start: number): string {
  const size = statOf(file)?.size ?? 0;
  const from = Math.max(start, size - TAIL_BYTES);
  return size > from ? new TextDecoder().decode(readRange(file, from, size - from)) : '';
}
