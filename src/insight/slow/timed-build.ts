// One plain build in a private copy, which keeps what is needed to run each compile again.
import fs from 'node:fs';
import { remember, sum } from '../../base/collections.js';
import { Failure, note, warning } from '../../base/diagnostic.js';
import { duration } from '../../base/wording.js';
import { withFlags, type Job, type Layer } from '../../intercept/job.js';
import { unitKey, type Entry } from '../../intercept/ledger.js';
import { entryFor } from '../../intercept/recording.js';
import { isOptimized } from '../../overrides/editing.js';
import { requireCompiles } from '../../pipeline/build.js';
import { Copies } from '../../pipeline/copies.js';
import { ROUTING_ADVICE } from '../../pipeline/provenance.js';
import type { Session } from '../../pipeline/session.js';
import { compilerOf } from '../../profile/units.js';
import { isFile, remove, statOf } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import type { Tree } from '../../workspace/tree.js';
import type { CompileTime } from './findings.js';
import { LEAST_SECONDS } from './ranking.js';
import type { Watch } from './watch.js';

export interface Recording {
  time: CompileTime;
  entry: Entry;
  job: Job;
  /** The compiler, behind any launcher that is not a cache. */
  head: readonly string[];
  env: Environment;
  /** make removes the sources that it made along the way. */
  sources: Map<string, Buffer>;
}

/** None that `run` uses, so that its delivery and `--resume` are left as they are. */
const SLOT = 's';

export async function timedBuild(
  session: Session,
  watch: Watch,
  limitSeconds: number,
): Promise<{ tree: Tree; recordings: Recording[] }> {
  const copies = await Copies.take(session, 'slow');
  const tree = copies.tree(SLOT);
  session.defer(() => [copies.folder(SLOT), copies.snapshot.folder].forEach(remove));
  const recordings = new Map<string, Recording>();
  const layer = timing(session.env, tree, watch, limitSeconds, (recording) =>
    recordings.set(unitKey(recording.entry), recording),
  );

  await session.stage('timed build', async () => {
    try {
      const build = await copies.build({ name: 'timed', slot: SLOT, phase: () => ({ layers: [layer] }) });
      build.close();
      requireCompiles(build, `${ROUTING_ADVICE} If the build found nothing to do, set \`clean\`.`);
      reportSlowLinks(session, build.ledger.succeeded());
    } catch (cause) {
      const isAfterStop = [...recordings.values()].some(({ time }) => time.stopped);
      if (!(cause instanceof Failure && cause.diagnostic.id === 'build-failed' && isAfterStop)) throw cause;
      session.report(
        warning(
          'slow-build-cut-short',
          'The build could not go on after a compile was stopped, so later files were not timed.',
          'Run `pgokit slow` again once that file has its override.',
          cause.diagnostic.detail,
        ),
      );
    }
  });
  return { tree, recordings: [...recordings.values()] };
}

/** `usualEnv` stands in where a compile's own environment cannot be had. */
function timing(
  usualEnv: Environment,
  tree: Tree,
  watch: Watch,
  limitSeconds: number,
  record: (recording: Recording) => void,
): Layer {
  const values = new Map<string | undefined, string | undefined>();
  /** Thousands of compiles have nearly the same environment. */
  const shared = (env: Environment) =>
    Object.fromEntries(
      Object.entries(env).map(([name, value]) => [name, remember(values, value, () => value)]),
    );

  return async (given, next) => {
    const { step, toolchain } = given;
    if (step.sources.length === 0 || step.purpose === 'check') return next(given);
    // A cache would answer at once. Cargo must hear only once that a crate is ready, even if it is compiled twice.
    const job: Job = { ...given, caches: [], captureStderr: true };
    const run = (attempt: Job) =>
      watch.over({ seconds: limitSeconds }, (launcher) => next({ ...attempt, launcher }));

    const outcome = await run(job);
    const { seconds, stopped, peakBytes } = outcome;
    if (outcome.status !== 0 && !stopped) return outcome;
    const entry = entryFor(outcome, tree);
    const files = step.sources.map((source) => tree.locate(job.cwd, source.path));
    const { path: source = '', crate, language = '', digest = '' } = entry.sources[0] ?? {};
    record({
      entry,
      job,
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
    // Nothing of this build is delivered, so any object will do to let it go on.
    const why = 'it was stopped, and the build has to go on';
    const unoptimized = await run(withFlags(job, [optimizer.noOptimization], why));
    const lowest = optimizer.lowerLevels(job.args).slice(-1);
    const mayNeedOptimization = unoptimized.status !== 0 && !unoptimized.stopped && lowest.length > 0;
    return mayNeedOptimization ? run(withFlags(job, lowest, why)) : unoptimized;
  };
}

function reportSlowLinks({ report }: Session, entries: readonly Entry[]): void {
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
