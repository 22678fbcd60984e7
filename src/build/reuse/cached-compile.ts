// Looks one compile up in the cache of compiles, or runs it and saves it there.
//
// A compile has two entries, because what it reads is known only after it has run. The first is found by the command, and
// lists the files and variables that the compile read last time. The second is found by the command and the present state
// of all of those, and has the outputs. A hit therefore never rests on the first entry being right for today's sources: if
// they would read other files, one of the listed ones has changed, or a header has appeared.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { sha256, shortDigest } from '../../base/digest.js';
import { listSome } from '../../base/wording.js';
import type { CacheKey, Store } from '../../store/store.js';
import { fileVersionAt } from '../../system/file-version.js';
import { fileHolds, fileSha256, isFile, isInside, statOf } from '../../system/files.js';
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
import { withFacts, type Facts, type Outcome, type RunJob } from '../../toolchains/job.js';
import { digestOfLines, quotedIn } from './quoted-lines.js';

/** Stands for the folder of the private copy. */
export const COPY = '<copy>';
const THE_COPY = 'the private copy';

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

/** A cache that cannot be read or written, as on a full disk, only costs time. */
export function reasonOf(cause: unknown): string {
  if (cause instanceof Uncacheable) return cause.message;
  const { syscall, code } = cause as NodeJS.ErrnoException;
  if (syscall === undefined) throw cause;
  return `the cache could not be used (${code})`;
}

export class CachedCompile {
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

  restore(): Outcome | null {
    const { store, job, site, copy } = this;
    const reads = store.get<Reads>(this.readsKey);
    if ('miss' in reads) return this.missed(reads.changed);
    const inCopy = (file: string) => file.replaceAll(COPY, () => copy);
    const files = reads.facts.files.map(inCopy);
    const gone = files.find((file) => site.digestOf(file) === '');
    if (gone !== undefined) return this.missed([site.portable(gone)]);
    const state = this.stateOf({ ...reads.facts, files, quoted: reads.facts.quoted?.map(inCopy) });
    const portable = this.outputsKey(state, false);
    const forAnyCopy = store.get<SavedCompile>(portable);
    const key = 'facts' in forAnyCopy ? portable : this.outputsKey(state, true);
    const found = key === portable ? forAnyCopy : store.get<SavedCompile>(key);
    if ('miss' in found) return this.missed(found.changed);

    const saved = found.facts;
    const moved = (text: string) => text.replaceAll(latin1(saved.copy), () => latin1(copy));
    const outputs = saved.outputs.map((output, index) => ({ ...output, from: found.files[index] as string }));
    if (outputs.some(({ from, digest }) => fileSha256(from) !== digest)) {
      store.delete(key);
      this.miss = 'its files in the cache were damaged';
      return null;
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
    const { job, plan, site, dependencyFiles } = this;
    const { output, otherOutputs = [] } = job.step;
    const possible = unique(
      [output, ...otherOutputs, ...plan.sideOutputs, ...dependencyFiles].map(site.locate),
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
      if (plan.ownDependencyFile) fs.rmSync(site.locate(plan.ownDependencyFile), { force: true });
    }
  }

  private save(
    outcome: Outcome,
    written: readonly string[],
    { startedMs, beside, isStrict }: { startedMs: number; beside: number; isStrict: boolean },
  ): string {
    const { store, job, plan, site, copy, dependencyFile, dependencyFiles } = this;
    if (![site.locate(job.step.output), ...dependencyFiles].every((file) => written.includes(file)))
      throw new Uncacheable('it did not write the files that were expected');
    if (!written.every((file) => isInside(copy, file)))
      throw new Uncacheable('it writes outside the private copy');
    const reads = readsIn(dependencyFiles.map((file) => fs.readFileSync(file, 'utf8')).join('\n'));
    reads.files = plan.completeReads?.(reads.files) ?? reads.files;
    const listed = new Set(reads.files.map(site.locate));
    if (
      dependencyFiles.length > 0 &&
      !job.step.sources.every((source) => listed.has(site.locate(source.path)))
    )
      throw new Uncacheable('its dependency file lacks its source');
    // The trial's scope stands for the profile, which a layer inside this one has written.
    const added = outcome.job.args.filter((word) => !plan.args.includes(word));
    reads.files = reads.files.filter((file) => !added.some((word) => word.endsWith(`profile-use=${file}`)));
    const absent = reads.files.find((file) => site.digestOf(file) === '');
    // GNU ld does not escape a space in a name.
    if (absent !== undefined)
      throw new Uncacheable(`its dependency file lists "${site.portable(absent)}", which is not a file`);
    const named = quotedIn(outcome.stderr);
    const quoted = named.files.filter((file) => site.digestOf(file) !== '');
    reads.quotedLines = named.lines;
    const state = this.stateOf({ ...reads, quoted });
    // After the digests, so that those are of what the compiler saw.
    const unsure = reads.files.find((file) => (statOf(site.locate(file))?.ctimeMs ?? Infinity) > startedMs);
    if (unsure !== undefined) throw new Uncacheable(`${site.portable(unsure)} changed while it was compiled`);

    const files = written.filter((file) => file === dependencyFile || !dependencyFiles.includes(file));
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
    store.put<Reads>(
      this.readsKey,
      {},
      { ...reads, files: reads.files.map(site.portable), quoted: quoted.map(site.portable) },
    );
    return shortDigest(key);
  }

  private get dependencyFile(): string | undefined {
    return this.plan.dependencyFile && this.site.locate(this.plan.dependencyFile);
  }

  private get dependencyFiles(): string[] {
    const { dependencyFile, ownDependencyFile } = this.plan;
    return [dependencyFile, ownDependencyFile].flatMap((file) => (file ? this.site.locate(file) : []));
  }

  private get readsKey(): CacheKey {
    return { ...this.command, name: `what is read for ${this.command.name}` };
  }

  /** The project's own files are named one by one, so that a miss can say which of them changed. */
  private stateOf(reads: Reads): KeyParts {
    const { site, plan } = this;
    const own: KeyParts = {};
    const outside: string[] = [];
    for (const file of reads.files) {
      if (site.isInCopy(file)) own[site.portable(file)] = plan.digestOf?.(file) ?? site.digestOf(file);
      else outside.push(site.portable(file), site.digestOf(file));
    }
    for (const file of reads.quoted ?? [])
      own[site.portable(file)] = [
        own[site.portable(file)],
        digestOfLines(site.locate(file), reads.quotedLines ?? []),
      ];
    return { ...own, 'a file outside the project': sha256(outside.join()), ...plan.inputsFrom?.(reads) };
  }

  private outputsKey(state: KeyParts, isForThisCopy: boolean): CacheKey {
    const inputs = { ...this.command.inputs, ...state, ...(isForThisCopy && { [THE_COPY]: this.copy }) };
    return { ...this.command, inputs };
  }

  private missed(changed: readonly string[]): null {
    const others = changed.filter((name) => name !== THE_COPY);
    const names = (others.length > 0 ? others : changed).map((name) => name.replace(this.root, ''));
    if (names.length > 0) this.miss = `${listSome(names, 3)} changed`;
    return null;
  }
}

/** As the bytes of a compiler's output are decoded. */
const latin1 = (text: string) => Buffer.from(text).toString('latin1');
