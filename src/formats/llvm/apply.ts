// Applies an LLVM profile, and finds out from the compiler's output which functions got their counts.
import fs from 'node:fs';
import path from 'node:path';
import { groupBy, remember, sum, unique } from '../../base/collections.js';
import { isFile, makeFolder, remove } from '../../system/files.js';
import { linesOf } from '../../system/lines.js';
import { seedIn } from '../../toolchains/families.js';
import type { Toolchain, Job } from '../../toolchains/family.js';
import { skipping, uncached, withFacts, withFlags, type Outcome, type RunJob } from '../../toolchains/job.js';
import { totalOf } from '../counts.js';
import { countsIn, type Applier, type Applying } from '../format.js';
import type { ProbeResult } from '../profilable.js';
import { nameDigest, type Unit } from '../unit.js';
import { LIST_USED_FUNCTIONS, readCompileLog } from './compile-log.js';
import type { LlvmCounts, LlvmFunction } from './schema.js';
import { contextCounts, llvmCounts, splitStaticName } from './counts.js';
import { copyKey, namesInHottestCopies } from './crate-copies.js';
import { definedFunctions, type DefinedFunction } from './entry-counts.js';
import { writeWholeProfile } from './export.js';
import { instrumentedNames } from './function-names.js';
import { nameCutter } from './garbled-names.js';
import {
  llvmProfilingOf,
  NO_FRONT_END,
  useFlags,
  withLlvmOption,
  withStableNames,
  withValueProfiling,
} from './options.js';
import { pairRenamed } from './renamed.js';

/** The share of all counts that a crate must leave unused before it is compiled again to match renamed functions. */
const WORTH_RENAMING = 0.001;

/** Copies of a crate are added up before any compile, because LTO needs the same profile summary in every crate. */
export function applyLlvm(options: Applying): Applier {
  let made: Promise<LlvmApplier> | undefined;
  const applier = () =>
    (made ??= namesInHottestCopies(options.profile, options.place.env).then(
      (names) => new LlvmApplier(options, names),
    ));
  return {
    compile: async (...args) => (await applier()).compile(...args),
    flags: async (...args) => (await applier()).flags(...args),
    ltoFlags: async (job) => (await applier()).ltoFlags(job),
  };
}

/**
 * Every LLVM compiler gets the same counts, in a file that its own llvm-profdata wrote. An LTO link therefore sees one
 * profile, even if its parts were trained in different profile groups.
 */
class LlvmApplier implements Applier {
  private readonly counts: LlvmCounts;
  private readonly files = new Map<string | undefined, Promise<string>>();
  /** Indexes of functions, by their name in this checkout and by their bare symbol. */
  private readonly byName: Map<string, number[]>;
  private readonly bySymbol: Map<string, number[]>;
  /** The indexes that this build's compiles have used so far. */
  private readonly used = new Set<number>();
  private byDigest: Map<number, [number, LlvmFunction][]> | undefined;
  private total: number | undefined;
  private cutIntoNames: ((word: string) => string[]) | undefined;

  /** `renamed` maps names in the profile to the names that those functions have now. */
  constructor(
    private readonly options: Applying,
    private readonly renamed: ReadonlyMap<string, string>,
  ) {
    this.counts = countsIn(options.profile, llvmCounts);
    const names = this.counts.functions.map(({ name }) => this.localName(name));
    this.byName = groupBy(names.keys(), (position) => names[position] ?? '');
    this.bySymbol = groupBy(names.keys(), (position) => splitStaticName(names[position] ?? '').symbol);
  }

  /** Context-sensitive counts are collected and applied in the link. */
  async ltoFlags({ toolchain, step }: Job): Promise<string[]> {
    const { profile, probeCompiler } = this.options;
    const probed = contextCounts.name in profile.counts && (await probeCompiler(toolchain, step));
    return probed && !('unusable' in probed) ? this.flags(toolchain, probed) : [];
  }

  async flags({ family }: Toolchain, probed: ProbeResult): Promise<string[]> {
    const use = useFlags(family, this.options.profile.settings, probed.spelling);
    if (!use || this.counts.functions.length === 0) return [];
    const write = () => writeWholeProfile(this.options, probed, (name) => this.localName(name));
    return use(await remember(this.files, probed.merger, write));
  }

