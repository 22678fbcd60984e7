// Adds profiles together.
import { byCodePoint, groupBy, sum, unique } from '../base/collections.js';
import { unitKey } from '../intercept/ledger.js';
import {
  GCOV_KIND,
  totalCounts,
  type GcovCounters,
  type GcovUnit,
  type LlvmFunction,
  type Profile,
  type ValueSite,
} from './profile.js';

interface Scaled<T> {
  item: T;
  factor: number;
}

/** What each compiler keeps for one site. */
const MOST_VALUES = { gcov: 32, llvm: 255 };

/** With no weights the counts are summed. With any, each profile's share is its weight, and a missing weight is 1. */
export function combineProfiles(first: Profile, ...others: Profile[]): Profile {
  const profiles = [first, ...others];
  const factors = scaleFactors(profiles);
  const gather = <T>(list: (profile: Profile) => readonly T[], key: (item: T) => string): Scaled<T>[][] => {
    const all = profiles.flatMap((profile, index) =>
      list(profile).map((item) => ({ item, factor: factors[index] ?? 1 })),
    );
    return [...groupBy(all, ({ item }) => key(item))]
      .sort(([a], [b]) => byCodePoint(a, b))
      .map(([, group]) => group);
  };
  return {
    settings: first.settings,
    recipe: first.recipe,
    workloads: profiles.flatMap(({ workloads }) => workloads),
    units: gather(({ units }) => units, unitKey).map((group) => ({
      ...head(group),
      names: unique(group.flatMap(({ item }) => item.names)).sort((a, b) => a - b),
    })),
    llvm: {
      header: profiles.find(({ llvm }) => llvm.functions.length > 0)?.llvm.header ?? [],
      functions: gather(
        ({ llvm }) => llvm.functions,
        ({ name, hash }) => `${name}\n${hash}`,
      ).map(addLlvmFunctions),
    },
    gcov: gather(
      ({ gcov }) => gcov,
      ({ key }) => key,
    ).map(addGcovUnits),
  };
}

/** Counts are only ever scaled up, so that no rare branch is rounded to never. */
function scaleFactors(profiles: readonly Profile[]): number[] {
  if (profiles.every(({ workloads }) => workloads.every(({ weight }) => weight === undefined)))
    return profiles.map(() => 1);
  const worthOfACount = profiles.map(
    (profile) => sum(profile.workloads, ({ weight = 1 }) => weight) / totalCounts(profile),
  );
  const usable = (worth: number) => worth > 0 && worth < Infinity;
  const least = Math.min(...worthOfACount.filter(usable));
  return worthOfACount.map((worth) => (usable(worth) ? worth / least : 1));
}

function head<T>(group: readonly Scaled<T>[]): T {
  if (!group[0]) throw new Error('a group is empty');
  return group[0].item;
}

const total = <T>(group: readonly Scaled<T>[], value: (item: T) => number) =>
  Math.round(sum(group, ({ item, factor }) => value(item) * factor));

const parts = <T, P>(group: readonly Scaled<T>[], part: (item: T) => P | undefined): Scaled<P>[] =>
  group.flatMap(({ item, factor }) => {
    const found = part(item);
    return found === undefined ? [] : { item: found, factor };
  });

const isUntouched = (group: readonly Scaled<unknown>[]) => group.length === 1 && group[0]?.factor === 1;

const addCounts = (group: readonly Scaled<number[]>[]): number[] =>
  head(group).map((_, index) => total(group, (counts) => counts[index] ?? 0));

function addSites(group: readonly Scaled<ValueSite[]>[], limit: number): ValueSite[] {
  return head(group).map((first, index) => {
    const sites = parts(group, (list) => list[index]);
    const values = groupBy(
      sites.flatMap(({ item, factor }) => item.seen.map((pair) => ({ item: pair, factor }))),
      ({ item }) => item[0],
    );
    const seen = [...values]
      .map(([value, pairs]): [string, number] => [value, total(pairs, ([, count]) => count)])
      .sort((a, b) => b[1] - a[1] || byCodePoint(a[0], b[0]))
      .slice(0, limit);
    if (first.total === undefined) return { seen };
    const sign = sites.some(({ item }) => (item.total ?? 0) < 0) ? -1 : 1;
    return { total: sign * total(sites, (site) => Math.abs(site.total ?? 0)), seen };
  });
}

function addLlvmFunctions(group: readonly Scaled<LlvmFunction>[]): LlvmFunction {
  const first = head(group);
  if (isUntouched(group)) return first;
  const alike = group.filter(({ item }) => item.counts.length === first.counts.length);
  const kinds = Object.keys(first.sites ?? {}).map(
    (kind) =>
      [
        kind,
        addSites(
          parts(alike, ({ sites }) => sites?.[kind]),
          MOST_VALUES.llvm,
        ),
      ] as const,
  );
  return {
    ...first,
    counts: addCounts(parts(alike, ({ counts }) => counts)),
    ...(first.sites && { sites: Object.fromEntries(kinds) }),
  };
}

function addGcovUnits(group: readonly Scaled<GcovUnit>[]): GcovUnit {
  if (isUntouched(group)) return head(group);
  const all = group.flatMap(({ item, factor }) => item.functions.map((fn) => ({ item: fn, factor })));
  const functions = [...groupBy(all, ({ item }) => item.name).values()].map((copies) => {
    const first = head(copies);
    const alike = copies.filter(({ item }) => item.cfgChecksum === first.cfgChecksum);
    const blocks = (kind: number) =>
      parts(alike, ({ counters }) => counters.find((block) => block.kind === kind));
    return { ...first, counters: first.counters.map(({ kind }) => addGcovCounters(blocks(kind))) };
  });
  return {
    ...head(group),
    runs: sum(group, ({ item }) => item.runs),
    sumMax: total(group, ({ sumMax }) => sumMax),
    functions,
  };
}

function addGcovCounters(group: readonly Scaled<GcovCounters>[]): GcovCounters {
  const { kind } = head(group);
  const sites = parts(group, (block) => ('sites' in block ? block.sites : undefined));
  if (sites.length > 0) return { kind, sites: addSites(sites, MOST_VALUES.gcov) };
  const lists = parts(group, (block) => ('counts' in block ? block.counts : undefined));
  const fold = (join: (a: number, b: number) => number) =>
    head(lists).map((_, index) => lists.reduce((result, { item }) => join(result, item[index] ?? 0), 0));
  if (kind === GCOV_KIND.addressBits) return { kind, counts: fold((a, b) => a | b) };
  if (kind === GCOV_KIND.firstCallOrder)
    return { kind, counts: fold((a, b) => (a === 0 || b === 0 ? a + b : Math.min(a, b))) };
  return { kind, counts: addCounts(lists) };
}
