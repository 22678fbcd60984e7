// The cache of compiles, which all commands that build in a private copy share. src/store/store.ts lists its key.
//
// A compile has two entries, because what it reads is known only after it has run. The first is found by the command, and
// lists the files and variables that the compile read last time. The second is found by the command and the present state
// of all of those, and has the outputs. A hit therefore never rests on the first entry being right for today's sources: if
// they would read other files, one of the listed ones has changed, or a header has appeared.
//
// The layer is normally the innermost, so that the key has the very command that would run, and knows nothing of recipes or
// profiles. Only the trial builds of a search, which are never delivered, put it further out (see `TrialScope`).
import fs from 'node:fs';
import path from 'node:path';
import { remember, unique } from '../../base/collections.js';
import { sha256, shortDigest } from '../../base/digest.js';
import { listSome } from '../../base/wording.js';
import type { Context } from '../../context/context.js';
import { FileDigests } from '../../store/file-digests.js';
import { compileCacheBytes, compileStore, type CacheKey, type Store } from '../../store/store.js';
import { fileVersionAt } from '../../system/file-version.js';
import { fileHolds, fileSha256, isFile, isInside, isScript, remove, statOf } from '../../system/files.js';
import { LIBRARY_PATH, lastingVariables, type Environment } from '../../system/host.js';
import { withSlashes } from '../../system/platform.js';
import {
  Uncacheable,
  type CachePlan,
  type CacheSite,
  type KeyParts,
  type Reads,
} from '../../toolchains/caching.js';
import { readsIn } from '../../toolchains/dependencies.js';
import type { Job } from '../../toolchains/family.js';
import { withFacts, type Facts, type Layer, type Outcome, type RunJob } from '../../toolchains/job.js';
import { outOfOutputBase } from '../../workspace/bazel.js';
import { contentDigest, type Snapshot } from '../../workspace/snapshot.js';
import type { Tree } from '../../workspace/tree.js';

/** Increase this whenever the key or an entry changes its meaning. */
const FORMAT = 1;
const COPY = '<copy>';
/** The last folder on a build's PATH has a random name. */
const BROKER = /broker-\w+$/;

/** What the layers inside the cache will do with a job. With it, compiles behind a wrapper are cached too. */
export interface TrialScope {
  /** All else that the job's output depends on. Undefined if the job is not to be cached here. */
  inputsOf(job: Job): KeyParts | undefined;
  /** Replaces the family's plan. */
  plan: (job: Job, site: CacheSite) => CachePlan | Promise<CachePlan>;
  /** An output that may hold the path of its own copy is used in others too. */
  servesAnyCopy: boolean;
  onReuse(): void;
}

export interface ReuseTotals {
  compiles: number;
  reused: number;
  /** The processor time that the reused compiles took when they were made. */
  savedSeconds: number;
}

/** The entry's files are the outputs, by their index. */
interface SavedCompile {
  /** The folder of the private copy that it was made in. */
  copy: string;
  outputs: { name: string; digest: string }[];
  stderr: string;
  cpuSeconds: number;
  /** Its part of the build's wall time: its own, divided among the compiles that ran beside it. */
  wallShare: number;
  /** What the layers inside the cache added. */
  facts: Facts;
  job?: Pick<Job, 'args' | 'skip' | 'changes'>;
}

/** One private copy. `folder` holds its root. */
interface Place {
  tree: Tree;
  folder: string;
}

export class CompileCache {
  readonly totals: ReuseTotals = { compiles: 0, reused: 0, savedSeconds: 0 };
  private readonly store: Store | undefined;
  private readonly digests = new FileDigests();
  private readonly computed = new Map<string, unknown>();
  private running = 0;

  constructor(
    private readonly context: Pick<Context, 'state' | 'env'>,
    private readonly snapshot: Snapshot,
  ) {
    this.store = compileCacheBytes(context.env) > 0 ? compileStore(context.env) : undefined;
  }

