// Gives each GCC compile its own .gcda file, and reads those files after the training.
import fs from 'node:fs';
import path from 'node:path';
import { remember } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import { unitKey, type Entry } from '../../intercept/ledger.js';
import { namesOf } from '../../intercept/recording.js';
import { definesIfunc } from '../../binary/elf.js';
import { fileHolds, statOf, walk } from '../../system/files.js';
import { auxiliaryNameOf } from '../../toolchains/gcc/auxiliary-name.js';
import { withFacts, withFlags, type CompileJob, type Outcome, type RunJob } from '../../toolchains/job.js';
import type { CompilerFormat, CountSource } from '../format.js';
import { arcCounts, mergeUnits, type GcovUnit, type NamedFunction } from './counts.js';
import { placeOf } from './export.js';
import { parseCounterFile, type CounterFile } from './files.js';
import { withOwnFiles } from './fit.js';
import { counterFile, gcovFlags, RAW_PREFIX } from './flags.js';
import { compileAndList } from './listing.js';

/** What an instrumented compile records in the ledger. */
interface GcovNotes {
  counterFile: string;
  place: GcovUnit['place'];
  valueProfiling: boolean;
  functions: NamedFunction[];
  /** A hash of the functions' names and edge counts. */
  shape: string;
}

export interface NotedCompile {
  entry: Entry;
  notes: GcovNotes;
}

export const notedCompiles = (entries: readonly Entry[]): NotedCompile[] =>
  entries.flatMap((entry) =>
    entry.rawFormat?.startsWith(RAW_PREFIX) && entry.notes ? { entry, notes: entry.notes as GcovNotes } : [],
  );

/** The subfolder of the raw folder for compiles that got their flags directly, not through a shim. */
const DIRECT_FOLDER = 'gcc-direct';

export const instrumentGcc: CompilerFormat['instrument'] = ({ group, tree, raw }) => {
  async function compile(
    job: CompileJob,
    next: RunJob,
    valueProfiling = group.settings.valueProfiling && !job.args.includes('-fno-profile-values'),
  ): Promise<Outcome> {
    const { sources, output, lto } = job.step;
    // One folder per compile, so that GCC's .gcda names cannot collide.
    const folder = path.join(raw.path, 'gcc', shortDigest(namesOf(job, tree).key));
    let counting = withFlags(
      job,
      [...gcovFlags.generate(folder), ...gcovFlags.relativeTo(job.pwd ?? job.cwd)],
      'instruments',
    );
    if (group.settings.atomic) counting = withFlags(counting, gcovFlags.atomic, 'threads would lose counts');
    const { outcome, functions, files } = await compileAndList(counting, { valueProfiling }, next);
    if (outcome.status !== 0) return outcome;
    // An ifunc resolver runs before thread-local storage exists, and value profiling reads TLS in every function.
    const hasResolver = () =>
      lto
        ? fileHolds(tree.locate(job.cwd, sources[0].path), ['ifunc', 'target_clones'])
        : definesIfunc(tree.locate(job.cwd, output));
    if (valueProfiling && hasResolver()) return compile(job, next, false);
    const auxiliary = await auxiliaryNameOf(job);
    const notes: GcovNotes = {
      counterFile: path.join(folder, counterFile(auxiliary)),
      place: placeOf(job, auxiliary, tree),
      valueProfiling,
      functions: withOwnFiles({ functions, files }, sources[0].path, auxiliary).map((fn) => ({
        ...fn,
        file: tree.portable(fn.file),
      })),
      shape: shortDigest(functions.map(({ name, edges }) => [name, edges])),
    };
    return withFacts(outcome, { notes });
  }
  return {
    compile,
    flags: (_toolchain, kind) => [
      ...gcovFlags.generate(path.join(raw.path, DIRECT_FOLDER)),
      ...(kind === 'compile' ? gcovFlags.relativeTo(tree.root) : []),
    ],
  };
};

export function collectCounterFiles(source: CountSource): GcovUnit[] {
  const compiles = notedCompiles(source.entries).map((compile) => {
    const file = compile.notes.counterFile;
    return { ...compile, counters: statOf(file)?.size ? readCounterFile(file, source) : undefined };
  });
  return [...namedUnits(compiles, source), ...directUnits(source.raw.path, source)];
}

/** Undefined if the file is damaged, or if all its counts are zero. */
export function readCounterFile(file: string, { onDamaged }: CountSource): CounterFile | undefined {
  try {
    const counters = parseCounterFile(fs.readFileSync(file));
    const hottest = counters.functions.flatMap(arcCounts).reduce((a, b) => Math.max(a, b), 0);
    // libgcov updates sum_max only the first time that a process saves.
    return hottest > 0 ? { ...counters, sumMax: Math.max(counters.sumMax, hottest) } : undefined;
  } catch (cause) {
    onDamaged(file, (cause as Error).message);
    return undefined;
  }
}

/** Gives the counted functions the names that their compiles recorded. */
export function namedUnits(
  compiles: readonly (NotedCompile & { counters: CounterFile | undefined })[],
  { onDamaged }: CountSource,
): GcovUnit[] {
  // A workload may rebuild the program. Counts of identical code are merged under its first compile.
  const firstKeys = new Map<string, string>();
  const units = compiles.flatMap(({ entry, notes, counters }) => {
    const code = shortDigest(entry.sources, entry.output, entry.flags, notes.shape);
    const key = remember(firstKeys, code, () => unitKey(entry));
    if (!counters) return [];
    const byIdent = new Map(notes.functions.map((fn) => [fn.ident, fn]));
    const functions = counters.functions.flatMap((counted) => {
      const named = byIdent.get(counted.ident);
      return named ? { ...named, ...counted } : [];
    });
    if (functions.length === counters.functions.length)
      return { ...counters, key, place: notes.place, valueProfiling: notes.valueProfiling, functions };
    onDamaged(notes.counterFile, 'it counts a function that this build of its source does not have');
    return [];
  });
  return mergeUnits([{ item: units, factor: 1 }]);
}

/** The counts of compiles that bypassed the shims, whose functions have ids but no names. */
export function directUnits(rawFolder: string, source: CountSource): GcovUnit[] {
  const folder = path.join(rawFolder, DIRECT_FOLDER);
  return (statOf(folder) ? [...walk(folder)] : []).flatMap((file) => {
    const counters = statOf(file)?.size ? readCounterFile(file, source) : undefined;
    if (!counters) return [];
    const key = source.tree.portable(file.slice(folder.length));
    const functions = counters.functions.map((fn) => ({ ...fn, name: `#${fn.ident}`, file: '' }));
    return { ...counters, key, direct: true, valueProfiling: true, functions };
  });
}
