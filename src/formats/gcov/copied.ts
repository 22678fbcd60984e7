// Finds the compile that each .gcda file from another machine belongs to.
import path from 'node:path';
import { groupBy, remember, unique } from '../../base/collections.js';
import { withSlashes } from '../../system/platform.js';
import type { CopiedFiles, CountSource } from '../format.js';
import { findInBuild } from '../signatures.js';
import { mergeUnits, type GcovUnit } from './counts.js';
import type { CountedFunction, CounterFile } from './files.js';
import { RAW_PREFIX } from './flags.js';
import { directUnits, namedUnits, notedCompiles, readCounterFile, type NotedCompile } from './instrument.js';
import { withCallTargets } from './fit.js';

interface Placed {
  counters: CounterFile;
  noted: NotedCompile;
  /** Pairs of a function's id in the file and its id in this build. */
  numbers: [number, number][];
}

/** The raw folder of a file whose compile got its flags directly, not through a shim. */
const directHome = (file: string) => /^(.*)\/gcc-direct\//.exec(withSlashes(file))?.[1];

export const copiedCounterFiles: CopiedFiles<GcovUnit[]> = {
  suffix: '.gcda',
  isLocal: (name) => /^gcc(-direct)?\//.test(name),
  read(files, source, onForeign) {
    const direct = unique(files.flatMap((file) => directHome(file) ?? [])).flatMap((home) =>
      directUnits(home, source),
    );
    const throughShims = files.filter((file) => directHome(file) === undefined);
    const placed = place(throughShims, source, onForeign);
    const allNumbers = new Map(placed.flatMap(({ numbers }) => numbers));
    const compiles = placed.map(({ counters, noted, numbers }) => ({
      ...noted,
      counters: renumbered(counters, new Map(numbers), allNumbers),
    }));
    return Promise.resolve(mergeUnits([{ item: [...direct, ...namedUnits(compiles, source)], factor: 1 }]));
  },
  // These are the fields of libgcov's `gcov_fn_info`.
  signatures: (units) =>
    units
      .flatMap(({ direct, functions }) => (direct ? [] : functions))
      .map(({ name, ident, lineChecksum, cfgChecksum }) => ({
        name,
        spellings: [[ident, lineChecksum, cfgChecksum]],
      })),
};

function place(files: readonly string[], source: CountSource, onForeign: CountSource['onDamaged']): Placed[] {
  const counted = files.flatMap((file) => {
    const counters = readCounterFile(file, source);
    return counters ? { file, counters } : [];
  });
  const compiles = notedCompiles(source.entries).map((noted) => ({
    noted,
    idents: new Set(noted.notes.functions.map(({ ident }) => ident)),
  }));
  const holders = groupBy(
    compiles.flatMap((compile) => [...compile.idents].map((ident) => ({ ident, compile }))),
    ({ ident }) => ident,
  );
  // A static function's id depends on its object's name, which a build without pgokit may spell differently.
  const isKnown = ({ ident }: CountedFunction) => holders.has(ident);
  const checksumsOf = (fn: CountedFunction) => [fn.lineChecksum, fn.cfgChecksum];
  const unknown = counted.flatMap(({ counters }) => counters.functions.filter((fn) => !isKnown(fn)));
  const idsBefore = findInBuild(unknown.map(checksumsOf), source);
  const possibleNumbers = (fn: CountedFunction) =>
    isKnown(fn) ? [fn.ident] : [...idsBefore(checksumsOf(fn))];
  const versions = new Map<string, string>();

  return counted.flatMap(({ file, counters }): Placed[] => {
    const { functions, version } = counters;
    const refuse = (problem: string) => (onForeign(file, problem), []);
    const [best] = unique(
      functions
        .slice(0, 1)
        .flatMap(possibleNumbers)
        .flatMap((ident) => holders.get(ident) ?? []),
    )
      .map(({ compile: { noted, idents } }) => ({
        noted,
        numbers: functions.flatMap((fn): Placed['numbers'] => {
          const own = possibleNumbers(fn).find((ident) => idents.has(ident));
          return own === undefined ? [] : [[fn.ident, own]];
        }),
      }))
      .filter(({ numbers }) => numbers.length === functions.length)
      .sort((a, b) => pathSimilarity(file, b.noted) - pathSimilarity(file, a.noted));
    if (!best) return refuse('no compile of this build has its functions');
    if (best.noted.entry.rawFormat !== RAW_PREFIX + version) return refuse('another version of GCC wrote it');
    // Merging would keep the first of two versions of a function and silently drop the other.
    const differs = functions.some((fn, index) => {
      const own = checksumsOf(fn).join();
      return (
        remember(versions, `${best.noted.notes.counterFile} ${best.numbers[index]?.[1]}`, () => own) !== own
      );
    });
    return differs
      ? refuse('it counts different code than another file for the same source')
      : [{ counters, ...best }];
  });
}

/** Renumbers the functions, and also the targets of indirect calls, which may be in other files. */
function renumbered(counters: CounterFile, own: Map<number, number>, all: Map<number, number>): CounterFile {
  const functions = counters.functions.map((fn) => ({
    ...fn,
    ident: own.get(fn.ident) ?? fn.ident,
    counters: withCallTargets(fn.counters, all),
  }));
  return { ...counters, functions };
}

/**
 * The number of trailing path components that agree. This breaks ties, as between two files that have only a `main`.
 * GCOV_PREFIX keeps the end of a path, and GCC may spell `/` as `#`.
 */
function pathSimilarity(file: string, { entry, notes }: NotedCompile): number {
  const parts = (name: string) => name.split(/[/\\#]/).reverse();
  const beside = path.posix.format({ ...path.posix.parse(entry.output), base: '', ext: '.gcda' });
  const given = parts(file);
  const sharedWith = (name: string) =>
    [...parts(name), undefined].findIndex((part, at) => part !== given[at]);
  return Math.max(sharedWith(notes.counterFile), sharedWith(beside));
}
