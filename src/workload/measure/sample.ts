// One measured run of a workload in one build. Every run starts from the same files.
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { redact } from '../../base/redaction.js';
import { workloadName, type Workload } from '../../config/schema.js';
import type { LoadedFile, Trace } from '../../guard/trace.js';
import { readRange, remove, statOf } from '../../system/files.js';
import { temporaryFolder } from '../../system/host.js';
import { tellingLines } from '../../system/logs.js';
import { Meter, type Consumption, type FinalConsumption } from './meter.js';
import { throttle, type Throttling } from '../../system/throttle.js';
import { runWorkload, type Venue, type WorkloadRun } from '../run.js';
import { harnessScores, type Harness } from './harnesses.js';
import type { Client } from './same-client.js';
import { metricScores, shownLines, type Score } from './scores.js';

export interface Sample {
  /** The wall time of `run`. */
  seconds: number;
  setupSeconds: number;
  /** What `run` used, and what the server used meanwhile. Absent where there is no meter. */
  used?: FinalConsumption;
  server?: Consumption;
  scores: (Score & { source: Harness | 'metric' })[];
  /** The last lines of what `run` printed. */
  lastOutput: string;
  /** For how much of `seconds` it was held up. */
  stoppedSeconds: number;
}

export interface SampleOptions {
  log: string;
  /** The meter's program. */
  meter: string | undefined;
  /** The one core to run on. */
  core?: number;
  /** Called just before and just after the run that counts. */
  beforeRun?: () => Promise<void>;
  afterRun?: () => Promise<void>;
  /** Runs the client once more, before the run that counts. */
  warmsUp?: boolean;
  /** Takes the place of the build's own client. */
  client?: Client;
  /** The files that it is known to change. */
  changes?: readonly string[];
  throttled?: Throttling;
  /** Sees what a run that succeeded did, before it is undone. */
  inspect?: (doings: Doings) => void;
}

export interface Doings {
  /** What `ready` and `run` loaded. This and the next two are undefined where the system cannot tell. */
  client: LoadedFile[] | undefined;
  server: LoadedFile[] | undefined;
  /** What the server loaded only after it was ready. */
  serverLater: LoadedFile[] | undefined;
  written: string[];
  /** Leaves what `run` wrote in place. The trace is then the caller's to undo or not, and to close. */
  keep(): Trace;
}

interface Traces {
  setup: Trace | undefined;
  server: Trace | undefined;
  run: Trace;
}

function undo(trace: Trace | undefined): void {
  try {
    trace?.undo();
  } finally {
    trace?.close();
  }
}

export async function takeSample(workload: Workload, venue: Venue, options: SampleOptions): Promise<Sample> {
  const folder = temporaryFolder('measure');
  const trace = () => venue.guard.trace({ undoable: true });
  const setup = workload.setup === undefined ? undefined : trace();
  // One trace knows the order in which a server and its client changed a file, so they share it where they can.
  const server = workload.serve !== undefined && options.inspect ? trace() : undefined;
  const run = trace();
  let undoneNow: Trace | undefined = run;
  let early = new Set<string>();
  const onReady = () => {
    // With no `ready`, it is chance what the server has loaded by now.
    if (workload.ready !== undefined) early = new Set(server?.loaded()?.map(({ content }) => content));
    options.client?.standIn(venue.root);
  };
  try {
    const sample = await meteredRun(workload, venue, options, { setup, server, run }, folder, onReady);
    options.inspect?.({
      client: run.loaded(),
      server: server?.loaded(),
      serverLater: server?.loaded()?.filter(({ content }) => !early.has(content)),
      written: [run, server].flatMap((each) => each?.written() ?? []),
      keep() {
        undoneNow = undefined;
        return run;
      },
    });
    return sample;
  } finally {
    undo(undoneNow);
    options.client?.withdraw(venue.root);
    undo(server);
    undo(setup);
    remove(folder);
  }
}

