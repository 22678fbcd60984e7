// The cache of compiles, which all commands that build in a private copy share. src/store/store.ts lists its key.
//
// The layer is normally the innermost, so that the key has the very command that would run, and knows nothing of recipes or
// profiles. Only the trial builds of a search, which are never delivered, put it further out (see `TrialScope`).
import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { remember } from '../../base/collections.js';
import type { Context } from '../../context/context.js';
import { FileDigests } from '../../store/file-digests.js';
import { compileCacheBytes, compileStore, type Store } from '../../store/store.js';
import { isInside, isScript } from '../../system/files.js';
import { LIBRARY_PATH, type Environment } from '../../system/host.js';
import { withSlashes } from '../../system/platform.js';
import { Uncacheable, type CacheSite, type KeyParts } from '../../toolchains/caching.js';
import type { Job } from '../../toolchains/family.js';
import { withFacts, type Layer, type Outcome, type RunJob } from '../../toolchains/job.js';
import { outOfOutputBase } from '../../workspace/bazel.js';
import { contentDigest, type Snapshot } from '../../workspace/snapshot.js';
import type { Tree } from '../../workspace/tree.js';
import { CachedCompile, COPY, reasonOf } from './cached-compile.js';

/** Increase this whenever the key or an entry changes its meaning. */
const FORMAT = 4;

/** What the layers inside the cache will do with a job. Its output is used in any copy, even if it holds the path of its own. */
export interface TrialScope {
  /** All else that the job's output depends on. Undefined if the job is not to be cached here. */
  inputsOf(job: Job): KeyParts | undefined;
  onReuse(): void;
}

export interface ReuseTotals {
  compiles: number;
  reused: number;
  /** The processor time that the reused compiles took when they were made. */
  savedSeconds: number;
  /** The last training's counts were used in place of new ones that differ by chance. */
  keptCounts?: true;
}

/** One build's private copy. `folder` holds its root. */
interface PrivateCopy {
  tree: Tree;
  folder: string;
  /** For a build that is never delivered. Compiles whose inputs are not all known are cached too, until the command ends. */
  isTrial: boolean;
}

export class CompileCache {
  readonly totals: ReuseTotals = { compiles: 0, reused: 0, savedSeconds: 0 };
  private readonly store: Store | undefined;
  private readonly digests = new FileDigests();
  private readonly computed = new Map<string, unknown>();
  private readonly ltoObjects = new Set<string>();
  private readonly id = randomUUID();
  private running = 0;

  constructor(
    private readonly context: Pick<Context, 'state' | 'env'>,
    private readonly snapshot: Snapshot,
  ) {
    this.store = compileCacheBytes(context.env) > 0 ? compileStore(context.env) : undefined;
  }

  layer(place: PrivateCopy, trial?: TrialScope): Layer {
    return async (job, next) => {
      const { store } = this;
      const { step, invocation } = job;
      const scope = trial ? trial.inputsOf(job) : {};
      const { family } = job.toolchain;
      const isWanted = step.purpose !== 'check' && (step.sources.length > 0 || family.compilesAtLink?.(job));
      if (!store || !scope || !isWanted || !invocation || job.mustRun) return next(job);
      // A file is looked at once before the compile, and once after it.
      const seen = new Map<string, string>();
      const run: RunJob = (each) => next({ ...each, mustRun: true }).finally(() => seen.clear());
      this.totals.compiles++;
      let compile: CachedCompile;
      try {
        if (!family.planCaching) throw new Uncacheable(`the cache does not know ${family.name}`);
        // A search builds in several copies, and ccache finds a compile again only in the one where it ran.
        if (job.caches.length > 0 && !trial)
          throw new Uncacheable(`it is left to ${job.caches.join(' and ')}`);
        requireStorable(job, place);
        const wrapper = wrapperOf(job);
        // A layer's launcher measures or limits the compiler, which therefore has to run.
        if (wrapper !== undefined && (job.launcher !== undefined || !place.isTrial))
          throw new Uncacheable(`it runs through ${path.basename(wrapper)}, which pgokit cannot see into`);
        const site = this.siteOf(job, place, { ...(await invocation.environment()), ...job.variables }, seen);
        const planned = await family.planCaching(job, site);
        if (planned.incomplete && !place.isTrial) throw new Uncacheable(planned.incomplete);
        const key = {
          owner: this.context.state.id,
          name: `${site.portable(site.locate(step.output))} ${phaseOf(job)}`,
          inputs: {
            ...planned.inputs,
            ...scope,
            'its folder': site.portable(job.cwd),
            'its wrapper': wrapper && site.portable(wrapper),
            'the command of pgokit': (wrapper ?? planned.incomplete) && this.id,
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
          return this.noted(found, place);
        }
      } catch (cause) {
        return withFacts(await run(job), { reuse: { miss: reasonOf(cause) } });
      }
      const beside = ++this.running;
      const done = () => (beside + this.running--) / 2;
      return this.noted(await compile.runAndSave(run, done, !trial), place);
    };
  }

  private noted(outcome: Outcome, { tree }: PrivateCopy): Outcome {
    const { cwd, step, args, toolchain } = outcome.job;
    const isKnown = outcome.facts.reuse?.entry && toolchain.family.compilesAtLink;
    if (isKnown && !step.link && args.some((word) => word.startsWith('-flto')))
      this.ltoObjects.add(this.digests.of(tree.locate(cwd, step.output)));
    return outcome;
  }

  private siteOf(
    { cwd }: Job,
    { tree, folder }: PrivateCopy,
    env: Environment,
    seen: Map<string, string>,
  ): CacheSite {
    if (Object.keys(env).length === 0) throw new Uncacheable('its environment could not be read');
    const [paths, digests] = [new Map<string, string>(), this.digests];
    const locate = (file: string) => remember(paths, file, () => tree.locate(cwd, file));
    const portable = (text: string) => text.replaceAll(folder, COPY).replaceAll(withSlashes(folder), COPY);
    const once = <T>(key: unknown, compute: () => T) =>
      remember(this.computed, typeof key === 'string' ? key : JSON.stringify(key), compute) as T;
    return {
      ...{ env, locate, portable, once },
      isInCopy: (file) => isInside(folder, locate(file)),
      digestOf: (file) => remember(seen, file, () => digests.of(locate(file))),
      isCachedObject: (digest) => this.ltoObjects.has(digest),
      namesIn: (each) => digests.namesIn(each),
      programDigest: (file) => digests.ofProgram(locate(file), cwd, env[LIBRARY_PATH]),
      projectDigest: (suffix) =>
        once(['project', suffix], () => contentDigest(this.snapshot, (name) => name.endsWith(suffix))),
    };
  }
}

/** A miss is explained by the closest entry of the same name, which should be from the same kind of build. */
const phaseOf = ({ args }: Job): string =>
  /profile-(?:\w+-)?(generate|arcs|use)\b/.exec(args.join(' '))?.[1] ?? 'plain';

/** A script or launcher may read and write anything. */
const wrapperOf = ({ launcher, invocation, toolchain }: Job): string | undefined =>
  launcher?.[0] ?? invocation?.launchers[0] ?? (isScript(toolchain.path) ? toolchain.path : undefined);

function requireStorable({ cwd, step }: Job, { tree, folder }: PrivateCopy): void {
  // In Bazel's sandbox, an output's name does not say where the file has to be written.
  if (!isInside(folder, tree.locate(cwd, step.output)) || outOfOutputBase(cwd, tree.root) !== cwd)
    throw new Uncacheable('its output is outside the private copy');
}