  layer(place: Place, trial?: TrialScope): Layer {
    return async (job, next) => {
      const { store } = this;
      const { step, invocation } = job;
      const scope = trial ? trial.inputsOf(job) : {};
      const isWanted = step.purpose !== 'check' && (step.sources.length > 0 || trial !== undefined);
      if (!store || !scope || !isWanted || !invocation || job.mustRun) return next(job);
      const run: RunJob = (each) => next({ ...each, mustRun: true });
      this.totals.compiles++;
      let compile: CachedCompile;
      try {
        const plan = trial?.plan ?? job.toolchain.family.planCaching;
        if (!plan) throw new Uncacheable(`the cache does not know ${job.toolchain.family.name}`);
        requireDirect(job, place, trial !== undefined);
        const site = this.siteOf(job, place, { ...(await invocation.environment()), ...job.variables });
        const planned = await plan(job, site);
        const key = {
          owner: this.context.state.id,
          name: site.portable(site.locate(step.output)),
          inputs: {
            ...planned.inputs,
            ...scope,
            'its folder': site.portable(job.cwd),
            pgokit: [FORMAT, !trial],
          },
        };
        compile = new CachedCompile(
          store,
          key,
          job,
          planned,
          site,
          place.folder,
          site.portable(place.tree.root + path.sep),
        );
        const found = compile.restore();
        if (found) {
          trial?.onReuse();
          this.totals.reused++;
          this.totals.savedSeconds += found.facts.reuse?.saved?.cpuSeconds ?? 0;
          return found;
        }
      } catch (cause) {
        return withFacts(await run(job), { reuse: { miss: reasonOf(cause) } });
      }
      const beside = ++this.running;
      const done = () => (beside + this.running--) / 2;
      return compile.runAndSave(run, done, !trial?.servesAnyCopy);
    };
  }

  private siteOf({ cwd }: Job, { tree, folder }: Place, env: Environment): CacheSite {
    if (Object.keys(env).length === 0) throw new Uncacheable('its environment could not be read');
    const [paths, digests] = [new Map<string, string>(), this.digests];
    const locate = (file: string) => remember(paths, file, () => tree.locate(cwd, file));
    const portable = (text: string) => text.replaceAll(folder, COPY).replaceAll(withSlashes(folder), COPY);
    const once = <T>(key: unknown, compute: () => T) =>
      remember(this.computed, JSON.stringify(key), compute) as T;
    return {
      ...{ env, locate, portable, once },
      isInCopy: (file) => isInside(folder, locate(file)),
      digestOf: (file) => digests.of(locate(file)),
      namesIn: (each) => digests.namesIn(each),
      programDigest: (file) => digests.ofProgram(locate(file), cwd, env[LIBRARY_PATH]),
      wholeEnvironment: () =>
        Object.fromEntries(
          lastingVariables(env).map(([name, value]) => [`$${name}`, portable(value).replace(BROKER, '')]),
        ),
      projectDigest: (suffix) =>
        once(['project', suffix], () => contentDigest(this.snapshot, (name) => name.endsWith(suffix))),
    };
  }
}

/** A script or launcher may read and write anything. */
function requireDirect(job: Job, { tree, folder }: Place, takesWrappers: boolean): void {
  const { cwd, step, toolchain, invocation } = job;
  if (job.caches.length > 0) throw new Uncacheable(`it is left to ${job.caches.join(' and ')}`);
  const wrapper =
    job.launcher?.[0] ?? invocation?.launchers[0] ?? (isScript(toolchain.path) ? toolchain.path : undefined);
  if (wrapper !== undefined && (!takesWrappers || job.launcher))
    throw new Uncacheable(`it runs through ${path.basename(wrapper)}, which pgokit cannot see into`);
  // In Bazel's sandbox, an output's name does not say where the file has to be written.
  if (!isInside(folder, tree.locate(cwd, step.output)) || outOfOutputBase(cwd, tree.root) !== cwd)
    throw new Uncacheable('its output is outside the private copy');
}