async function meteredRun(
  workload: Workload,
  venue: Venue,
  options: SampleOptions,
  traces: Traces,
  folder: string,
  onReady: () => void,
): Promise<Sample> {
  const meterFor = (name: string) =>
    options.meter === undefined ? undefined : new Meter(options.meter, path.join(folder, name));
  const [meter, serverMeter] = [
    meterFor('run'),
    workload.serve === undefined ? undefined : meterFor('serve'),
  ];
  const started = performance.now();
  const ended = new AbortController();
  let setupSeconds = 0;
  let stopped = Promise.resolve(0);
  const server: { before?: Consumption; after?: Consumption } = {};
  try {
    const ran = await runWorkload(workload, venue, {
      log: options.log,
      trace: traces.run,
      setupTrace: traces.setup,
      serverTrace: traces.server,
      launchers: {
        run: meter?.launcher('run', options.core),
        serve: serverMeter?.launcher('serve', options.core),
      },
      afterSetup() {
        traces.run.saveAhead?.(options.changes ?? []);
        setupSeconds = (performance.now() - started) / 1000;
      },
      async beforeRun(rehearse) {
        onReady();
        if (options.warmsUp) await rehearse();
        await options.beforeRun?.();
        server.before = await serverMeter?.soFar();
        if (!options.throttled) return;
        const parents = () =>
          meter?.pid() === undefined ? [] : [meter, serverMeter].flatMap((each) => each?.pid() ?? []);
        stopped = throttle(parents, options.throttled, ended.signal);
      },
      async beforeStop() {
        ended.abort();
        await stopped;
        server.after = await serverMeter?.soFar();
        await options.afterRun?.();
      },
    });
    const used = meter?.final();
    const { before, after } = server;
    return {
      seconds: used?.seconds ?? ran.seconds,
      setupSeconds,
      used,
      server: before && after && { ...after, cpuSeconds: after.cpuSeconds - before.cpuSeconds },
      ...readOutput(workload, venue, ran),
      stoppedSeconds: await stopped,
    };
  } finally {
    ended.abort();
    await stopped;
  }
}

/** A compressor's output may run to gigabytes. Scores are at the end. */
const MOST_BYTES = 4 << 20;
const LAST = { lines: 200, longest: 1000 };

function linesOf(file: string, start: number): string[] {
  const size = statOf(file)?.size ?? 0;
  const from = Math.max(start, size - MOST_BYTES);
  return size > from ? shownLines(new TextDecoder().decode(readRange(file, from, size - from))) : [];
}

/** Fails if the workload has a `metric` that it did not print. */
export function readOutput(
  workload: Workload,
  venue: Venue,
  { stdoutFile, logFile, logStart }: WorkloadRun,
): Pick<Sample, 'scores' | 'lastOutput'> {
  const streams = [linesOf(stdoutFile, 0), linesOf(logFile, logStart)];
  const lastLines = streams.flatMap((lines) => lines.slice(-LAST.lines));
  const { metric } = workload;
  const scoresIn = (lines: string[]): Sample['scores'] =>
    metric
      ? metricScores(metric, lines).map((score) => ({ ...score, source: 'metric' }))
      : harnessScores(lines).map(({ harness, ...score }) => ({ ...score, source: harness }));
  const scores = streams.map(scoresIn).find((found) => found.length > 0) ?? [];
  if (!metric || scores.length > 0) {
    // By way of bytes, as a part of a string keeps all of it in memory.
    const short = lastLines.filter((line) => line.length <= LAST.longest);
    return { scores, lastOutput: Buffer.from(short.join('\n')).toString() };
  }
  throw new Failure(
    'metric-not-found',
    `\`${workloadName(workload)}\` printed no number above zero that matches '${redact(metric.pattern)}' in ${venue.title}.`,
    'Correct the `pattern` of its `metric`. In single quotes, TOML leaves backslashes as they are.',
    tellingLines(lastLines.join('\n')),
  );
}
