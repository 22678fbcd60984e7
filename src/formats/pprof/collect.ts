// Reads what instrumented Go programs wrote, and finds the package that each function was built from.
import fs from 'node:fs';
import path from 'node:path';
import { groupBy } from '../../base/collections.js';
import { unitKey, type Entry } from '../../intercept/ledger.js';
import { withSlashes } from '../../system/platform.js';
import type { GoPackage } from '../../toolchains/go/listing.js';
import type { Tree } from '../../workspace/tree.js';
import type { CountSource } from '../format.js';
import { mergePprof, type GoCall, type GoFunction, type PprofCounts } from './counts.js';
import { parsePprof, shortPath, type SampledFunction } from './files.js';
import { movedSymbol, splitSymbol } from './symbols.js';

export const RAW_FORMAT = 'pprof';

export type NotedPackage = GoPackage & { digest: string };

/** What an instrumented go command records in the ledger. */
export interface PprofNotes {
  isTest: boolean;
  packages: NotedPackage[];
}

type Built = NotedPackage & { unit: string; isTest: boolean };

export function collectPprof(
  { raw, entries, tree, onDamaged }: CountSource,
  files: readonly string[] = raw.files().filter((file) => file.endsWith('.pprof')),
): PprofCounts {
  const place = placer(entries, tree);
  return mergePprof(
    files.flatMap((file) => {
      try {
        const { functions, samples } = parsePprof(fs.readFileSync(file));
        return { item: { functions: functions.map(place), samples }, factor: 1 };
      } catch (cause) {
        onDamaged(file, (cause as Error).message);
        return [];
      }
    }),
  );
}

function placer(entries: readonly Entry[], tree: Tree): (fn: SampledFunction) => GoFunction {
  const built = entries
    .flatMap((entry): Built[] => {
      if (entry.rawFormat !== RAW_FORMAT || !entry.notes) return [];
      const { packages, isTest } = entry.notes as PprofNotes;
      return packages.map((each) => ({ ...each, isTest, unit: unitKey(entry) }));
    })
    .sort((a, b) => Number(a.isTest) - Number(b.isTest) || a.files.length - b.files.length);
  const [byPath, mains] = [groupBy(built, (each) => each.path), built.filter(({ isMain }) => isMain)];
  const hasProgram = built.some(({ isTest }) => !isTest);

  return ({ name, path: spelled, calls }) => {
    const { dir: folder, base } = path.posix.parse(spelled);
    const file = shortPath(spelled);
    const named = splitSymbol(name).package;
    const candidates = named === 'main' ? mains : (byPath.get(named || 'runtime') ?? []);
    const holders = candidates.filter(({ files }) => files.includes(base));
    // -trimpath replaces a package's folder with its import path.
    const home =
      holders.find((each) => [withSlashes(each.folder), each.path].includes(folder)) ??
      holders[0] ??
      candidates[0];
    if (/(_test|^_testmain)\.go$/.test(base) || (home?.isTest && hasProgram))
      return { name, file, calls, isHarness: true };
    if (!home) return { name, file, calls };
    const asInProgram = (symbol: string) => (home.isMain ? movedSymbol(symbol, home.path, 'main') : symbol);
    const source =
      home.version === undefined ? tree.name(path.join(home.folder, base)) : `${home.path}/${base}`;
    return {
      name: asInProgram(name),
      file,
      calls: calls.map(([offset, callee, weight]): GoCall => [offset, asInProgram(callee), weight]),
      origin: { package: home.path, digest: home.digest, unit: home.unit, source },
    };
  };
}
