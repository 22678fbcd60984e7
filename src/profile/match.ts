// Computes how much of a profile a build used, as a share of all counts. It relies on what each compiler reported
// applying (an entry's `usage`), because passing a profile flag does not prove that any count was used.
import { groupBy, lookUpBy, remember, sum } from '../base/collections.js';
import { totalOf } from '../formats/counts.js';
import { countsIn, type AppliedFormat, type Trained, type TrainedFunction } from '../formats/format.js';
import { APPLIED_FORMATS, formatApplied } from '../formats/formats.js';
import { nameDigest, type Unit } from '../formats/unit.js';
import { unitKey, type CompileEntry } from '../intercept/ledger.js';
import { functionsOf } from './profile.js';
import { familyNamed, seedIn } from '../toolchains/families.js';

export interface EntryMatch {
  entry: CompileEntry;
  isDelivered: boolean;
  status: 'used' | 'untrained' | 'stale' | 'skipped';
  /** Undefined if the training has no counts for it. */
  match: number | undefined;
  /** This compile's part of all counts. A function that several compiles contain is attributed to the first. */
  counts: { used: number; lost: number };
  trainedAs: Unit | undefined;
}

export interface PlacedFunction extends Pick<TrainedFunction, 'name' | 'symbol' | 'pathInName'> {
  counts: number;
  source: string | undefined;
}

export interface Match {
  match: number;
  total: number;
  entries: EntryMatch[];
  /** Both lists are sorted hottest first. */
  used: PlacedFunction[];
  lost: PlacedFunction[];
  /** Compiles of the training that have no counterpart in this build. */
  unbuilt: Unit[];
}

export interface MatchScope {
  /** Ignores functions of no known compile, which a compiler that bypassed the shims may have used. */
  onlySeen?: boolean;
  /** The `unitKey`s of each delivered binary. Counts that only other compiles have, as a test does, are left out. Default: all. */
  delivered?: readonly string[][];
}

/** Optimized code has imprecise line tables, so even unchanged code loses up to this share of its samples. */
export const USUAL_SAMPLE_LOSS = 0.1;

