// Plans the instrumented builds from what the baseline showed.
import { groupBy, unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { listSome, plural } from '../base/wording.js';
import type { Layer } from '../intercept/job.js';
import { outputsOf, type Entry } from '../intercept/ledger.js';
import type { Pass } from '../phases/instrument.js';
import { settingsFor, type Mode } from '../phases/modes.js';
import { compilerOf } from '../profile/units.js';
import { objectsIn } from '../system/binaries.js';
import { fileHolds, isFile } from '../system/files.js';
import type { Tree } from '../workspace/tree.js';
import { lastingCompiles, type Build } from './build.js';
import { checkInstrumentSettings } from './own-settings.js';
import type { Session } from './session.js';

const kindOf = (format: string) => (format.startsWith('gcov') ? 'gcov' : 'llvm');

/** Each pass takes one format of each kind: libgcov and LLVM's runtime can share a program, but two of a kind cannot. */
export function planPasses(
  session: Session,
  baseline: Build,
  mode?: Mode,
  compiles = lastingCompiles(baseline),
): Pass[] {
  const groups = groupBy(
    compiles.filter(({ format }) => format),
    ({ format = '' }) => format,
  );
  if (groups.size === 0) throw nothingToProfile(compiles);
  const formats = groupBy([...groups.keys()].sort(), kindOf);
  const [llvm = [], gcov = []] = [formats.get('llvm'), formats.get('gcov')];
  checkInstrumentSettings(session, compiles);
  const settings = settingsFor(session.config.instrument, () => mayUseThreads(baseline), mode);
  const rawFolder = session.state.rawFolder();
  const passes = Array.from({ length: Math.max(llvm.length, gcov.length) }, (_, index): Pass => {
    // The first pass is open to a compiler that only a workload uses.
    const closed = index === 0 ? undefined : null;
    return {
      rawFolder,
      settings,
      formats: { llvm: llvm[index] ?? closed, gcov: gcov[index] ?? closed },
      runtimes: {},
    };
  });
  const describe = ({ formats }: Pass, index: number) => {
    const members = groupBy(
      Object.values(formats).flatMap((format) => groups.get(format ?? '') ?? []),
      compilerOf,
    );
    const parts = [...members].map(
      ([compiler, entries]) =>
        `${compiler} (${plural(entries.flatMap(({ sources }) => sources).length, 'file')})`,
    );
    return `${passes.length > 1 ? `pass ${index + 1} ` : ''}instruments ${parts.join(' and ')}`;
  };
  session.emit({ type: 'plan', lines: passes.map(describe) });
  return passes;
}

export function nothingToProfile(compiles: readonly Entry[]): Failure {
  const reasons = groupBy(compiles, ({ skip }) => skip ?? 'no reason');
  const detail = [...reasons].map(
    ([reason, entries]) =>
      `${listSome(
        entries.map(({ sources }) => sources[0]?.path ?? ''),
        3,
      )}: ${reason}`,
  );
  return new Failure(
    'nothing-to-profile',
    'None of the compiles can be profiled.',
    'Remove the obstacle that is named for each.',
    detail.join('\n'),
  );
}

const THREAD_STARTERS = [
  'pthread_create',
  'thrd_create',
  '_M_start_thread',
  'GOMP_parallel',
  '__kmpc_fork_call',
  'CreateThread',
  '_beginthread',
  '6thread',
];

/** A library with no program of its own may be loaded by anything. */
function mayUseThreads({ ledger, tree }: Build): boolean {
  const linked = ledger
    .succeeded()
    .filter(
      ({ link, purpose, output }) => link && link !== 'partial' && !purpose && isFile(tree.path(output)),
    );
  return (
    !linked.some(({ link }) => link === 'program') ||
    linked.some(({ output }) => fileHolds(tree.path(output), THREAD_STARTERS))
  );
}

/** Only its link shows that code has no C library, and by then it is too late to leave it uninstrumented. */
export function sparingFreestanding({ ledger, tree: baselineTree }: Build, tree: Tree): Layer {
  const entries = ledger.succeeded();
  const inputs = unique(entries.flatMap(({ freestanding, inputs }) => (freestanding ? inputs : [])));
  const members = new Set(
    inputs.flatMap((name) => objectsIn(baselineTree.path(name))).map(({ name }) => name),
  );
  const isMember = (output: string) => members.has(output.slice(output.lastIndexOf('/') + 1));
  const spared = new Set([...inputs, ...entries.flatMap(outputsOf).filter(isMember)]);
  return (job, next) => {
    const isSpared = spared.size > 0 && spared.has(tree.name(tree.locate(job.cwd, job.step.output)));
    return next(
      isSpared
        ? { ...job, skip: job.skip ?? 'linked without a C library, which the profile runtime needs' }
        : job,
    );
  };
}
