// The warnings and notes of measuring.
import { sum } from '../../base/collections.js';
import { Failure, note, warning, type Diagnostic } from '../../base/diagnostic.js';
import { workloadName, type Workload } from '../../config/schema.js';
import { estimateOf, type Round, type Series } from './measurement.js';
import { speedupOf, type Pair } from './statistics.js';
import { describeMemory } from './wording.js';

/** Thrown for a bench whose time would say nothing about the delivered code. The other benches are still measured. */
export class Unmeasurable extends Error {
  constructor(readonly warning: Diagnostic) {
    super(warning.message);
  }
}

export const ADD_A_METRIC = String.raw`Name the score that it prints, as in metric = { pattern = '([\d.]+) MB/s', better = "higher" }, or give it a fixed amount of work.`;

export const fixedTimeWarning = (workload: Workload): Diagnostic =>
  warning(
    'fixed-time',
    `\`${workloadName(workload)}\` runs for a fixed time, however fast the program is, so it gives no speed-up.`,
    ADD_A_METRIC,
  );

export const ownClientsWarning = (workload: Workload): Diagnostic =>
  warning(
    'different-clients',
    `\`${workloadName(workload)}\` could not be given the same client in both builds, so its speed-up may be the client's as well as the server's.`,
    'Start the client by its own path, or use one that the build does not make.',
  );

export const varyingNamesFailure = (workload: Workload): Failure =>
  new Failure(
    'metric-not-found',
    `\`${workloadName(workload)}\` printed no score under the same name in every run.`,
    'Change the group (?<name>...) in its `metric`, so that it captures only text that is the same in every run.',
  );

/** A small process varies by a few megabytes with the layout of its code. */
const MEMORY_GROWTH = { factor: 1.5, bytes: 8e6 };

export function memoryWarning(
  workload: Workload,
  peak: Pair | undefined,
  mayBeGoStacks: boolean,
): Diagnostic[] {
  const { factor, bytes } = MEMORY_GROWTH;
  if (!peak || peak.candidate < Math.max(factor * peak.baseline, peak.baseline + bytes)) return [];
  const message = `\`${workloadName(workload)}\` needs ${(peak.candidate / peak.baseline).toFixed(1)} times the peak memory in the optimized build: ${describeMemory(peak)}.`;
  const fix = mayBeGoStacks
    ? 'Go may have inlined a function with a large buffer, which every goroutine then has on its stack. Mark that function //go:noinline, or build its package with -gcflags=PACKAGE=-d=pgoinline=0.'
    : 'If the recipe has an allocator, huge pages or `go_heap`, try without them. Otherwise look for an inlined function with a large buffer, and mark it noinline.';
  return [warning('memory-grew', message, fix)];
}

const ratioOf = (series: Series[]) => `${speedupOf(estimateOf(series)).ratio.toFixed(3)}x`;

export const sharedCoreWarning = (workload: Workload, shared: Series[], alternating: Series[]): Diagnostic =>
  warning(
    'methods-disagree',
    `\`${workloadName(workload)}\` measured ${ratioOf(shared)} on a shared core, but ${ratioOf(alternating)} with the builds taking turns. The second figure is the one reported.`,
    'Remove `concurrent` if it waits for input and output, or uses several cores.',
  );

export const waitingServerWarning = (workload: Workload, server: Series[], wall: Series[]): Diagnostic =>
  warning(
    'methods-disagree',
    `\`${workloadName(workload)}\` measured ${ratioOf(server)} by its server's CPU time, but ${ratioOf(wall)} by wall time. The second figure is the one reported.`,
    'The server waits longer in one build than in the other. A `metric` measures what its client sees.',
  );

export function wideIntervalNote(workload: Workload, width: number, rounds: readonly Round[]): Diagnostic {
  const runs = rounds.map(({ baseline }) => baseline);
  const seconds = sum(runs, (run) => run.seconds);
  const couldShare =
    !workload.concurrent && (!workload.serve || runs.every(({ scores }) => scores.length === 0));
  const fixes = [
    couldShare &&
      'If it keeps one core busy and its copies share no file or port, pass --concurrent or set `concurrent = true`.',
    workload.setup !== undefined &&
      sum(runs, (run) => run.setupSeconds) > seconds &&
      'Most of the time went to its `setup`, which every run repeats: move what can be done once into `build`.',
    seconds / runs.length < 0.1
      ? 'Give it more work: it ends in under 0.1 s.'
      : 'Raise `time` under [measure].',
  ];
  return note(
    'wide-interval',
    `\`${workloadName(workload)}\` could be measured only to ±${(width * 100).toFixed(1)}%.`,
    fixes.filter(Boolean).join(' Or: '),
  );
}
