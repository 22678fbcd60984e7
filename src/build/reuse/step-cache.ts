// Lets the builds of one search share their compiles and links, so that each runs once for each way to treat it.
import fs from 'node:fs';
import path from 'node:path';
import { byCodePoint, remember, sum, unique } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import { inputFiles } from '../../intercept/recording.js';
import { fileSha256, isFile, makeFolder, remove, statOf } from '../../system/files.js';
import { prerequisitesIn } from '../../toolchains/dependencies.js';
import type { Job } from '../../toolchains/family.js';
import type { Layer, Outcome, RunJob } from '../../toolchains/job.js';
import { outOfOutputBase } from '../../workspace/bazel.js';
import type { Tree } from '../../workspace/tree.js';
import { copyBetweenTrees } from './moving.js';

/** Not any file with the object's stem, which another compile may be writing just then. */
const SIDE_FILES = ['d', 'dwo', 'su', 'gcno', 'rmeta'];
const MOST_BYTES = 4 * 2 ** 30;

interface Kept {
  outcome: Outcome;
  /** How many of its job's changes were there before this layer. */
  outerChanges: number;
  root: string;
  /** Its products and what it read, in the sense of `Tree.name`. */
  written: { name: string; copy: string; bytes: number }[];
  read: [name: string, digest: string][];
  dependencyFile: string | undefined;
  /** A path of its own copy of the project may be in its code. */
  isTied: boolean;
}

/** It cannot see all that a step reads, such as the environment, so a build that is delivered does without it. */
export class StepCache {
  /** How many steps it has saved. */
  reused = 0;
  /** The least recently used first. */
  private readonly kept = new Map<string, Kept>();
  private readonly digests = new Map<string, string>();
  private bytes = 0;
  private files = 0;

  constructor(private readonly folder: string) {}

  /** For one build. `scopeOf` gives all else that a job's product depends on, or undefined for a job that has to run. */
  layersIn(tree: Tree): (scopeOf: (job: Job) => unknown) => Layer {
    const seen = new Map<string, number>();
    const objects = new Set<string>();
    return (scopeOf) => async (job, next) => {
      const { step, cwd, toolchain } = job;
      const scope = step.purpose === 'check' || step.runsProgram ? undefined : scopeOf(job);
      if (!step.link && !step.purpose) objects.add(tree.locate(cwd, step.output));
      // Bazel's sandbox wants its products in a folder that their names do not lead to.
      if (scope === undefined || outOfOutputBase(cwd, tree.root) !== cwd) return next(job);
      // A thin archive, or a crate that another crate needs, leads a link to objects that its command does not name.
      const linked = step.link && !step.purpose ? [...objects].sort(byCodePoint) : [];
      const inputs = [...namedFiles(job, tree), ...linked].map((file) => this.digestOf(file));
      // A macro that names the copy puts that path into the code.
      const words = [cwd, ...(job.launcher ?? []), ...job.args].map((word, index, all) =>
        word.startsWith('-D') || all[index - 1] === '-D' ? word : tree.portable(word),
      );
      const command = shortDigest(
        scope,
        tree.name(toolchain.path),
        toolchain.version,
        job.skip,
        words,
        inputs,
      );
      // A layer may run one command twice, with other counts in the file beside its object.
      seen.set(command, (seen.get(command) ?? 0) + 1);
      const key = `${command}-${seen.get(command)}`;
      return this.restore(key, job, tree) ?? this.runAndKeep(key, job, tree, next);
    };
  }

