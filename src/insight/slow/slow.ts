// `pgokit slow`: time a build, look into its outliers, and cure each with the smallest change.
import path from 'node:path';
import { closest } from 'fastest-levenshtein';
import { sum, unique } from '../../base/collections.js';
import { note, UsageFailure, warning } from '../../base/diagnostic.js';
import { duration, listSome } from '../../base/wording.js';
import { unitKey } from '../../intercept/ledger.js';
import { changesHashes } from '../../overrides/audit.js';
import { appendOverrides } from '../../overrides/writing.js';
import type { Result } from '../../pipeline/result.js';
import { operate, type Options, type Session } from '../../pipeline/session.js';
import { openProfile } from '../../pipeline/supplied-profile.js';
import type { Profile } from '../../profile/profile.js';
import { holdsProfile } from '../../profile/saved.js';
import { Tree } from '../../workspace/tree.js';
import { cureFor } from './cures.js';
import {
  describeChange,
  type CompileTime,
  type Outlier,
  type Reason,
  type SlowFindings,
} from './findings.js';
import { earlierBuilds, heatBySource, readSaved, savedTimes } from './history.js';
import { investigate, type Investigation } from './investigate.js';
import { commandIn } from './profiled-command.js';
import { gotSlower, reasonsFor, slowerWhenProfiled, timesItsSize, withExpectations } from './ranking.js';
import { Replayer } from './replay.js';
import { timedBuild, type Recording } from './timed-build.js';
import { Watch } from './watch.js';

export interface SlowOptions extends Options {
  /** Sources or crates to look into, in place of the outliers. */
  files?: string[];
  /** Seconds for all replays, after the build. Default: 15 minutes. */
  budget?: number;
  /** Processor seconds after which a compile is stopped. Default: a third of the budget, and at least 10. */
  limit?: number;
  /** false ranks and compares, and replays nothing. */
  replay?: boolean;
  /** A result of `slow` to compare with. */
  against?: string;
  /** Tells how hot each file is. Default: `.pgokit/profile`, if there is one. */
  profile?: string;
  write?: boolean;
}

const DEFAULT_BUDGET_SECONDS = 900;
/** The walk down the slowest files ends after this many that turn out ordinary. */
const ORDINARY_FILES = 3;
const CERTAIN_TIMES_ITS_SIZE = 10;

export function slow(options: SlowOptions = {}): Promise<Result & { slow?: SlowFindings }> {
  const { against, budget = DEFAULT_BUDGET_SECONDS, limit = Math.max(10, budget / 3) } = options;
  // It may be .pgokit/result.json, which a command replaces as it starts.
  const saved = against === undefined ? undefined : readSaved(path.resolve(options.cwd ?? '.', against));
  return operate('slow', options, async (session) => {
    const earlierTime = against === undefined ? undefined : savedTimes(saved, against);
    const hasProfile = options.profile !== undefined || holdsProfile(session.state.subfolder('profile'));
    const profile = hasProfile ? await openProfile(session, options.profile) : undefined;
    const buildsOf = earlierBuilds(session);
    const watch = new Watch();
    session.defer(() => watch.close());

    const { tree, recordings } = await timedBuild(session, watch, limit);
    const compiles = withExpectations(
      recordings.map((each) => ({ ...each.time, builds: buildsOf(each), earlier: earlierTime?.(each.time) })),
    ).sort((a, b) => b.seconds - a.seconds);
    const findings: SlowFindings = {
      totalSeconds: sum(compiles, ({ seconds }) => seconds),
      compiles,
      outliers: [],
      against: earlierTime && compare(session, compiles),
    };
    // What was found so far stays in the result, whatever happens next.
    Object.assign(session.result, { slow: findings });

    const suspects = options.files?.length ? named(session, compiles, options.files) : ranked(compiles);
    if (options.replay !== false) {
      const byKey = new Map(recordings.map((each) => [unitKey(each.entry), each]));
      const recordingOf = ({ source, output }: CompileTime) =>
        byKey.get(unitKey({ sources: [{ path: source }], output }));
      await examineAll({ session, tree, watch, profile, recordingOf }, suspects, budget, findings.outliers);
    }
    const cures = unique(findings.outliers.flatMap(({ cure }) => cure?.override ?? []));
    if (options.write && cures.length > 0) {
      appendOverrides(session.project.configFile, cures);
      findings.written = path.relative(session.cwd, session.project.configFile);
    }
    return { slow: findings };
  });
}

interface Suspicion {
  time: CompileTime;
  reasons: Reason[];
}

function ranked(compiles: readonly CompileTime[]): Suspicion[] {
  const all = compiles
    .map((time) => ({ time, reasons: reasonsFor(time) }))
    .filter(({ reasons }) => reasons.length > 0);
  const isOnlySlow = ({ reasons }: Suspicion) => reasons.includes('slowest');
  return [...all.filter((each) => !isOnlySlow(each)), ...all.filter(isOnlySlow)];
}

function named(
  { root, env, cwd }: Session,
  compiles: readonly CompileTime[],
  files: readonly string[],
): Suspicion[] {
  const tree = new Tree(root, env);
  const found = files.flatMap((file) => {
    const name = tree.name(tree.locate(cwd, file));
    const matches = compiles.filter(
      ({ source, crate }) => source === name || crate === file.replaceAll('-', '_'),
    );
    if (matches.length > 0) return matches;
    const nearest = closest(
      name,
      compiles.map(({ source, crate }) => crate ?? source),
    );
    throw new UsageFailure('bad-usage', `The build does not compile ${file}.`, `Did you mean ${nearest}?`);
  });
  return unique(found).map((time) => ({
    time,
    reasons: ['named', ...reasonsFor(time).filter((reason) => reason !== 'slowest')],
  }));
}

