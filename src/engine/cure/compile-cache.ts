// Lets the trials of one search share their compiles, so that each file is compiled once for each way to treat it.
import fs from 'node:fs';
import path from 'node:path';
import { byCodePoint, unique } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import { sourceDigest } from '../../intercept/recording.js';
import { makeFolder, statOf, walk } from '../../system/files.js';
import type { Execution, Job, Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';

/** Not any file with the object's stem, which another compile may be writing just then. */
const SIDE_FILES = ['d', 'dwo', 'su', 'gcno', 'rmeta'];

const INCLUDED = /\.(h|hh|hpp|hxx|inc|inl|ipp|tcc|def|c|cc|cpp|rs)$/;

interface Kept extends Execution {
  files: string[];
}

/** It does not see which headers a compile reads, so only a build without it is delivered. */
export class CompileCache {
  private readonly kept = new Map<string, Kept>();
  private headers: string | undefined;
  /** How many compiles it has saved. */
  reused = 0;

  constructor(private readonly folder: string) {}

  /**
   * Whether a build that began at `since` wrote the same headers as those before it. If not, a generator is among the
   * code that breaks, and the objects that are kept would put the blame on the files that include its output.
   */
  holdsFor(tree: Tree, since: number, sources: ReadonlySet<string>): boolean {
    const written = [...walk(tree.root)].filter(
      (file) => INCLUDED.test(file) && !sources.has(tree.name(file)) && (statOf(file)?.mtimeMs ?? 0) >= since,
    );
    const digest = shortDigest(
      written.sort(byCodePoint).map((file) => [tree.name(file), sourceDigest(file)]),
    );
    return (this.headers ??= digest) === digest;
  }

  /** For one build, inside all other layers. */
  layer(tree: Tree): Layer {
    const seen = new Map<string, number>();
    return async (job, next) => {
      const { step, cwd, toolchain } = job;
      if (step.link || step.purpose === 'check' || step.sources.length === 0) return next(job);
      const read = [...step.sources.map((source) => source.path), ...step.inputs.files];
      const digests = read.map((file) => sourceDigest(tree.locate(cwd, file)));
      if (digests.includes('')) return next(job);
      const command = shortDigest(toolchain.id, cwd, job.launcher, job.args, digests);
      // A layer may run one command twice, with other counts in the file beside its object.
      seen.set(command, (seen.get(command) ?? 0) + 1);
      const key = `${command}-${seen.get(command)}`;
      const copyOf = (index: number) => path.join(this.folder, `${key}-${index}`);

      const kept = this.kept.get(key);
      if (kept?.files.every((file) => statOf(path.dirname(file)))) {
        kept.files.forEach((file, index) =>
          fs.copyFileSync(copyOf(index), file, fs.constants.COPYFILE_FICLONE),
        );
        this.reused++;
        return { ...kept, job, facts: {} };
      }
      const before = new Map(possibleOutputs(job, tree).map((file) => [file, statOf(file)?.ctimeMs]));
      const outcome = await next(job);
      if (outcome.status !== 0) return outcome;
      const files = possibleOutputs(job, tree).filter((file) => statOf(file)?.ctimeMs !== before.get(file));
      if (!files.includes(tree.locate(cwd, step.output))) return outcome;
      makeFolder(this.folder);
      files.forEach((file, index) => fs.copyFileSync(file, copyOf(index), fs.constants.COPYFILE_FICLONE));
      const { status, stderr, seconds, cpuSeconds } = outcome;
      this.kept.set(key, { status, stderr, seconds, cpuSeconds, files });
      return outcome;
    };
  }
}

/** Beside its object, a compile writes files that its arguments name, and files with the object's stem, such as `x.d`. */
function possibleOutputs({ step, args, cwd }: Job, tree: Tree): string[] {
  const output = tree.locate(cwd, step.output);
  const { dir, name, base } = path.parse(output);
  const stems = [base, name, name.replace(/^lib/, '')];
  const siblings = stems.flatMap((stem) => SIDE_FILES.map((suffix) => `${stem}.${suffix}`));
  const named = args.flatMap((word) => word.replace(/^-MF/, '').split(/[=,]/));
  return unique([
    output,
    ...siblings.map((file) => path.join(dir, file)),
    ...[...(step.otherOutputs ?? []), ...named].map((file) => tree.locate(cwd, file)),
  ]).filter((file) => statOf(file)?.isFile());
}