/** A cache that cannot be read or written, as on a full disk, only costs time. */
function reasonOf(cause: unknown): string {
  if (cause instanceof Uncacheable) return cause.message;
  const { syscall, code } = cause as NodeJS.ErrnoException;
  if (syscall === undefined) throw cause;
  return `the cache could not be used (${code})`;
}

class CachedCompile {
  private miss = 'it was not in the cache';

  constructor(
    private readonly store: Store,
    private readonly command: Required<CacheKey>,
    private readonly job: Job,
    private readonly plan: CachePlan,
    private readonly site: CacheSite,
    private readonly copy: string,
    /** The start of the portable path of a file below the project's root. */
    private readonly root: string,
  ) {}

  restore(): Outcome | undefined {
    const { store, job, site, copy } = this;
    const reads = store.get<Reads>(this.readsKey);
    if ('miss' in reads) return this.missed(reads.changed);
    const files = reads.facts.files.map((file) => file.replaceAll(COPY, () => copy));
    const gone = files.find((file) => site.digestOf(file) === '');
    if (gone !== undefined) return this.missed([site.portable(gone)]);
    const state = this.stateOf({ ...reads.facts, files });
    const portable = this.outputsKey(state, false);
    const key = 'facts' in store.get(portable) ? portable : this.outputsKey(state, true);
    const found = store.get<SavedCompile>(key);
    if ('miss' in found) return this.missed(found.changed);

    const saved = found.facts;
    const moved = (text: string) => text.replaceAll(latin1(saved.copy), () => latin1(copy));
    const outputs = saved.outputs.map((output, index) => ({ ...output, from: found.files[index] as string }));
    if (outputs.some(({ from, digest }) => fileSha256(from) !== digest)) {
      store.delete(key);
      this.miss = 'its files in the cache were damaged';
      return undefined;
    }
    for (const { name, from } of outputs) {
      const file = path.join(copy, name);
      // The old file may have other hard links.
      fs.rmSync(file, { force: true });
      if (file === this.dependencyFile)
        fs.writeFileSync(file, moved(fs.readFileSync(from, 'latin1')), 'latin1');
      else fs.copyFileSync(from, file, fs.constants.COPYFILE_FICLONE);
      // On macOS and Windows a copy keeps its mtime, and make would find it out of date.
      fs.utimesSync(file, new Date(), new Date());
    }
    const { cpuSeconds, wallShare } = saved;
    return {
      ...{ status: 0, seconds: 0, cpuSeconds: 0, stderr: moved(saved.stderr) },
      job: saved.job ? { ...job, ...saved.job, changes: [...job.changes, ...saved.job.changes] } : job,
      facts: { ...saved.facts, reuse: { entry: shortDigest(key), saved: { cpuSeconds, wallShare } } },
    };
  }

  /** `done` returns how many compiles ran at once. If `isStrict`, an output that may depend on the copy serves only there. */
  async runAndSave(run: RunJob, done: () => number, isStrict: boolean): Promise<Outcome> {
    const { job, plan, site, dependencyFile } = this;
    const { output, otherOutputs = [] } = job.step;
    const possible = unique(
      [output, ...otherOutputs, ...plan.sideOutputs, dependencyFile ?? []].flat().map(site.locate),
    );
    const before = possible.map(fileVersionAt);
    const startedMs = Date.now() + 1;
    let beside = 1;
    try {
      const ran = await run({ ...job, args: plan.args, captureStderr: true }).finally(
        () => (beside = done()),
      );
      const args = ran.job.args === plan.args ? job.args : ran.job.args;
      const outcome = {
        ...ran,
        job: { ...ran.job, args, mustRun: job.mustRun, captureStderr: job.captureStderr },
      };
      if (outcome.status !== 0) return outcome;
      const written = possible.filter((file, index) => isFile(file) && fileVersionAt(file) !== before[index]);
      try {
        const entry = this.save(outcome, written, { startedMs, beside, isStrict });
        return withFacts(outcome, { reuse: { entry, miss: this.miss } });
      } catch (cause) {
        return withFacts(outcome, { reuse: { miss: reasonOf(cause) } });
      }
    } finally {
      if (plan.isOwnFile && dependencyFile) remove(dependencyFile);
    }
  }

