// Reads what instrumented programs wrote.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { unitKey, type Entry } from '../intercept/ledger.js';
import { parseCounterFile, type CounterFile } from '../profile/gcov-files.js';
import { readLlvmProfiles } from '../profile/profdata.js';
import { arcCounts, emptyProfile, type GcovUnit, type Profile, type Settings } from '../profile/profile.js';
import { listFolder, statOf, walk } from '../system/files.js';
import type { Place } from '../system/processes.js';
import type { Tree } from '../workspace/tree.js';
import type { RawFolder } from './raw-folder.js';

export interface CountSource {
  raw: RawFolder;
  tree: Tree;
  settings: Settings;
  /** An llvm-profdata that reads this pass's raw format. */
  merger: string | undefined;
  /** The instrumented compiles. */
  entries: readonly Entry[];
}

export interface Collected {
  /** Without units and workloads. */
  profile: Profile;
  /** Files that could not be read, with what is wrong. */
  damaged: Map<string, string>;
}

export async function collectCounts(source: CountSource, place: Place): Promise<Collected> {
  const { raw, tree, merger } = source;
  const profile = emptyProfile(source.settings);
  const damaged = new Map<string, string>();

  const rawFiles = listFolder(raw.path).flatMap((name) =>
    name.endsWith('.profraw') ? path.join(raw.path, name) : [],
  );
  // llvm-profdata takes an empty file without a word.
  for (const file of rawFiles) if (statOf(file)?.size === 0) damaged.set(file, 'it is empty');
  const readable = rawFiles.filter((file) => !damaged.has(file));
  if (readable.length > 0) {
    if (!merger)
      throw new Failure(
        'merge-failed',
        'The training wrote LLVM counts, but the build used no LLVM compiler.',
        'Build again with `pgokit instrument`.',
      );
    const read = await readLlvmProfiles(merger, readable, (name) => tree.portable(name), place);
    profile.llvm = read.llvm;
    for (const [file, problem] of read.damaged) damaged.set(file, problem);
  }

  const addUnit = (file: string, describe: (counters: CounterFile) => GcovUnit) => {
    if (!statOf(file)?.size) return;
    try {
      const unit = describe(parseCounterFile(fs.readFileSync(file)));
      const hottest = unit.functions.reduce(
        (most, fn) => arcCounts(fn).reduce((a, b) => Math.max(a, b), most),
        0,
      );
      // libgcov notes the hottest count only at a process's first save.
      if (hottest > 0) profile.gcov.push({ ...unit, sumMax: Math.max(unit.sumMax, hottest) });
    } catch (cause) {
      damaged.set(file, (cause as Error).message);
    }
  };
  for (const entry of source.entries) {
    const { gcov } = entry;
    if (gcov) addUnit(gcov.counterFile, (counters) => namedUnit(unitKey(entry), gcov, counters, tree));
  }
  for (const file of statOf(raw.directFolder) ? walk(raw.directFolder) : []) {
    addUnit(file, (counters) => directUnit(tree.portable(file.slice(raw.directFolder.length)), counters));
  }
  return { profile, damaged };
}

function namedUnit(
  key: string,
  gcov: NonNullable<Entry['gcov']>,
  counters: CounterFile,
  tree: Tree,
): GcovUnit {
  const notes = new Map(gcov.functions.map((fn) => [`${fn.ident} ${fn.lineChecksum}`, fn]));
  const functions = counters.functions.map((counted) => {
    const noted = notes.get(`${counted.ident} ${counted.lineChecksum}`);
    if (noted?.cfgChecksum !== counted.cfgChecksum)
      throw new Error('it is from another build of that source');
    return {
      ...noted,
      file: tree.portable(noted.file),
      counters: counted.counters,
    };
  });
  return { ...counters, key, valueProfiling: gcov.valueProfiling, functions };
}

function directUnit(key: string, counters: CounterFile): GcovUnit {
  const functions = counters.functions.map((fn) => ({
    ...fn,
    name: `#${fn.ident}`,
    file: '',
  }));
  return { ...counters, key, direct: true, valueProfiling: true, functions };
}
