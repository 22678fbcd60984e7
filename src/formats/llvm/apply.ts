import fs from 'node:fs';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { groupBy, remember, unique } from '../../base/collections.js';
import { isFile, makeFolder, remove } from '../../system/files.js';
import type { Toolchain } from '../../toolchains/family.js';
import {
  skipping,
  uncached,
  withFacts,
  withFlags,
  type Job,
  type Outcome,
  type RunJob,
} from '../../toolchains/job.js';
import { countsIn, type Applier, type Applying } from '../format.js';
import type { Proof } from '../proof.js';
import { LIST_USED_FUNCTIONS, readCompileLog } from './compile-log.js';
import { contextCounts, llvmCounts, splitStaticName, type LlvmCounts } from './counts.js';
import { definedFunctions, type DefinedFunction } from './entry-counts.js';
import { writeWholeProfile } from './export.js';
import { nameCutter } from './garbled-names.js';
import {
  llvmProfilingOf,
  NO_FRONT_END,
  withLlvmOption,
  withStableNames,
  withValueProfiling,
} from './options.js';

/**
 * Every LLVM compiler gets the same counts, in a file that its own llvm-profdata wrote. An LTO link therefore sees
 * one profile, even if its parts were trained in different passes.
 */
export class LlvmApplier implements Applier {
  private readonly counts: LlvmCounts;
  private readonly files = new Map<string, Promise<string>>();
  /** Positions of functions, by their name in this checkout and by their bare symbol. */
  private readonly byName: Map<string, number[]>;
  private readonly bySymbol: Map<string, number[]>;
  private cutIntoNames: ((word: string) => string[]) | undefined;

  constructor(private readonly options: Applying) {
    this.counts = countsIn(options.profile, llvmCounts);
    const names = this.counts.functions.map(({ name }) => options.tree.local(name));
    this.byName = groupBy(names.keys(), (position) => names[position] ?? '');
    this.bySymbol = groupBy(names.keys(), (position) => splitStaticName(names[position] ?? '').symbol);
  }

  /** Context-sensitive counts are taken and applied in the link. */
  async ltoFlags({ toolchain, step }: Job): Promise<string[]> {
    const { profile, prove } = this.options;
    const proof = contextCounts.name in profile.counts && (await prove(toolchain, step));
    return proof && !('unusable' in proof) ? this.flags(toolchain, proof) : [];
  }

  async flags(toolchain: Toolchain, { merger, spelling = 0 }: Proof): Promise<string[]> {
    const { profile } = this.options;
    if (merger === undefined) throw new Error(`the probe proved no llvm-profdata for ${toolchain.path}`);
    if (this.counts.functions.length === 0) return [];
    const file = await remember(this.files, merger, () => writeWholeProfile(this.options, merger));
    const { useSpellings, tolerateMismatch, frontEnd } = llvmProfilingOf(toolchain.family);
    if (profile.settings.kind === 'front-end') return frontEnd?.use(file) ?? [];
    return [...(useSpellings[spelling]?.(file) ?? []), ...tolerateMismatch];
  }

  async compile(job: Job, proof: Proof, next: RunJob): Promise<Outcome> {
    const { settings } = this.options.profile;
    const { functions } = this.counts;
    const isFrontEnd = settings.kind === 'front-end';
    if (isFrontEnd && !llvmProfilingOf(job.toolchain.family).frontEnd)
      return next(skipping(job, NO_FRONT_END));
    const flags = await this.flags(job.toolchain, proof);
    if (flags.length === 0) return next(job);
    let using = withValueProfiling(
      withFlags(withStableNames(job, this.options.tree), flags, 'applies the profile'),
      settings,
    );
    using = withLlvmOption(
      using,
      '-pgso=false',
      'keeps code that the training rarely reached optimized for speed',
    );
    if (isFrontEnd) return this.compileFrontEnd(using, next);
    using = withLlvmOption(using, LIST_USED_FUNCTIONS, 'lists the functions that got their counts');
    const outcome = await next(using);

    const log = readCompileLog(outcome.stderr, llvmProfilingOf(job.toolchain.family).threaded ?? false);
    const mismatched = unique(log.mismatched).flatMap((symbol) => this.recordsOf(symbol, job));
    const listed = log.used.flatMap(
      ({ name, hash }) =>
        this.byName.get(name)?.filter((position) => functions[position]?.hash === hash) ?? [],
    );
    const whole = new Set(listed.map((position) => this.options.tree.local(functions[position]?.name ?? '')));
    const pieced = log.words
      .flatMap((word) => (this.cutIntoNames ??= nameCutter([...this.byName.keys()]))(word))
      .filter((name) => !whole.has(name))
      .flatMap((name) => this.byName.get(name) ?? []);
    const usage = {
      used: unique([...listed, ...pieced]),
      mismatched,
      ...(log.valueSitesDiffer && { valueSitesDiffer: true }),
    };
    return withFacts({ ...outcome, stderr: log.rest }, { usage });
  }

  /** The front end lists nothing, so it is run by itself first, and its IR shows which functions got counts. */
  private async compileFrontEnd(job: Job, next: RunJob): Promise<Outcome> {
    const scratch = fs.mkdtempSync(path.join(makeFolder(this.options.folder), 'ir-'));
    let defined: DefinedFunction[] = [];
    try {
      const file = path.join(scratch, 'unit.ll');
      const args = job.toolchain.family.addFlags(
        job.args,
        llvmProfilingOf(job.toolchain.family).frontEnd?.emitIr(file) ?? [],
      );
      await next(uncached({ ...job, args, captureStderr: true }));
      if (isFile(file))
        defined = await definedFunctions(createInterface(fs.createReadStream(file, 'latin1')));
    } finally {
      remove(scratch);
    }

    const { functions } = this.counts;
    const usage = { used: [] as number[], mismatched: [] as number[] };
    for (const { symbol, isLocal, entryCount } of defined) {
      const records = this.recordsOf(symbol, job).filter(
        (position) => (functions[position]?.name !== symbol) === isLocal,
      );
      // Two functions may share a name. A record's first counter is its function's entry count.
      if (entryCount === undefined) usage.mismatched.push(...records);
      else usage.used.push(...records.filter((position) => functions[position]?.counts[0] === entryCount));
    }
    return withFacts(await next(job), { usage });
  }

  /** Warnings give the bare symbol, which static functions of other files may share. */
  private recordsOf(symbol: string, { step }: Job): number[] {
    const isOwnFile = (file: string | undefined) =>
      file === undefined ||
      step.sources.some(({ path: source, crate }) =>
        crate ? file.startsWith(`${crate}.`) : path.basename(file) === path.basename(source),
      );
    const { functions } = this.counts;
    return (
      this.bySymbol
        .get(symbol)
        ?.filter((position) => isOwnFile(splitStaticName(functions[position]?.name ?? '').pathInName)) ?? []
    );
  }
}
