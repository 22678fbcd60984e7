// How much of a profile a build used, from what its compilers showed that they applied.
import { groupBy, remember, sum } from '../base/collections.js';
import { unitKey, type Entry } from '../intercept/ledger.js';
import { arcCounts, nameDigest, totalOf, type Profile, type ProfiledUnit } from './profile.js';

export interface TrainedFunction {
  name: string;
  counts: number;
}

export interface EntryMatch {
  entry: Entry;
  status: 'used' | 'untrained' | 'stale' | 'skipped';
  /** Undefined if the training has no counts for it. */
  match: number | undefined;
  /** Its part of all counts. A function that several compiles hold goes to the first. */
  counts: { used: number; lost: number };
  trainedAs: ProfiledUnit | undefined;
}

export interface PlacedFunction extends TrainedFunction {
  source: string | undefined;
}

export interface Match {
  match: number;
  total: number;
  entries: EntryMatch[];
  /** Both hottest first. */
  used: PlacedFunction[];
  lost: PlacedFunction[];
  /** Trained compiles that this build has nothing like. */
  unbuilt: ProfiledUnit[];
}

/** The list that `usage` in a ledger points into: LLVM's functions, and then each GCC unit's. */
const trainedFunctions = ({ llvm, gcov }: Profile): TrainedFunction[] => [
  ...llvm.functions.map(({ name, counts }) => ({ name, counts: totalOf(counts) })),
  ...gcov.flatMap(({ functions }) =>
    functions.map((fn) => ({ name: fn.name, counts: totalOf(arcCounts(fn)) })),
  ),
];

/** Where each GCC unit's functions begin in that list. */
export function gcovOffsets({ llvm, gcov }: Profile): Map<string, number> {
  let end = llvm.functions.length;
  return new Map(gcov.map(({ key, functions }) => [key, (end += functions.length) - functions.length]));
}

/** `onlySeen` leaves out functions of no known compile, which a compiler that was given flags directly may have used. */
export function matchProfile(profile: Profile, entries: readonly Entry[], onlySeen = false): Match {
  const functions = trainedFunctions(profile);
  const countsOf = (positions: Iterable<number>) =>
    sum(positions, (position) => functions[position]?.counts ?? 0);
  // One source may be compiled several ways. Its counts are used if any of them could use them.
  const used = new Set(entries.flatMap(({ usage }) => usage?.used ?? []));
  const isLost = (position: number) => !used.has(position) && countsOf([position]) > 0;

  const lostBy = new Map(entries.map((entry) => [entry, new Set(entry.usage?.mismatched.filter(isLost))]));
  const trainedAs = new Map<Entry, ProfiledUnit>();
  const sources = new Map<number, string | undefined>();
  const unbuilt: ProfiledUnit[] = [];
  const [functionsOf, counterpartOf] = [unitFunctions(profile), counterparts(entries)];
  for (const unit of profile.units) {
    const entry = counterpartOf(unit);
    const lost = functionsOf(unit).filter(isLost);
    if (entry && (lost.length > 0 || !trainedAs.has(entry))) trainedAs.set(entry, unit);
    if (!entry && lost.length > 0) unbuilt.push(unit);
    for (const position of lost) {
      if (entry) lostBy.get(entry)?.add(position);
      remember(sources, position, () => unit.sources[0]?.path);
    }
  }

  const claimed = new Set<number>();
  const claim = (positions: Iterable<number>) =>
    countsOf([...positions].filter((position) => !claimed.has(position) && claimed.add(position)));
  const matches = entries.map((entry): EntryMatch => {
    const [own, lost] = [entry.usage?.used ?? [], lostBy.get(entry) ?? []];
    for (const position of [...own, ...lost]) remember(sources, position, () => entry.sources[0]?.path);
    const [usedCounts, lostCounts] = [countsOf(own), countsOf(lost)];
    return {
      entry,
      status:
        entry.skip !== undefined
          ? 'skipped'
          : lostCounts > 0
            ? 'stale'
            : usedCounts > 0
              ? 'used'
              : 'untrained',
      match: usedCounts + lostCounts > 0 ? usedCounts / (usedCounts + lostCounts) : undefined,
      counts: { used: claim(own), lost: claim(lost) },
      trainedAs: trainedAs.get(entry),
    };
  });

  const hottestFirst = (isWanted: (position: number) => boolean) =>
    functions
      .flatMap((fn, position) => (isWanted(position) ? { ...fn, source: sources.get(position) } : []))
      .sort((a, b) => b.counts - a.counts);
  const lost = hottestFirst((position) => isLost(position) && (!onlySeen || sources.has(position)));
  const total = countsOf(used) + sum(lost, ({ counts }) => counts);
  return {
    match: total > 0 ? countsOf(used) / total : 0,
    total,
    entries: matches,
    used: hottestFirst((position) => used.has(position)),
    lost,
    unbuilt,
  };
}

function unitFunctions(profile: Profile): (unit: ProfiledUnit) => number[] {
  const { llvm, gcov } = profile;
  const byName = groupBy(llvm.functions.keys(), (position) =>
    nameDigest(llvm.functions[position]?.name ?? ''),
  );
  const offsets = gcovOffsets(profile);
  const sizes = new Map(gcov.map(({ key, functions }) => [key, functions.length]));
  return (unit) => {
    const offset = offsets.get(unitKey(unit)) ?? 0;
    return [
      ...unit.names.flatMap((name) => byName.get(name) ?? []),
      ...Array.from({ length: sizes.get(unitKey(unit)) ?? 0 }, (_, index) => offset + index),
    ];
  };
}

interface Compile {
  sources: readonly { path: string; digest: string }[];
  output: string;
}

/** Finds the same compile in another build: by source and output, or else by source, or else by content. */
function counterparts<T extends Compile>(candidates: readonly T[]): (compile: Compile) => T | undefined {
  const keys = [
    unitKey,
    ({ sources }: Compile) => sources[0]?.path,
    ({ sources }: Compile) => sources[0]?.digest,
  ];
  const indexes = keys.map((key) => ({ key, groups: groupBy(candidates, key) }));
  return (compile) => indexes.map(({ key, groups }) => groups.get(key(compile) || '\0')?.[0]).find(Boolean);
}
