// Runs one plain build in a private copy, timing each compile and recording what is needed to replay it.
import fs from 'node:fs';
import { remember, sum } from '../../base/collections.js';
import { Failure, note, warning } from '../../base/diagnostic.js';
import { duration } from '../../base/wording.js';
import { requireCompiles } from '../../build/build.js';
import type { Context } from '../../context/context.js';
import { CopyBuilder } from '../../build/copy-builder.js';
import { compilerOf, unitKey, type CompileEntry, type Entry } from '../../intercept/ledger.js';
import { entryFor } from '../../intercept/recording.js';
import { isOptimized } from '../../overrides/editing.js';
import { isFile, statOf } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import type { Job } from '../../toolchains/family.js';
import { withFlags, type Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import type { CompileTime } from './findings.js';
import { LEAST_SECONDS } from './ranking.js';
import type { CompileMonitor } from './watch.js';

export interface Recording {
  time: CompileTime;
  entry: CompileEntry;
  job: Job;
  tree: Tree;
  /** The start of the command line: the compiler, after any launcher that is not a compiler cache. */
  head: readonly string[];
  env: Environment;
  /** The sources' content, because make deletes intermediate files. */
  sources: Map<string, Buffer>;
}

export async function timedBuild(
  context: Context,
  watch: CompileMonitor,
  limitSeconds: number,
): Promise<Recording[]> {
  const builder = await CopyBuilder.open(context);
  const recordings = new Map<string, Recording>();
  const record = (recording: Recording) => recordings.set(unitKey(recording.entry), recording);
  const layers = (tree: Tree) => ({ inner: [timing(context.env, tree, watch, limitSeconds, record)] });
  try {
    const build = await builder.build(context, { purpose: 'plain', name: 'timed' }, { timers: layers });
    build.close();
    requireCompiles(build);
    reportSlowLinks(context, build.ledger.succeeded());
  } catch (cause) {
    const isAfterStop = [...recordings.values()].some(({ time }) => time.stopped);
    if (!(cause instanceof Failure && cause.diagnostic.id === 'build-failed' && isAfterStop)) throw cause;
    const message = 'The build could not go on after a compile was stopped, so later files were not timed.';
    context.report(
      warning(
        'slow-build-cut-short',
        message,
        'Run `pgokit slow` again once that file has its override.',
        cause.diagnostic.detail,
      ),
    );
  }
  return [...recordings.values()];
}

/** `usualEnv` is used if a compile's own environment cannot be captured. */
function timing(
  usualEnv: Environment,
  tree: Tree,
  watch: CompileMonitor,
  limitSeconds: number,
  record: (recording: Recording) => void,
): Layer {
  const values = new Map<string | undefined, string | undefined>();
  /** Interns the values, because thousands of compiles have nearly the same environment. */
  const shared = (env: Environment) =>
    Object.fromEntries(
      Object.entries(env).map(([name, value]) => [name, remember(values, value, () => value)]),
    );

  return async (given, next) => {
    const { step, toolchain } = given;
    // The time of a driver such as `go` covers a whole build, or a cache hit.
    if (step.sources.length === 0 || step.purpose === 'check' || toolchain.family.driver) return next(given);
    // Bypass compiler caches. Capture stderr, so that Cargo hears only once that a crate compiled twice is ready.
    const job: Job = { ...given, caches: [], captureStderr: true };
    const run = (attempt: Job) =>
      watch.over({ seconds: limitSeconds }, (launcher) => next({ ...attempt, launcher }));

    const outcome = await run(job);
    const { seconds, stopped, peakBytes } = outcome;
    if (outcome.status !== 0 && !stopped) return outcome;
    const entry = entryFor(outcome, tree) as CompileEntry;
    const files = step.sources.map((source) => tree.locate(job.cwd, source.path));
    const { path: source, crate, language, digest } = entry.sources[0];
    record({
      entry,
      job,
      tree,
      head: outcome.program ?? [toolchain.path],
      env: Object.keys(outcome.env).length > 0 ? shared(outcome.env) : usualEnv,
      sources: new Map(
        files.flatMap((file) =>
          seconds >= LEAST_SECONDS && isFile(file) ? [[file, fs.readFileSync(file)]] : [],
        ),
      ),
      time: {
        ...{ source, crate, output: entry.output, language, toolchain: compilerOf(entry) },
        optimized: isOptimized(job),
        ...{ seconds, stopped: stopped || undefined, peakBytes, digest },
        sourceBytes: sum(files, (file) => statOf(file)?.size ?? 0),
        outputBytes: statOf(tree.locate(job.cwd, step.output))?.size ?? 0,
      },
    });
    const { optimizer } = toolchain.family;
    if (!stopped || !optimizer) return outcome;
    // Nothing from this build is delivered, so an unoptimized object is enough to let it continue.
    const why = 'it was stopped, and the build has to go on';
    const unoptimized = await run(withFlags(job, [optimizer.noOptimization], why));
    const lowest = optimizer.lowerLevels(job.args).slice(-1);
    const mayNeedOptimization = unoptimized.status !== 0 && !unoptimized.stopped && lowest.length > 0;
    return mayNeedOptimization ? run(withFlags(job, lowest, why)) : unoptimized;
  };
}

function reportSlowLinks({ report }: Context, entries: readonly Entry[]): void {
  const total = sum(entries, ({ cpuSeconds }) => cpuSeconds);
  for (const { sources, lto, output, cpuSeconds } of entries) {
    if (sources.length > 0 || !lto || cpuSeconds < Math.max(total / 2, 2 * LEAST_SECONDS)) continue;
    report(
      note(
        'slow-link',
        `Linking ${output} takes ${duration(cpuSeconds)}, most of the build. With link-time optimization that work belongs to no one file.`,
        'To find the file, run `pgokit slow` on a build without -flto.',
      ),
    );
  }
}
