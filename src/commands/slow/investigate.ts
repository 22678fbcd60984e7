// Replays one slow compile, decides whether it is an outlier, and searches for flags that speed it up.
import { unique } from '../../base/collections.js';
import { warning } from '../../base/diagnostic.js';
import { duration } from '../../base/wording.js';
import type { Context } from '../../context/context.js';
import { applyEdits, isOptimized } from '../../overrides/editing.js';
import { errorExcerpt } from '../../system/logs.js';
import { demangle } from '../../toolchains/demangle.js';
import type { Job } from '../../toolchains/family.js';
import type { Optimizer } from '../../toolchains/optimizer.js';
import { breakDown, follow, type Breakdown } from './breakdown.js';
import { describeChange, type CureTrial, type FlagChange, type Outlier, type Share } from './findings.js';
import type { Replayer } from './replay.js';
import { searchCure, type CureTester } from './search.js';

interface SlowCompile {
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
  const first = await breakDown(replayer, job, suspect.seconds, !stopped);
  const { replayed } = first;
  // Parallel jobs may have inflated the time in the build, and the pass timers the time of the replay.
  const seconds = replayed.status === 0 ? Math.min(suspect.seconds, replayed.seconds) : suspect.seconds;
  const found = { seconds, passes: listed(first.passes), functions: [], trials: [] };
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
  const tester =
    optimizer && (isOptimized(job) || suspect.isProfiled)
      ? new ReplayingTester(context, replayer, suspect, optimizer, first, isOutlier)
      : undefined;
  const cure = tester && (await searchCure(tester, { seconds, stopped }));
  const searched = { ...found, trials: tester?.trials ?? [], cutShort: tester?.cutShort, cure };
  if (!cure && !isOutlier) return { ...searched, verdict: searched.cutShort ? 'unknown' : 'ordinary' };

  // Progress output slows the compile down, so it comes last, and only for outliers.
  const canFollowProgress = optimizer?.progress && replayer.secondsLeft() >= 1;
  const followed = first.functions || !canFollowProgress ? first : await follow(replayer, job, seconds * 2);
  const functions = listed(followed.functions ?? []);
  const names = await demangle(
    functions.map(({ name }) => name),
    context.env,
  );
  const readable = functions.map((each, index) => ({ ...each, name: names[index] ?? each.name }));
  return { ...searched, verdict: 'outlier', functions: readable };
}

/** Tests changes of flags by replaying the compile with them. */
class ReplayingTester implements CureTester {
  readonly trials: CureTrial[] = [];
  cutShort = false;

  constructor(
    private readonly context: Context,
    private readonly replayer: Replayer,
    private readonly suspect: SlowCompile,
    private readonly optimizer: Optimizer,
    private readonly unchanged: Breakdown,
    /** A lower -O level speeds up any file, so it is tried only on a known outlier. */
    private readonly isOutlier: boolean,
  ) {}

  get lastResorts(): FlagChange[] {
    if (!this.isOutlier || this.suspect.isProfiled) return [];
    return this.optimizer.lowerLevels(this.suspect.job.args).map((level) => ({ without: [], add: [level] }));
  }

  async others(): Promise<string[]> {
    if (!this.isOutlier || !this.hasTime()) return [];
    return this.available((await this.optimizer.otherRemedies?.(this.suspect.job)) ?? []);
  }

  async suspects(without: string[], ends: boolean): Promise<string[]> {
    if (!this.hasTime()) return [];
    const { passes } =
      without.length === 0
        ? this.unchanged
        : await breakDown(this.replayer, await this.edited({ without, add: [] }), this.suspect.seconds, ends);
    return this.available(unique(listed(passes).flatMap(({ name }) => this.optimizer.remediesFor(name))));
  }

  async attempt(change: FlagChange, limitSeconds: number): Promise<CureTrial | undefined> {
    const { context, replayer, suspect, trials } = this;
    if (!this.hasTime()) return undefined;
    // This trial may never finish either, so leave time for the next.
    const seconds = suspect.stopped ? Math.min(limitSeconds, replayer.secondsLeft() / 2) : limitSeconds;
    const ran = await replayer.run(await this.edited(change), { seconds });
    const outcome = ran.stopped ? 'stopped' : ran.status === 0 ? 'finished' : 'failed';
    trials.push({ ...change, outcome, seconds: ran.seconds, peakBytes: ran.peakBytes });
    this.hasTime();
    const text = `${suspect.source} ${describeChange(change)}: ${outcome} after ${duration(ran.seconds)}`;
    context.emit({ type: 'progress', done: trials.length, unit: 'trial' });
    context.emit({ type: 'detail', text });
    return trials.at(-1);
  }

  /** Also records when the budget has run out. */
  private hasTime(): boolean {
    return !(this.cutShort ||= this.replayer.secondsLeft() < 1);
  }

  /** Uses the code that applies overrides, so that the timed command is the one that the override will produce. */
  private edited({ without, add }: FlagChange): Promise<Job> {
    return applyEdits(
      this.suspect.job,
      [{ label: 'slow', without, add, remove: [], pgo: true }],
      () => undefined,
    );
  }

  private async available(names: readonly string[]): Promise<string[]> {
    const usable: string[] = [];
    for (const name of names) {
      const answer = await this.optimizer.without(name, this.suspect.job);
      if ('add' in answer && (!answer.wasOff || this.suspect.isProfiled)) usable.push(name);
    }
    return usable;
  }
}

const notReplayed = (source: string, said: string) =>
  warning(
    'slow-replay-failed',
    `The command for ${source} fails when it is run again after the build, so it could not be examined.`,
    'Give `slow` a --build that leaves its generated files in place.',
    errorExcerpt(said),
  );
