// Finds the compile that each .gcda file from another machine belongs to.
import fs from 'node:fs';
import path from 'node:path';
import { groupBy, remember, unique } from '../../base/collections.js';
import type { Entry } from '../../intercept/ledger.js';
import { withTemporaryFolder } from '../../system/host.js';
import { withSlashes } from '../../system/platform.js';
import type { CopiedFiles, CountSource } from '../format.js';
import { RawFolder } from '../raw-folder.js';
import { findInBuild } from '../signatures.js';
import { arcCounts, mergeUnits, type GcovUnit } from './counts.js';
import { parseCounterFile, printCounterFile, type CountedFunction, type CounterFile } from './files.js';
import { RAW_PREFIX } from './flags.js';
import { collectCounterFiles, notedCompiles } from './instrument.js';
import { withCallTargets } from './fit.js';

type Noted = ReturnType<typeof notedCompiles>[number];

interface Placed {
  counters: CounterFile;
  noted: Noted;
  /** Pairs of a function's id in the file and its id in this build. */
  numbers: [number, number][];
}

/** The raw folder of a file whose compile got its flags directly, not through a shim. */
const directHome = (file: string) => /^(.*)\/gcc-direct\//.exec(withSlashes(file))?.[1];

export const copiedCounterFiles: CopiedFiles<GcovUnit[]> = {
  suffix: '.gcda',
  isLocal: (name) => /^gcc(-direct)?\//.test(name),
  read(files, source, onForeign) {
    const collect = (home: string, entries: Entry[]) => ({
      item: collectCounterFiles({ ...source, raw: new RawFolder(home), entries }),
      factor: 1,
    });
    const direct = unique(files.flatMap((file) => directHome(file) ?? [])).map((home) => collect(home, []));
    const placed = place(
      files.filter((file) => directHome(file) === undefined),
      source,
      onForeign,
    );
    const numbers = new Map(placed.flatMap((each) => each.numbers));
    return withTemporaryFolder('copied', (folder) => {
      // Each file replaces the one that its compile would have written on this machine.
      const entries = placed.map(({ counters, noted, numbers: own }, index) => {
        const counterFile = path.join(folder, `${index}.gcda`);
        fs.writeFileSync(counterFile, printCounterFile(renumbered(counters, new Map(own), numbers)));
        return { ...noted.entry, notes: { ...noted.notes, counterFile } };
      });
      return mergeUnits([...direct, collect(folder, entries)]);
    });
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
    try {
      const counters = parseCounterFile(fs.readFileSync(file));
      return counters.functions.some((fn) => arcCounts(fn).some(Boolean)) ? { file, counters } : [];
    } catch (cause) {
      source.onDamaged(file, (cause as Error).message);
      return [];
    }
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
  const unknownIds = new Map(
    counted
      .flatMap(({ counters }) => counters.functions.filter(({ ident }) => !holders.has(ident)))
      .map((fn) => [fn, [fn.lineChecksum, fn.cfgChecksum]]),
  );
  const found = findInBuild([...unknownIds.values()], source);
  const possibleNumbers = (fn: CountedFunction) => {
    const checksums = unknownIds.get(fn);
    return checksums ? [...(found.get(checksums) ?? [])] : [fn.ident];
  };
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
    const differs = functions.some(({ lineChecksum, cfgChecksum }, index) => {
      const own = `${lineChecksum} ${cfgChecksum}`;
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
function pathSimilarity(file: string, { entry, notes }: Noted): number {
  const parts = (name: string) => name.split(/[/\\#]/).reverse();
  const beside = path.posix.format({ ...path.posix.parse(entry.output), base: '', ext: '.gcda' });
  const given = parts(file);
  const sharedWith = (name: string) =>
    [...parts(name), undefined].findIndex((part, at) => part !== given[at]);
  return Math.max(sharedWith(notes.counterFile), sharedWith(beside));
}
