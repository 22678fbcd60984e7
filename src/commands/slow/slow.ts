// `pgokit slow`: times a build, examines its slowest compiles, and finds the smallest change that speeds each up.
import path from 'node:path';
import { closest } from 'fastest-levenshtein';
import { sum, unique } from '../../base/collections.js';
import { badUsage, warning } from '../../base/diagnostic.js';
import { listSome } from '../../base/wording.js';
import type { Context } from '../../context/context.js';
import { openProfile } from '../../train/supplied-profile.js';
import { appendOverrides } from '../../overrides/writing.js';
import { intactProfile } from '../../profile/saved.js';
import { Tree } from '../../workspace/tree.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';
import type { CompileTime, SlowFindings } from './findings.js';
import { earlierBuilds, readSaved, savedTimes } from './history.js';
import { examineAll, type RankedCompile } from './outliers.js';
import { gotSlower, reasonsFor, withExpectations } from './ranking.js';
import { timedBuild } from './timed-build.js';
import { CompileMonitor } from './watch.js';

export interface SlowOptions extends Options {
  /** Sources or crates to examine, instead of the outliers. */
  files?: string[];
  /** Seconds for all replays, after the build. Default: 15 minutes. */
  budget?: number;
  /** Seconds of CPU time after which a compile is stopped. Default: a third of the budget, and at least 10. */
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

export function slow(options: SlowOptions = {}): Promise<Result & { slow?: SlowFindings }> {
  const { against, budget = DEFAULT_BUDGET_SECONDS, limit = Math.max(10, budget / 3) } = options;
  // Read it now: it may be .pgokit/result.json, which `operate` replaces.
  const saved = against === undefined ? undefined : readSaved(path.resolve(options.cwd ?? '.', against));
  return operate<{ slow: SlowFindings }>('slow', options, async (context, result) => {
    const earlierTime = against === undefined ? undefined : savedTimes(saved, against);
    const profile =
      options.profile === undefined
        ? intactProfile(context.state.subfolder('profile'), context.report)
        : await openProfile(context, options.profile);
    const buildsOf = earlierBuilds(context);
    const watch = new CompileMonitor();
    context.defer(() => watch.close());

    const recordings = await timedBuild(context, watch, limit);
    const compiles = withExpectations(
      recordings.map((each) => ({ ...each.time, builds: buildsOf(each), earlier: earlierTime?.(each.time) })),
    ).sort((a, b) => b.seconds - a.seconds);
    const findings: SlowFindings = {
      totalSeconds: sum(compiles, ({ seconds }) => seconds),
      compiles,
      outliers: [],
      against: earlierTime && compare(context, compiles),
    };
    // Set early, so that the result has the timings even if a later step fails.
    result.slow = findings;

    const suspects = options.files?.length ? named(context, compiles, options.files) : ranked(compiles);
    if (options.replay !== false)
      await examineAll({ context, watch, profile, recordings }, suspects, budget, findings.outliers);
    const cures = unique(findings.outliers.flatMap(({ cure }) => cure?.override ?? []));
    if (options.write && cures.length > 0) {
      appendOverrides(context.configFile, cures);
      findings.written = path.relative(context.cwd, context.configFile);
    }
  });
}

/** Compiles that are merely the slowest come last. */
function ranked(compiles: readonly CompileTime[]): RankedCompile[] {
  const isOnlySlow = ({ reasons }: RankedCompile) => Number(reasons.includes('slowest'));
  return compiles
    .map((time) => ({ time, reasons: reasonsFor(time) }))
    .filter(({ reasons }) => reasons.length > 0)
    .sort((a, b) => isOnlySlow(a) - isOnlySlow(b));
}

function named(
  { root, env, cwd }: Context,
  compiles: readonly CompileTime[],
  files: readonly string[],
): RankedCompile[] {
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
    throw badUsage(`The build does not compile ${file}.`, `Did you mean ${nearest}?`);
  });
  return unique(found).map((time) => ({
    time,
    reasons: ['named', ...reasonsFor(time).filter((reason) => reason !== 'slowest')],
  }));
}

function compare({ report }: Context, compiles: readonly CompileTime[]): SlowFindings['against'] {
  const shared = compiles.filter(({ earlier }) => earlier);
  const slower = unique(shared.filter(gotSlower).map(({ source }) => source));
  if (shared.length === 0) {
    const message = 'The saved result has no file in common with this build.';
    report(warning('slow-nothing-shared', message, 'Name a result of this project.'));
  } else if (slower.length > 0) {
    const message = `Slower to compile than in the saved result: ${listSome(slower)}.`;
    report(
      warning('slow-regression', message, 'The summary says whether the source or the compiler changed.'),
    );
  }
  return {
    seconds: sum(shared, ({ seconds }) => seconds),
    earlierSeconds: sum(shared, ({ earlier }) => earlier?.seconds ?? 0),
    slower,
  };
}