  private save(
    outcome: Outcome,
    written: readonly string[],
    { startedMs, beside, isStrict }: { startedMs: number; beside: number; isStrict: boolean },
  ): string {
    const { store, job, plan, site, copy, dependencyFile } = this;
    if (![site.locate(job.step.output), dependencyFile ?? []].flat().every((file) => written.includes(file)))
      throw new Uncacheable('it did not write the files that were expected');
    if (!written.every((file) => isInside(copy, file)))
      throw new Uncacheable('it writes outside the private copy');
    const reads = readsIn(dependencyFile ? fs.readFileSync(dependencyFile, 'utf8') : '');
    // The trial's scope stands for the profile, which a layer inside this one has written.
    const added = outcome.job.args.filter((word) => !plan.args.includes(word));
    reads.files = reads.files.filter((file) => !added.some((word) => word.endsWith(`profile-use=${file}`)));
    const state = this.stateOf(reads);
    // After the digests, so that those are of what the compiler saw.
    const unsure = reads.files.find((file) => (statOf(site.locate(file))?.ctimeMs ?? Infinity) > startedMs);
    if (unsure !== undefined) throw new Uncacheable(`${site.portable(unsure)} changed while it was compiled`);

    const files = written.filter((file) => file !== dependencyFile || !plan.isOwnFile);
    const holdsPath = (file: string) =>
      file !== dependencyFile && fileHolds(file, unique([copy, withSlashes(copy)]));
    const key = this.outputsKey(state, isStrict && (plan.mayHidePath || files.some(holdsPath)));
    const { args, skip, changes } = outcome.job;
    store.put<SavedCompile>(key, Object.fromEntries(files.entries()), {
      copy,
      outputs: files.map((file) => ({ name: path.relative(copy, file), digest: fileSha256(file) })),
      stderr: outcome.stderr,
      cpuSeconds: outcome.cpuSeconds,
      wallShare: outcome.seconds / beside,
      facts: outcome.facts,
      job: args === job.args ? undefined : { args, skip, changes: changes.slice(job.changes.length) },
    });
    store.put<Reads>(this.readsKey, {}, { ...reads, files: reads.files.map(site.portable) });
    return shortDigest(key);
  }

  private get dependencyFile(): string | undefined {
    return this.plan.dependencyFile && this.site.locate(this.plan.dependencyFile);
  }

  private get readsKey(): CacheKey {
    return { ...this.command, name: `what is read for ${this.command.name}` };
  }

  /** The project's own files are named one by one, so that a miss can say which of them changed. */
  private stateOf(reads: Reads): KeyParts {
    const { site, plan } = this;
    const digested = (isOwn: boolean) =>
      reads.files
        .filter((file) => site.isInCopy(file) === isOwn)
        .map((file): [string, string] => [site.portable(file), site.digestOf(file)]);
    return {
      ...Object.fromEntries(digested(true)),
      'a file outside the project': sha256(digested(false).join()),
      ...plan.inputsFrom?.(reads),
    };
  }

  private outputsKey(state: KeyParts, isForThisCopy: boolean): CacheKey {
    const inputs = { ...this.command.inputs, ...state, ...(isForThisCopy && { [THE_COPY]: this.copy }) };
    return { ...this.command, inputs };
  }

  private missed(changed: readonly string[]): undefined {
    const others = changed.filter((name) => name !== THE_COPY);
    const names = (others.length > 0 ? others : changed).map((name) => name.replace(this.root, ''));
    if (names.length > 0) this.miss = `${listSome(names, 3)} changed`;
    return undefined;
  }
}

const THE_COPY = 'the private copy';

/** As the bytes of a compiler's output are decoded. */
const latin1 = (text: string) => Buffer.from(text).toString('latin1');
