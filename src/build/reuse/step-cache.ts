// A cache of compiles and links for the trial builds of one command.
//
// It knows a step's inputs from its command line and from the compiler's dependency file. It misses others, such as
// environment variables and `.incbin`, so a build that is delivered does not use it.
import fs from 'node:fs';
import path from 'node:path';
import { byCodePoint, remember, unique } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import { inputFiles } from '../../intercept/recording.js';
import { Store, type CacheKey } from '../../store/store.js';
import { fileVersion, fileVersionAt } from '../../system/file-version.js';
import { fileSha256, isFile, remove, statOf } from '../../system/files.js';
import { prerequisitesIn } from '../../toolchains/dependencies.js';
import type { Job } from '../../toolchains/family.js';
import type { Layer, Outcome, RunJob } from '../../toolchains/job.js';
import { outOfOutputBase } from '../../workspace/bazel.js';
import type { Tree } from '../../workspace/tree.js';
import { copyBetweenTrees } from './moving.js';

/** Other files with the object's stem are not its outputs: another compile may be writing them at the same time. */
const SIDE_FILES = ['d', 'dwo', 'su', 'gcno', 'rmeta'];
const MAX_BYTES = 4 * 2 ** 30;

/** All names are in the sense of `Tree.name`. The entry's files are the outputs, by their index. */
interface CachedStep {
  outcome: Omit<Outcome, 'job'>;
  /** What the layers inside the cache made of the job. */
  job: Pick<Job, 'args' | 'skip' | 'changes'>;
  root: string;
  outputs: string[];
  read: [name: string, digest: string][];
  dependencyFile: string | undefined;
  /** Its output may hold the path of its private copy, and then serves only in that copy. */
  dependsOnRoot: boolean;
}

export class StepCache {
  /** The number of cache hits. */
  reused = 0;
  private readonly store: Store;
  private readonly digests = new Map<string, string>();

  constructor(folder: string) {
    this.store = new Store(folder, MAX_BYTES);
  }

  /** For one build. `scopeOf` returns all else that a job's output depends on, or undefined if the job must run. */
  layersIn(tree: Tree): (scopeOf: (job: Job) => unknown) => Layer {
    const seen = new Map<string, number>();
    const objects = new Set<string>();
    return (scopeOf) => async (job, next) => {
      const { step, cwd, toolchain } = job;
      const scope = step.purpose === 'check' || step.runsProgram ? undefined : scopeOf(job);
      if (!step.link && !step.purpose) objects.add(tree.locate(cwd, step.output));
      // In Bazel's sandbox, an output's name does not say where the file has to be written.
      if (scope === undefined || outOfOutputBase(cwd, tree.root) !== cwd) return next(job);
      // Through a thin archive or a crate's dependencies, a link reads objects that its command line does not name.
      const linked = step.link && !step.purpose ? [...objects].sort(byCodePoint) : [];
      const inputs = {
        'the compiler': [tree.name(toolchain.path), toolchain.version],
        // A macro whose value is a path in the copy puts that path into the code.
        'the command line': [cwd, ...(job.launcher ?? []), ...job.args].map((word, index, all) =>
          word.startsWith('-D') || all[index - 1] === '-D' ? word : tree.portable(word),
        ),
        'a variable': job.variables ?? {},
        'an input file': [...namedFiles(job, tree), ...linked].map((file) => this.digestOf(file)),
        'the profile': [scope, job.skip],
      };
      // A layer may run one command twice, with other counts in the file beside its object.
      const command = shortDigest(inputs);
      seen.set(command, (seen.get(command) ?? 0) + 1);
      const name = tree.name(tree.locate(cwd, step.output));
      const key = { name, inputs: { ...inputs, 'the attempt': seen.get(command) } };
      return this.restore(key, job, tree) ?? this.runAndSave(key, job, tree, next);
    };
  }