export function matchProfile(
  profile: Trained,
  entries: readonly CompileEntry[],
  { onlySeen, delivered: traced }: MatchScope = {},
): Match {
  // A build driver such as `go` links objects that the ledger cannot trace, so any compile may be delivered.
  const delivered = entries.some(({ toolchain }) => familyNamed(toolchain.family)?.driver)
    ? undefined
    : traced;
  const deliveredKeys = delivered && new Set(delivered.flat());
  const isDelivered = (entry: CompileEntry) => deliveredKeys?.has(unitKey(entry)) ?? true;
  const shipped = entries.filter(isDelivered);
  const functions: (Omit<TrainedFunction, 'counts'> & { counts: number })[] = [];
  const offsets = new Map<AppliedFormat, number>();
  for (const format of APPLIED_FORMATS) {
    offsets.set(format, functions.length);
    for (const fn of format.functions(countsIn(profile, format)))
      functions.push({ ...fn, counts: totalOf(fn.counts) });
  }
  /** Converts a ledger's indexes, which are per format, into indexes in `functions`. */
  const usageOf = ({ usage, rawFormat }: CompileEntry, what: 'used' | 'mismatched') => {
    const offset = rawFormat === undefined ? 0 : (offsets.get(formatApplied(profile, rawFormat)) ?? 0);
    return usage?.[what].map((position) => position + offset) ?? [];
  };
  const countsOf = (positions: Iterable<number>) =>
    sum(positions, (position) => functions[position]?.counts ?? 0);
  // A source may be compiled several ways. Its counts are used if any delivered compile used them.
  const used = new Set(shipped.flatMap((entry) => usageOf(entry, 'used')));
  const isLost = (position: number) => !used.has(position) && countsOf([position]) > 0;

  const usedAnywhere = new Set(entries.flatMap((entry) => usageOf(entry, 'used')));
  /** Two programs may each have a `main`, so a mismatch is no loss if those counts fit the other. */
  const isUnused = (position: number) => isLost(position) && !usedAnywhere.has(position);

  const lostBy = new Map(
    entries.map((entry) => [entry, new Set(usageOf(entry, 'mismatched').filter(isUnused))]),
  );
  const trainedAs = new Map<CompileEntry, Unit>();
  const sources = new Map<number, string | undefined>();
  const unbuilt: Unit[] = [];
  const inUnbuiltHelpers = new Set<number>();
  const positionsIn = unitFunctions(functions);
  // Find the same compile in this build: by source and output, else by symbol seed, else by source path, else by
  // content.
  const counterpartOf = lookUpBy<Unit | CompileEntry, CompileEntry>(
    entries,
    unitKey,
    ({ flags }) => seedIn(flags) ?? '',
    ({ sources }) => sources[0].path,
    ({ sources }) => sources[0].digest,
  );
  // If the training ran only a test's or a bench's copy of a delivered crate, the counts are that crate's to use or lose.
  const ranItself = new Set(
    profile.units
      .filter((unit) =>
        positionsIn(unit).some((position) => used.has(position) || !usedAnywhere.has(position)),
      )
      .map(unitKey),
  );
  const heirs = groupBy(
    shipped.filter((entry) => seedIn(entry.flags) && !ranItself.has(unitKey(entry))),
    ({ sources }) => sources[0].path,
  );
  for (const unit of profile.units) {
    const counterpart = counterpartOf(unit);
    const heir = counterpart && isDelivered(counterpart) ? undefined : heirs.get(unit.sources[0].path)?.[0];
    const entry = heir ?? counterpart;
    const lost = positionsIn(unit).filter(heir ? isLost : isUnused);
    // A release build need not compile the tests and benches that the training ran.
    if (!entry && unit.isHelper) {
      for (const position of lost) inUnbuiltHelpers.add(position);
      continue;
    }
    if (entry && (lost.length > 0 || !trainedAs.has(entry))) trainedAs.set(entry, unit);
    if (!entry && lost.length > 0) unbuilt.push(unit);
    for (const position of lost) {
      if (entry) lostBy.get(entry)?.add(position);
      remember(sources, position, () => unit.sources[0].path);
    }
  }

  // Each delivered binary needs its own counts. One that has a trained source with other macros may lose what another uses.
  const byKey = groupBy(shipped, unitKey);
  const bySource = groupBy(profile.units, ({ sources }) => sources[0].path);
  for (const keys of delivered ?? []) {
    const parts = keys.flatMap((key) => byKey.get(key) ?? []);
    const usedNames = new Set(
      parts.flatMap((entry) => usageOf(entry, 'used')).map((position) => functions[position]?.name),
    );
    for (const entry of parts) {
      const mismatched = new Set(
        usageOf(entry, 'mismatched').filter((position) => !usedNames.has(functions[position]?.name)),
      );
      for (const unit of mismatched.size > 0 ? (bySource.get(entry.sources[0].path) ?? []) : [])
        for (const position of positionsIn(unit).filter(
          (each) => mismatched.has(each) && countsOf([each]) > 0,
        )) {
          if (lostBy.get(entry)?.size === 0) trainedAs.set(entry, unit);
          lostBy.get(entry)?.add(position);
        }
    }
  }
  const lostIn = (some: readonly CompileEntry[]) =>
    new Set(some.flatMap((entry) => [...(lostBy.get(entry) ?? [])]));
  const [lostInDelivered, lostAnywhere] = [lostIn(shipped), lostIn(entries)];
  const isLostToDelivery = (position: number) =>
    lostInDelivered.has(position) ||
    (isUnused(position) &&
      !lostAnywhere.has(position) &&
      (sources.has(position) || !inUnbuiltHelpers.has(position)));

  const [claimedUsed, claimedLost] = [new Set<number>(), new Set<number>()];
  const claim = (positions: Iterable<number>, claimed: Set<number>) =>
    countsOf([...positions].filter((position) => !claimed.has(position) && claimed.add(position)));
  const matches = entries.map((entry): EntryMatch => {
    const [own, lost] = [usageOf(entry, 'used'), lostBy.get(entry) ?? []];
    for (const position of [...own, ...lost]) remember(sources, position, () => entry.sources[0].path);
    const [usedCounts, lostCounts] = [countsOf(own), countsOf(lost)];
    const usualLoss = entry.usage?.isSampled ? USUAL_SAMPLE_LOSS * (usedCounts + lostCounts) : 0;
    const status = lostCounts > usualLoss ? 'stale' : usedCounts > 0 ? 'used' : 'untrained';
    return {
      entry,
      isDelivered: isDelivered(entry),
      status: entry.skip && entry.skip.code !== 'unused' ? 'skipped' : status,
      match: usedCounts + lostCounts > 0 ? usedCounts / (usedCounts + lostCounts) : undefined,
      counts: isDelivered(entry)
        ? { used: claim(own, claimedUsed), lost: claim(lost, claimedLost) }
        : { used: 0, lost: 0 },
      trainedAs: trainedAs.get(entry),
    };
  });

  const hottestFirst = (isWanted: (position: number) => boolean) =>
    functions
      .flatMap((fn, position) =>
        isWanted(position) ? { ...fn, source: fn.source ?? sources.get(position) } : [],
      )
      .sort((a, b) => b.counts - a.counts);
  const lost = hottestFirst((position) => isLostToDelivery(position) && (!onlySeen || sources.has(position)));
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

/** Marks the units whose source is in no delivered binary of the build that gave this match. */
export function withHelpersMarked<P extends Trained>(profile: P, { entries }: Match): P {
  const bySource = groupBy(entries, ({ entry }) => entry.sources[0].path);
  const units = profile.units.map((unit): Unit => {
    const compiles = bySource.get(unit.sources[0].path);
    return compiles
      ? { ...unit, isHelper: compiles.every(({ isDelivered }) => !isDelivered) || undefined }
      : unit;
  });
  return { ...profile, units };
}

/** A function in several compiles counts for each. `unplacedShare` is the share of functions that are in no compile. */
export function countsBySource(
  profile: Trained,
  weigh = ({ counts }: TrainedFunction) => totalOf(counts),
): { counts: Map<string, number>; unplacedShare: number } {
  const functions = functionsOf(profile);
  const positionsIn = unitFunctions(functions);
  const totals = functions.map((each) => weigh(each));
  const countsOf = (unit: Unit) => sum(positionsIn(unit), (position) => totals[position] ?? 0);
  const bySource = groupBy(profile.units, ({ sources }) => sources[0].path);
  const placed = new Set(profile.units.flatMap(positionsIn));
  const unplaced = totals.filter((_, position) => !placed.has(position));
  return {
    counts: new Map([...bySource].map(([source, units]) => [source, sum(units, countsOf)])),
    unplacedShare: sum(unplaced, Number) / (sum(totals, Number) || 1),
  };
}

function unitFunctions(
  functions: readonly Pick<TrainedFunction, 'name' | 'unit'>[],
): (unit: Unit) => number[] {
  const byOwner = groupBy(functions.entries(), ([, { unit, name }]) => unit ?? nameDigest(name));
  return (unit) =>
    [...unit.names, unitKey(unit)].flatMap(
      (owner) => byOwner.get(owner)?.map(([position]) => position) ?? [],
    );
}
