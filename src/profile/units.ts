// What a profile records about the build that it was trained on.
import { groupBy } from '../base/collections.js';
import type { Trained, TrainedFunction } from '../formats/format.js';
import { isSampled } from '../formats/formats.js';
import { flagDifference, nameDigest, type Unit } from '../formats/unit.js';
import { compilerOf, unitKey, type CompileEntry } from '../intercept/ledger.js';
import { shareFlag } from '../system/sharing.js';
import { seedIn } from '../toolchains/families.js';
import { functionsOf, type Profile } from './profile.js';

/** A library crate is given only the metadata files of its dependencies. */
const cratesUsedBy = ({ given }: CompileEntry): string[] =>
  given.flatMap((word) => /([^=/\\]+)\.(?:rmeta|rlib)$/.exec(word)?.[1]?.concat('.rlib') ?? []);

/** Describes the compiles that can be profiled, including those that another profile group instruments. */
export function unitsOf(trained: Trained, entries: readonly CompileEntry[]): Unit[] {
  const counted = new Set(
    functionsOf(trained).flatMap(({ name, unit }) => (unit === undefined ? nameDigest(name) : [])),
  );
  const unclaimed = new Set(counted);
  const describe = (entry: CompileEntry): Unit => {
    // A step that compiles and links also lists the function names of all its inputs.
    const names = (entry.instrumentedNames ?? []).filter((name) =>
      (entry.link ? unclaimed : counted).has(name),
    );
    if (!entry.link) for (const name of names) unclaimed.delete(name);
    const sources = entry.sources.map(({ path, language, digest }) => ({
      path,
      language,
      digest,
    })) as Unit['sources'];
    const { output, repeat, flags } = entry;
    const crates = seedIn(flags) && cratesUsedBy(entry);
    return {
      sources,
      output,
      repeat,
      ...(crates && { crates }),
      toolchain: compilerOf(entry),
      flags: flags.map(shareFlag),
      names,
    };
  };
  // Keep uninstrumented crates too: their seeds are part of other crates' symbols.
  const profiled = entries.filter(
    ({ rawFormat, purpose, flags }) => rawFormat ?? (!purpose && seedIn(flags)),
  );
  return [...profiled.filter(({ link }) => !link), ...profiled.filter(({ link }) => link)].map(describe);
}

/** Returns why two profiles cannot come from the same build, or undefined if they can. */
export function buildDifference(a: Profile, b: Profile): string | undefined {
  if (isSampled(a) !== isSampled(b)) return 'only one of them is a sampled profile';
  if (a.settings.valueProfiling !== b.settings.valueProfiling)
    return 'value profiling was on in only one of them';
  if (a.settings.kind !== b.settings.kind) return 'only one of them is of the front-end kind';
  const filters = ({ settings }: Profile) => JSON.stringify([settings.include, settings.exclude]);
  if (filters(a) !== filters(b)) return 'their `include` or `exclude` differs';
  const units = new Map(a.units.map((unit) => [unitKey(unit), unit]));
  const pairs = b.units.flatMap((unit) => {
    const other = units.get(unitKey(unit));
    return other ? { unit, other } : [];
  });
  if (pairs.length === 0 && a.units.length + b.units.length > 0) return 'they have no compile in common';
  for (const { unit, other } of pairs) {
    const source = unit.sources[0].path;
    const edited = unit.sources.find(({ digest }, index) => digest !== other.sources[index]?.digest);
    const flags = flagDifference(other.flags, unit.flags);
    if (edited) return `${edited.path} differs`;
    if (unit.toolchain !== other.toolchain)
      return `${source} was compiled by ${other.toolchain} and by ${unit.toolchain}`;
    if (flags.length > 0) return `the flags of ${source} differ (${flags.join(', ')})`;
  }
  const changed = changedFunction(a, b);
  return changed && `the code of ${changed} differs`;
}

/** Compares only names that belong to one unit, since two programs may each have a `main`. */
function changedFunction(a: Profile, b: Profile): string | undefined {
  const holders = new Map<number, string | undefined>();
  for (const unit of [...a.units, ...b.units]) {
    const key = unitKey(unit);
    for (const name of unit.names)
      holders.set(name, holders.has(name) && holders.get(name) !== key ? undefined : key);
  }
  const place = ({ unit, name }: TrainedFunction) => [unit, name].join('\n');
  const earlier = groupBy(functionsOf(a), place);
  return functionsOf(b).find(
    (fn) =>
      earlier.get(place(fn))?.every(({ checksum }) => checksum !== fn.checksum) &&
      (fn.unit ?? holders.get(nameDigest(fn.name))),
  )?.name;
}