function compare({ report }: Session, compiles: readonly CompileTime[]): SlowFindings['against'] {
  const shared = compiles.filter(({ earlier }) => earlier);
  const slower = unique(shared.filter(gotSlower).map(({ source }) => source));
  if (shared.length === 0)
    report(
      warning(
        'slow-nothing-shared',
        'The saved result has no file in common with this build.',
        'Name a result of this project.',
      ),
    );
  if (slower.length > 0)
    report(
      warning(
        'slow-regression',
        `Slower to compile than in the saved result: ${listSome(slower)}.`,
        'The summary says whether the source or the compiler changed.',
      ),
    );
  return {
    seconds: sum(shared, ({ seconds }) => seconds),
    earlierSeconds: sum(shared, ({ earlier }) => earlier?.seconds ?? 0),
    slower,
  };
}

interface Setting {
  session: Session;
  tree: Tree;
  watch: Watch;
  profile: Profile | undefined;
  recordingOf: (time: CompileTime) => Recording | undefined;
}

async function examineAll(
  setting: Setting,
  suspects: readonly Suspicion[],
  budget: number,
  outliers: Outlier[],
): Promise<void> {
  const { session, watch, profile } = setting;
  const endMs = performance.now() + budget * 1000;
  const heatOf = profile && heatBySource(profile);
  const unfinished: string[] = [];
  let ordinary = 0;
  for (const [index, { time, reasons }] of suspects.entries()) {
    const isCertain =
      reasons.some((reason) => reason !== 'slowest' && reason !== 'size') ||
      timesItsSize(time) >= CERTAIN_TIMES_ITS_SIZE;
    const recording = setting.recordingOf(time);
    if (!recording || (reasons.includes('slowest') && ordinary >= ORDINARY_FILES)) continue;
    // One file must not use up the time of others that are as bad.
    const hasRival = suspects
      .slice(index + 1)
      .some((other) => other.time.stopped ?? other.time.seconds >= time.seconds / 2);
    const nowMs = performance.now();
    const replayer = new Replayer(
      recording,
      watch,
      session.signal,
      nowMs + (endMs - nowMs) * (hasRival ? 0.6 : 1),
    );

    const [profiled] = slowerWhenProfiled(time);
    const job = profiled && (await commandIn(profiled, recording.job, setting));
    const build = profiled && job ? profiled : 'baseline';
    const { source, crate, output, toolchain, stopped } = time;
    const seconds = build === 'baseline' ? time.seconds : (time.builds?.[build] ?? 0);
    const suspect = {
      source,
      job: job ?? recording.job,
      seconds,
      stopped,
      isCertain,
      isProfiled: build !== 'baseline',
    };
    const found: Investigation =
      replayer.secondsLeft() < (stopped ? 1 : seconds)
        ? { verdict: 'unknown', cutShort: true, seconds, passes: [], functions: [], trials: [] }
        : await session.stage(`examine ${source}`, () => investigate(session, replayer, suspect));
    if (found.cutShort && !found.cure) unfinished.push(source);
    if (found.verdict !== 'outlier' && reasons.includes('slowest')) ordinary++;
    if (found.verdict !== 'outlier' && !isCertain) continue;

    const { passes, functions, trials } = found;
    const before = { seconds: found.seconds, stopped, passes };
    // The build has already shown how fast it is without profile flags.
    const unprofiled = {
      without: [],
      add: [],
      pgo: false as const,
      seconds: time.seconds,
      peakBytes: time.peakBytes,
    };
    const best =
      found.cure ?? (suspect.isProfiled && time.seconds <= found.seconds / 2 ? unprofiled : undefined);
    const cure = best ? cureFor(recording, best, before) : null;
    const heat = heatOf?.(source) ?? null;
    const outlier: Outlier = {
      source,
      crate,
      output,
      toolchain,
      build,
      reasons,
      ...before,
      functions,
      trials,
      cure,
      heat,
    };
    outliers.push(outlier);
    reportOutlier(session, outlier, recording);
  }
  if (unfinished.length > 0) {
    session.report(
      note(
        'slow-budget-spent',
        `The budget of ${duration(budget)} ran out for ${listSome(unique(unfinished))}.`,
        'Raise --budget, or name the one file to look into.',
      ),
    );
  }
}

function reportOutlier(
  { report }: Session,
  { source, seconds, stopped, build, cure, heat }: Outlier,
  { job }: Recording,
): void {
  const took = `${source} ${stopped ? 'was stopped after' : 'takes'} ${duration(seconds)}${build === 'baseline' ? '' : ` in the ${build} build`}`;
  report(
    cure
      ? warning(
          'slow-file',
          `${took}, and takes ${duration(cure.seconds)} ${describeChange(cure)}.`,
          '`pgokit slow --write` saves that as an [[override]].',
        )
      : warning(
          'slow-file',
          `${took}, and no change of flags was found that removes most of that.`,
          'Split the file or its longest functions, or report it to the makers of the compiler.',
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
        `The cure for ${source} acts before counters are placed, so the saved profile may no longer match it.`,
      ),
    );
}
