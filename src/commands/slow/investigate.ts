// Replays one slow compile, decides whether it is an outlier, and searches for flags that speed it up.
import { unique } from '../../base/collections.js';
import { warning } from '../../base/diagnostic.js';
import { duration } from '../../base/wording.js';
import type { Context } from '../../context/context.js';
import { applyEdits, isOptimized, subjectOf } from '../../overrides/editing.js';
import { errorExcerpt } from '../../system/logs.js';
import { demangle } from '../../toolchains/demangle.js';
import type { Job } from '../../toolchains/family.js';
import type { Optimizer } from '../../toolchains/optimizer.js';
import { breakDown, follow, type Breakdown } from './breakdown.js';
import { describeChange, type CureTrial, type FlagChange, type Outlier, type Share } from './findings.js';
import type { Replayer } from './replay.js';
import { searchCure, type CureTester } from './search.js';

export interface SlowCompile {
  source: string;
  job: Job;
  seconds: number;
  stopped?: boolean;
  /** It is an outlier regardless of its pass timings. */
  isCertain: boolean;
  /** Its command has profile flags, and it is fast without them. */
  isProfiled: boolean;
}

export interface Investigation extends Pick<Outlier, 'seconds' | 'passes' | 'functions' | 'trials'> {
  verdict: 'outlier' | 'ordinary' | 'unknown';
  cure?: CureTrial;
  /** The budget ran out before the search had finished. */
  cutShort?: boolean;
}

/** One pass with the first share of the time is worth a search. With the second, the file is an outlier anyway. */
const [SUSPICIOUS_SHARE, DOMINANT_SHARE] = [0.25, 0.5];
const [LEAST_SHARE, LISTED] = [0.08, 4];
const LEAST_PASS_SECONDS = 0.5;

const listed = (shares: readonly Share[]): Share[] =>
  shares
    .filter(({ share }, rank) => rank < LISTED && share >= LEAST_SHARE)
    .map(({ name, seconds, share }) => ({ name, seconds, share }));

export async function investigate(
  context: Context,
  replayer: Replayer,
  suspect: SlowCompile,
): Promise<Investigation> {
  const { job, stopped = false, isCertain } = suspect;
  const limitFor = (ends: boolean) =>
    ends ? suspect.seconds * 3 + 5 : Math.min(suspect.seconds, Math.max(1, replayer.secondsLeft() / 5));
  const first = await breakDown(replayer, job, limitFor(!stopped), !stopped);
  const { replayed } = first;
  // Parallel jobs may have inflated the time in the build, and the pass timers the time of the replay.
  const seconds = replayed.status === 0 ? Math.min(suspect.seconds, replayed.seconds) : suspect.seconds;
  const found = { seconds, passes: listed(first.passes), functions: [], trials: [] as CureTrial[] };
  const isUsable = replayed.status === 0 || (replayed.stopped && (stopped || first.passes.length > 0));
  if (!isUsable) {
    if (!replayed.stopped) context.report(notReplayed(suspect.source, replayed.said));
    return { ...found, verdict: 'unknown', cutShort: replayed.stopped };
  }

  const { optimizer } = job.toolchain.family;
  const worst = first.passes.find(({ isFrontEnd }) => !isFrontEnd);
  const share = worst && worst.seconds >= LEAST_PASS_SECONDS ? worst.share : 0;
  if (!isCertain && share < SUSPICIOUS_SHARE) return { ...found, verdict: 'ordinary' };

  const isOutlier = isCertain || share >= DOMINANT_SHARE;
  const progress = { cutShort: false, trials: found.trials };
  const canSearch = optimizer && (isOptimized(job) || suspect.isProfiled);
  const cure = canSearch
    ? await searchCure(
        testerFor({ context, replayer, suspect, optimizer, first, isOutlier, limitFor, progress }),
        { seconds, stopped },
      )
    : undefined;
  if (!cure && !isOutlier)
    return { ...found, ...progress, verdict: progress.cutShort ? 'unknown' : 'ordinary' };

  // Narration slows the compile down, so it comes last, and only for outliers.
  const canFollowProgress = optimizer?.progress && replayer.secondsLeft() >= 1;
  const narrated = first.functions || !canFollowProgress ? first : await follow(replayer, job, seconds * 2);
  const functions = listed(narrated.functions ?? []);
  const names = await demangle(
    functions.map(({ name }) => name),
    context.env,
  );
  return {
    ...found,
    ...progress,
    verdict: 'outlier',
    functions: functions.map((each, index) => ({ ...each, name: names[index] ?? each.name })),
    cure,
  };
}

interface TesterInput {
  context: Context;
  replayer: Replayer;
  suspect: SlowCompile;
  optimizer: Optimizer;
  first: Breakdown;
  /** A lower -O level speeds up any file, so it is tried only on a known outlier. */
  isOutlier: boolean;
  limitFor: (ends: boolean) => number;
  progress: { cutShort: boolean; trials: CureTrial[] };
}

function testerFor(input: TesterInput): CureTester {
  const { context, replayer, suspect, optimizer, first, isOutlier, limitFor, progress } = input;
  const { job, source } = suspect;
  // Use the code that applies overrides, so that the timed command is the one that the override will produce.
  const edited = ({ without, add }: FlagChange) =>
    applyEdits(job, [{ label: 'slow', without, add, remove: [], pgo: true }], () => undefined);
  async function available(names: readonly string[]): Promise<string[]> {
    const usable: string[] = [];
    for (const name of names) {
      const answer = await optimizer.without(name, subjectOf(job));
      if ('add' in answer && (!answer.wasOff || suspect.isProfiled)) usable.push(name);
    }
    return usable;
  }
  const hasTime = () => !(progress.cutShort ||= replayer.secondsLeft() < 1);

  return {
    lastResorts:
      isOutlier && !suspect.isProfiled
        ? optimizer.lowerLevels(job.args).map((level) => ({ without: [], add: [level] }))
        : [],
    others: async () =>
      isOutlier && hasTime() ? available((await optimizer.otherRemedies?.(subjectOf(job))) ?? []) : [],

    async suspects(without, ends) {
      if (!hasTime()) return [];
      const { passes } =
        without.length === 0
          ? first
          : await breakDown(replayer, await edited({ without: [...without], add: [] }), limitFor(ends), ends);
      return available(unique(listed(passes).flatMap(({ name }) => optimizer.remediesFor(name))));
    },

    async attempt(change, limitSeconds) {
      if (!hasTime()) return undefined;
      // This trial may never finish either, so leave time for the next.
      const seconds = suspect.stopped ? Math.min(limitSeconds, replayer.secondsLeft() / 2) : limitSeconds;
      const ran = await replayer.run(await edited(change), { seconds });
      const outcome = ran.stopped ? 'stopped' : ran.status === 0 ? 'finished' : 'failed';
      const trial: CureTrial = { ...change, outcome, seconds: ran.seconds, peakBytes: ran.peakBytes };
      progress.trials.push(trial);
      hasTime();
      context.emit({ type: 'progress', done: progress.trials.length, unit: 'trial' });
      context.emit({
        type: 'detail',
        text: `${source} ${describeChange(change)}: ${outcome} after ${duration(ran.seconds)}`,
      });
      return trial;
    },
  };
}

const notReplayed = (source: string, said: string) =>
  warning(
    'slow-replay-failed',
    `The command for ${source} fails when it is run again after the build, so it could not be examined.`,
    'Give `slow` a --build that leaves its generated files in place.',
    errorExcerpt(said),
  );
