// Keeps a build from writing outside its private copy, and keeps the copy's path out of the build's outputs.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import type { BuiltCode } from '../guard/built-code.js';
import { Containment } from '../guard/containment.js';
import { projectCompiles, outputsOf } from '../intercept/ledger.js';
import { isFile, isInside, realPath, searchFolders } from '../system/files.js';
import { LIBRARY_PATH, type Environment } from '../system/host.js';
import { unsupported, type PathMapping } from '../toolchains/family.js';
import {
  compilesCode,
  linksImage,
  isCompileJob,
  skipping,
  withLeadingFlags,
  type Layer,
} from '../toolchains/job.js';
import { redirectCargo, redirectDub } from '../workspace/build-caches.js';
import { GIT_LOCATIONS } from '../workspace/git.js';
import type { Snapshot } from '../workspace/snapshot.js';
import type { State } from '../workspace/state.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from './builder.js';
import type { Context } from '../context/context.js';

export function copyEnvironment(
  { env, root }: Context,
  tree: Tree,
  folder: string,
  { epoch, workspace }: Snapshot,
): Environment {
  const inCopy = (each: string) => {
    const named = [each, realPath(each)].find(
      (spelling) => path.isAbsolute(each) && isInside(root, spelling),
    );
    return named === undefined ? each : path.join(tree.root, path.relative(root, named));
  };
  const redirectList = (list: string | undefined) =>
    list &&
    searchFolders(list)
      .flatMap((each) => unique([inCopy(each), each]))
      .join(path.delimiter);
  return {
    ...env,
    ...GIT_LOCATIONS,
    // Cargo would build in the workspace's `target`, where no artifacts are looked for.
    ...(workspace?.isCargo && { CARGO_TARGET_DIR: path.join(tree.root, 'target') }),
    ...redirectCargo(root, tree.root, path.join(tree.root, 'target'), env),
    ...redirectDub(path.join(folder, '.dub-home'), env),
    // uv and maturin install into the environment that these name.
    VIRTUAL_ENV: env.VIRTUAL_ENV && inCopy(env.VIRTUAL_ENV),
    CONDA_PREFIX: env.CONDA_PREFIX && inCopy(env.CONDA_PREFIX),
    PATH: redirectList(env.PATH),
    [LIBRARY_PATH]: redirectList(env[LIBRARY_PATH]),
    SOURCE_DATE_EPOCH: env.SOURCE_DATE_EPOCH ?? epoch?.toString(),
  };
}

/** Makes debug info and `__FILE__` name the user's own tree. The flags go first, so that the project's own maps win. */
export function reproducing(mapping: PathMapping, epoch: number | undefined): Layer {
  // A link of LTO objects writes debug info too, also where only a recipe or the compiles ask for LTO.
  let hasLtoObjects = false;
  return async (job, next) => {
    const makesCode = compilesCode(job) || job.step.lto || (hasLtoObjects && linksImage(job));
    if (!makesCode || job.step.purpose) return next(job);
    const flags = job.toolchain.family.reproduce?.(job, mapping, epoch) ?? [];
    const outcome = await next(withLeadingFlags(job, flags, 'names your own sources, not the private copy'));
    if (outcome.job.step.lto) hasLtoObjects = true;
    return outcome;
  };
}

/** Undefined where the system has no guard. */
export async function contain(context: Context, snapshot: Snapshot): Promise<Containment | undefined> {
  const { root: original, state, env, report } = context;
  const { borrowed, leftOut, lacksData } = snapshot;
  const containment = await Containment.open({
    original,
    borrowed,
    leftOut,
    lacksData,
    state,
    env,
    report,
  });
  context.defer(() => containment?.close());
  return containment;
}

export const noticingOutputs =
  (tree: Tree, built: BuiltCode): Layer =>
  async (job, next) => {
    const outcome = await next(job);
    if (outcome.status === 0 && !job.step.purpose) built.add(tree.locate(job.cwd, job.step.output));
    return outcome;
  };

/** Stops a compiler before it writes into the user's own tree. This works without the guard, and behind an sccache server. */
export function confining(tree: Tree, folder: string, original: string, baseline?: Build): Layer {
  let wanted: Set<string> | undefined;
  return (job, next) => {
    const output = tree.locate(job.cwd, job.step.output);
    if (isInside(folder, output) || output.startsWith('/dev/')) return next(job);
    if (isInside(original, output)) throw outsideFailure([output]);
    if (!baseline || !isCompileJob(job)) return next(job);
    // A compile in a temporary folder is probably a configure check, whose result any added flag might change.
    const files = job.step.sources.map((source) => tree.locate(job.cwd, source.path));
    const isCheck = (file: string) =>
      path.dirname(file) === path.dirname(output) &&
      !(wanted ??= namesOfRealCode(baseline)).has(path.basename(file));
    return next(
      files.every(isCheck) ? skipping(job, unsupported('a temporary file outside the project')) : job,
    );
  };
}

/** The base names of the sources that are not configure checks: they outlast the build, or their object may be in an archive. */
function namesOfRealCode(baseline: Build): Set<string> {
  const { ledger } = baseline;
  const linked = new Set(ledger.links().flatMap(({ inputs }) => inputs));
  const reused = new Set(ledger.all().flatMap(({ repeat, output }) => (repeat ? output : [])));
  const unseen = ledger.compiles().filter(({ output }) => !linked.has(output) && !reused.has(output));
  return new Set(
    [...projectCompiles(baseline), ...unseen].map(({ sources }) => path.basename(sources[0].path)),
  );
}

/** The files that compilers wrote outside the copy, and that the build did not remove. */
export function straysOf({ ledger, tree }: Build, state: State): string[] {
  const outputs = unique(ledger.succeeded().flatMap(outputsOf)).map((name) => tree.path(name));
  return outputs.filter((file) => !isInside(state.privateFolder(), file) && isFile(file));
}

export const outsideFailure = (files: string[]): Failure =>
  new Failure(
    'writes-outside',
    `The build writes outside its private copy: ${listSome(files)}.`,
    'Use paths relative to the root, or set `root` to a folder that holds them. `pgokit instrument` and `pgokit optimize` build in place.',
  );