  /** If a crate leaves counts unused, it is instrumented to get its functions' current names, and then compiled again. */
  async compile(job: Job, probed: ProbeResult, next: RunJob): Promise<Outcome> {
    const outcome = this.noteUsed(await this.compileOnce(job, probed, next));
    const unused = outcome.status === 0 ? this.unusedOfCrate(job, outcome) : [];
    if (unused.length === 0) return outcome;
    const { tree, folder, place } = this.options;
    const generate = llvmProfilingOf(job.toolchain.family).generate(folder);
    const listing = await next(uncached(withFlags(job, generate, 'shows the names of its functions')));
    const present = new Set(listing.status === 0 ? instrumentedNames(job, tree) : []);
    const gone = unused.filter((name) => !present.has(name));
    const unknown = [...present].filter((name) => !this.byName.has(name));
    // Renaming changes no count, so an LTO link finds the same profile summary in every crate.
    const pairs = await pairRenamed(gone, unknown, place.env);
    const added = [...this.renamed].map(([was, now]) => [was, pairs.get(now) ?? now] as const);
    const renaming = new LlvmApplier(this.options, new Map([...pairs, ...added]));
    return this.noteUsed(await renaming.compileOnce(job, probed, next));
  }

  private noteUsed(outcome: Outcome): Outcome {
    for (const position of outcome.facts.usage?.used ?? []) this.used.add(position);
    return outcome;
  }

  /** This crate's trained functions that got no counts. Empty unless they are hot enough to justify two more compiles. */
  private unusedOfCrate({ step }: Job, { facts }: Outcome): string[] {
    const seed = seedIn(step.flags);
    const unit =
      seed === undefined ? undefined : this.options.profile.units.find(({ flags }) => seedIn(flags) === seed);
    if (!unit) return [];
    const { functions } = this.counts;
    this.byDigest ??= groupBy(functions.entries(), ([, { name }]) => nameDigest(name));
    const unusedOf = ({ names }: Unit, used: ReadonlySet<number>) =>
      names
        .flatMap((digest) => this.byDigest?.get(digest) ?? [])
        .flatMap(([position, fn]) => (used.has(position) ? [] : fn));
    // Another copy of the crate, such as the one with its unit tests, may have used its own counts already.
    const usedHere = new Set(facts.usage?.used);
    const unused = this.options.profile.units
      .filter((copy) => copyKey(copy) === copyKey(unit))
      .flatMap((copy) => unusedOf(copy, copy === unit ? this.used : usedHere));
    const share =
      sum(unused, ({ counts }) => totalOf(counts)) / (this.total ??= llvmCounts.total(this.counts));
    return share >= WORTH_RENAMING ? unique(unused.map(({ name }) => this.currentName(name))) : [];
  }

  private currentName(name: string): string {
    return this.renamed.get(name) ?? name;
  }

  private localName(name: string): string {
    return this.options.tree.local(this.currentName(name));
  }

  private async compileOnce(job: Job, probed: ProbeResult, next: RunJob): Promise<Outcome> {
    const { settings } = this.options.profile;
    const { functions } = this.counts;
    const isFrontEnd = settings.kind === 'front-end';
    if (isFrontEnd && !llvmProfilingOf(job.toolchain.family).frontEnd)
      return next(skipping(job, NO_FRONT_END));
    const flags = await this.flags(job.toolchain, probed);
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
    const whole = new Set(listed.map((position) => this.localName(functions[position]?.name ?? '')));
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

  /** Clang's front end cannot list the functions that got counts, so first emit its IR and read the entry counts there. */
  private async compileFrontEnd(job: Job, next: RunJob): Promise<Outcome> {
    const scratch = fs.mkdtempSync(path.join(makeFolder(this.options.folder), 'ir-'));
    let defined: DefinedFunction[] = [];
    try {
      const file = path.join(scratch, 'unit.ll');
      const { family } = job.toolchain;
      const args = family.addFlags(job.args, llvmProfilingOf(family).frontEnd?.emitIr(file) ?? []);
      await next(uncached({ ...job, args, captureStderr: true }));
      if (isFile(file)) defined = definedFunctions(linesOf(file));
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

  /** Finds records by the bare symbol in a warning, and excludes static functions of other files with the same symbol. */
  private recordsOf(symbol: string, { step }: Job): number[] {
    const isOwnFile = (file: string | undefined) =>
      file === undefined ||
      step.sources.some(({ path: source, crate }) =>
        crate ? file.startsWith(`${crate}.`) : path.basename(file) === path.basename(source),
      );
    return (this.bySymbol.get(symbol) ?? []).filter((position) =>
      isOwnFile(splitStaticName(this.counts.functions[position]?.name ?? '').pathInName),
    );
  }
}