  private restore(key: CacheKey, job: Job, tree: Tree): Outcome | undefined {
    const found = this.store.get<CachedStep>(key);
    if ('miss' in found) return undefined;
    const { outcome, job: ran, root, outputs, read, dependencyFile, dependsOnRoot } = found.facts;
    if (dependsOnRoot && root !== tree.root) return undefined;
    if (read.some(([name, digest]) => this.digestOf(tree.path(name)) !== digest)) return undefined;
    if (!outputs.every((name) => statOf(path.dirname(tree.path(name))))) return undefined;
    for (const [index, name] of outputs.entries()) {
      const saved = found.files[index] as string;
      if (name === dependencyFile) copyBetweenTrees(saved, tree.path(name), root, tree.root);
      else fs.copyFileSync(saved, tree.path(name), fs.constants.COPYFILE_FICLONE);
    }
    this.reused++;
    return {
      ...outcome,
      ...{ seconds: 0, cpuSeconds: 0 },
      stderr: outcome.stderr.replaceAll(root, () => tree.root),
      job: { ...job, args: ran.args, skip: ran.skip, changes: [...job.changes, ...ran.changes] },
    };
  }

  private async runAndSave(key: CacheKey, job: Job, tree: Tree, next: RunJob): Promise<Outcome> {
    const { step, cwd, toolchain } = job;
    const { family } = toolchain;
    const ownList = `${step.output}.pgokit-reads`;
    const listing = step.sources.length > 0 ? family.dependencies?.(job, ownList) : undefined;
    const list = listing && tree.locate(cwd, listing.file);
    const before = new Map(possibleOutputs(job, tree).map((file) => [file, fileVersionAt(file)]));
    let rules: string | undefined;
    let outcome: Outcome;
    try {
      outcome = await next(listing?.flags ? { ...job, args: family.addFlags(job.args, listing.flags) } : job);
      if (list !== undefined && isFile(list)) rules = fs.readFileSync(list, 'utf8');
    } finally {
      remove(tree.locate(cwd, ownList));
    }
    const files = possibleOutputs(job, tree).filter((file) => fileVersionAt(file) !== before.get(file));
    const knowsInputs = rules !== undefined || step.sources.length === 0;
    if (outcome.status !== 0 || !knowsInputs || !files.includes(tree.locate(cwd, step.output)))
      return outcome;

    const read = prerequisitesIn(rules ?? '').map((file) => tree.locate(cwd, file));
    const comments = rules?.match(/^#.*/gm)?.join() ?? '';
    const { job: ran, ...rest } = outcome;
    this.store.delete(key);
    this.store.put<CachedStep>(key, Object.fromEntries(files.entries()), {
      outcome: rest,
      job: { args: ran.args, skip: ran.skip, changes: ran.changes.slice(job.changes.length) },
      root: tree.root,
      outputs: files.map((file) => tree.name(file)),
      read: read.map((file) => [tree.name(file), this.digestOf(file)]),
      dependencyFile: list && tree.name(list),
      // A link may set an RPATH, and rustc lists in comments the environment variables that the source reads.
      dependsOnRoot: (step.link !== undefined && !step.purpose) || comments.includes(tree.root),
    });
    return outcome;
  }

  private digestOf(file: string): string {
    const stats = statOf(file);
    return stats?.isFile()
      ? remember(this.digests, `${file} ${fileVersion(stats)}`, () => fileSha256(file))
      : '';
  }
}

/** The existing files that a command line names, as in `--extern a=liba.rmeta` or `-Wl,-Map=app.map`. */
function namedFiles({ step, args, cwd }: Job, tree: Tree): string[] {
  const locate = (file: string) => tree.locate(cwd, file);
  const named = args.flatMap((word) => word.replace(/^-MF/, '').split(/[=,]/));
  return unique([...named.map(locate), ...inputFiles(step.inputs, locate)]).filter(isFile);
}

/** Beside its object, a step writes files that its arguments name, and files with the object's stem, such as `x.d`. */
function possibleOutputs(job: Job, tree: Tree): string[] {
  const locate = (file: string) => tree.locate(job.cwd, file);
  const { output, otherOutputs = [] } = job.step;
  const { dir, name, base } = path.parse(locate(output));
  const stems = [base, name, name.replace(/^lib/, '')];
  const siblings = stems.flatMap((stem) => SIDE_FILES.map((suffix) => path.join(dir, `${stem}.${suffix}`)));
  return unique([...[output, ...otherOutputs].map(locate), ...siblings, ...namedFiles(job, tree)]).filter(
    isFile,
  );
}