  private restore(key: string, job: Job, tree: Tree): Outcome | undefined {
    const kept = this.kept.get(key);
    if (!kept || (kept.isTied && kept.root !== tree.root)) return undefined;
    const { outcome, outerChanges, root, written, read, dependencyFile } = kept;
    if (read.some(([name, digest]) => this.digestOf(tree.path(name)) !== digest)) return undefined;
    if (!written.every(({ name }) => statOf(path.dirname(tree.path(name))))) return undefined;
    for (const { name, copy } of written) {
      if (name === dependencyFile) copyBetweenTrees(copy, tree.path(name), root, tree.root);
      else fs.copyFileSync(copy, tree.path(name), fs.constants.COPYFILE_FICLONE);
    }
    this.kept.delete(key);
    this.kept.set(key, kept);
    this.reused++;
    const { args, skip, changes } = outcome.job;
    return {
      ...outcome,
      ...{ seconds: 0, cpuSeconds: 0 },
      stderr: outcome.stderr.replaceAll(root, () => tree.root),
      job: { ...job, args, skip, changes: [...job.changes, ...changes.slice(outerChanges)] },
    };
  }

  private async runAndKeep(key: string, job: Job, tree: Tree, next: RunJob): Promise<Outcome> {
    const { step, cwd, toolchain } = job;
    const { family } = toolchain;
    const spare = `${step.output}.pgokit-reads`;
    const listing = step.sources.length > 0 ? family.dependencies?.(job, spare) : undefined;
    const list = listing && tree.locate(cwd, listing.file);
    const before = new Map(possibleOutputs(job, tree).map((file) => [file, statOf(file)?.ctimeMs]));
    let rules: string | undefined;
    let outcome: Outcome;
    try {
      outcome = await next(listing?.flags ? { ...job, args: family.addFlags(job.args, listing.flags) } : job);
      if (list !== undefined && isFile(list)) rules = fs.readFileSync(list, 'utf8');
    } finally {
      remove(tree.locate(cwd, spare));
    }
    const files = possibleOutputs(job, tree).filter((file) => statOf(file)?.ctimeMs !== before.get(file));
    const isKnown = rules !== undefined || step.sources.length === 0;
    if (outcome.status !== 0 || !isKnown || !files.includes(tree.locate(cwd, step.output))) return outcome;

    this.forget(key);
    const written = files.map((file) => {
      const copy = path.join(makeFolder(this.folder), String(this.files++));
      fs.copyFileSync(file, copy, fs.constants.COPYFILE_FICLONE);
      return { name: tree.name(file), copy, bytes: fs.statSync(copy).size };
    });
    const read = prerequisitesIn(rules ?? '').map((file) => tree.locate(cwd, file));
    const comments = rules?.match(/^#.*/gm)?.join() ?? '';
    this.kept.set(key, {
      ...{ outcome, written, outerChanges: job.changes.length, root: tree.root },
      read: read.map((file) => [tree.name(file), this.digestOf(file)]),
      dependencyFile: list && tree.name(list),
      // A link may set an RPATH, and rustc lists in comments the variables that the source reads.
      isTied: (step.link !== undefined && !step.purpose) || comments.includes(tree.root),
    });
    this.bytes += sum(written, ({ bytes }) => bytes);
    for (const oldest of this.kept.keys()) {
      if (this.bytes <= MOST_BYTES) break;
      this.forget(oldest);
    }
    return outcome;
  }

  private forget(key: string): void {
    for (const { copy, bytes } of this.kept.get(key)?.written ?? []) {
      remove(copy);
      this.bytes -= bytes;
    }
    this.kept.delete(key);
  }

  private digestOf(file: string): string {
    const stats = statOf(file);
    if (!stats?.isFile()) return '';
    return remember(this.digests, `${file} ${stats.size} ${stats.ctimeMs}`, () => fileSha256(file));
  }
}

/** The files that a command's words name, as in `--extern a=liba.rmeta` or `-Wl,-Map=app.map`, where they exist. */
function namedFiles({ step, args, cwd }: Job, tree: Tree): string[] {
  const locate = (file: string) => tree.locate(cwd, file);
  const named = args.flatMap((word) => word.replace(/^-MF/, '').split(/[=,]/));
  return unique([...named.map(locate), ...inputFiles(step.inputs, locate)]).filter(isFile);
}

/** Beside its object, a step writes files that its words name, and files with the object's stem, such as `x.d`. */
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
