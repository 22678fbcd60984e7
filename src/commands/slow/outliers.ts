// Examines the slow compiles in turn until the budget runs out, and reports those that are outliers.
import { unique } from '../../base/collections.js';
import { note, warning } from '../../base/diagnostic.js';
import { duration, listSome } from '../../base/wording.js';
import type { Context } from '../../context/context.js';
import { changesHashes } from '../../overrides/audit.js';
import type { Profile } from '../../profile/profile.js';
import { cureFor } from './cures.js';
import { describeChange, type CompileTime, type Outlier, type Reason } from './findings.js';
import { heatBySource } from './history.js';
import { investigate, type Investigation } from './investigate.js';
import { commandIn } from './profiled-command.js';
import { slowerWhenProfiled, timesItsSize } from './ranking.js';
import { Replayer } from './replay.js';
import type { Recording } from './timed-build.js';
import type { CompileMonitor } from './watch.js';

/** Files that are merely the slowest are no longer examined once this many have turned out ordinary. */
const ORDINARY_FILES = 3;
const CERTAIN_TIMES_ITS_SIZE = 10;

export interface RankedCompile {
  time: CompileTime;
  reasons: Reason[];
}

interface ExamineInput {
  context: Context;
  watch: CompileMonitor;
  profile: Profile | undefined;
  recordings: readonly Recording[];
}

export async function examineAll(
  { context, watch, profile, recordings }: ExamineInput,
  suspects: readonly RankedCompile[],
  budget: number,
  outliers: Outlier[],
): Promise<void> {
  const endMs = performance.now() + budget * 1000;
  const heatOf = profile && heatBySource(profile);
  const unfinished: string[] = [];
  let ordinary = 0;
  for (const [index, { time, reasons }] of suspects.entries()) {
    const isCertain =
      reasons.some((reason) => reason !== 'slowest' && reason !== 'size') ||
      timesItsSize(time) >= CERTAIN_TIMES_ITS_SIZE;
    const { source, crate, output, toolchain, stopped, peakBytes } = time;
    const recording = recordings.find((each) => each.time.source === source && each.time.output === output);
    if (!recording || (reasons.includes('slowest') && ordinary >= ORDINARY_FILES)) continue;
    // One file must not use up the budget while another is about as slow.
    const isAnotherAsSlow = suspects
      .slice(index + 1)
      .some((other) => other.time.stopped ?? other.time.seconds >= time.seconds / 2);
    const deadlineMs = endMs - (endMs - performance.now()) * (isAnotherAsSlow ? 0.4 : 0);
    const replayer = new Replayer(recording, watch, context.signal, deadlineMs);

    const [profiled] = slowerWhenProfiled(time);
    const job = profiled && (await commandIn(context, profiled, recording, profile));
    const build: Outlier['build'] = profiled && job ? profiled : 'baseline';
    const isProfiled = build !== 'baseline';
    const seconds = isProfiled ? (time.builds?.[build] ?? 0) : time.seconds;
    const suspect = { source, job: job ?? recording.job, seconds, stopped, isCertain, isProfiled };
    const found: Investigation =
      replayer.secondsLeft() < (stopped ? 1 : seconds)
        ? { verdict: 'unknown', cutShort: true, seconds, passes: [], functions: [], trials: [] }
        : await context.stage(`examine ${source}`, () => investigate(context, replayer, suspect));
    if (found.cutShort && !found.cure) unfinished.push(source);
    if (found.verdict !== 'outlier' && reasons.includes('slowest')) ordinary++;
    if (found.verdict !== 'outlier' && !isCertain) continue;

    const { passes, functions, trials } = found;
    const before = { seconds: found.seconds, stopped, passes };
    // The build has already shown how fast it is without profile flags.
    const unprofiled = { without: [], add: [], pgo: false as const, seconds: time.seconds, peakBytes };
    const best = found.cure ?? (isProfiled && time.seconds <= found.seconds / 2 ? unprofiled : undefined);
    const cure = best ? cureFor(recording, best, before) : null;
    const heat = heatOf?.(source) ?? null;
    const compile = { source, crate, output, toolchain };
    const outlier: Outlier = { ...compile, build, reasons, ...before, functions, trials, cure, heat };
    outliers.push(outlier);
    reportOutlier(context, outlier, recording);
  }
  if (unfinished.length > 0) {
    context.report(
      note(
        'slow-budget-spent',
        `The budget of ${duration(budget)} ran out for ${listSome(unique(unfinished))}.`,
        'Raise --budget, or name the one file to examine.',
      ),
    );
  }
}

function reportOutlier(
  { report }: Context,
  { source, seconds, stopped, build, cure, heat }: Outlier,
  { job }: Recording,
): void {
  const took = `${source} ${stopped ? 'was stopped after' : 'takes'} ${duration(seconds)}${build === 'baseline' ? '' : ` in the ${build} build`}`;
  report(
    cure
      ? warning(
          'slow-file',
          `${took}, and takes ${duration(cure.seconds)} ${describeChange(cure)}.`,
          'Add that change to the config as an [[override]], or run again with --write.',
        )
      : warning(
          'slow-file',
          `${took}, and no change of flags was found that saves most of that time.`,
          'Split the file or its longest functions, or report it as a compiler bug.',
        ),
  );
  const { optimizer } = job.toolchain.family;
  if (
    heat &&
    cure &&
    (cure.add.length > 0 || cure.without.some((name) => optimizer?.runsBeforeProfiling(name)))
  )
    report(
      changesHashes(
        `The cure for ${source} changes the code before it is instrumented, so the saved profile may no longer match it.`,
      ),
    );
}
