// What a profile remembers of the build that it was trained on.
import { concealFlag, redact } from '../base/redaction.js';
import { unitKey, type Entry } from '../intercept/ledger.js';
import { nameDigest, type Profile, type ProfiledUnit } from './profile.js';

export const compilerOf = ({ toolchain }: Entry): string => `${toolchain.family} ${toolchain.version}`;

/** Adds the compiles that could be profiled, also those that another pass instruments. */
export function withUnits(profile: Profile, entries: readonly Entry[]): Profile {
  const unclaimed = new Set(profile.llvm.functions.map(({ name }) => nameDigest(name)));
  const trained = new Set(unclaimed);
  const describe = (entry: Entry): ProfiledUnit => {
    // A compile that also links shows the names of all its inputs too.
    const names = (entry.instrumentedNames ?? []).filter((name) =>
      (entry.link ? unclaimed : trained).has(name),
    );
    if (!entry.link) for (const name of names) unclaimed.delete(name);
    return {
      sources: entry.sources.map(({ path, language, digest }) => ({ path, language, digest })),
      output: entry.output,
      toolchain: compilerOf(entry),
      flags: entry.flags,
      names,
    };
  };
  const profiled = entries.filter(({ format }) => format !== undefined);
  return {
    ...profile,
    units: [...profiled.filter(({ link }) => !link), ...profiled.filter(({ link }) => link)].map(describe),
  };
}

/** Either list may have its values in the clear, as a job has them, or as digests. */
export function flagDifference(before: readonly string[], after: readonly string[]): string[] {
  const only = (list: readonly string[], others: readonly string[]) => {
    const known = new Set(others.map(concealFlag));
    const [unknown, patterns] = [
      list.filter((flag) => !known.has(concealFlag(flag))),
      others.filter(isBlanked),
    ];
    return unknown.filter(
      (flag) => !isBlanked(flag) && !patterns.some((each) => flag.startsWith(each.replace(BLANK, ''))),
    );
  };
  return [
    ...only(before, after).map((flag) => `no longer ${concealFlag(flag)}`),
    ...only(after, before).map((flag) => `now ${concealFlag(flag)}`),
  ];
}

/** Profiles from version 0.1 have `$NAME` where a flag held the value of that variable, which cannot be compared. */
const BLANK = /\$[A-Za-z_].*/;
const isBlanked = (flag: string) => BLANK.test(flag);

/** Why two profiles cannot have come from the same build, if they cannot. */
export function buildDifference(a: Profile, b: Profile): string | undefined {
  if (a.settings.valueProfiling !== b.settings.valueProfiling)
    return 'value profiling was on in only one of them';
  if (a.settings.kind !== b.settings.kind) return 'only one of them is of the front-end kind';
  const filters = ({ settings }: Profile) => JSON.stringify([settings.include, settings.exclude]);
  if (filters(a) !== filters(b)) return 'their `include` or `exclude` differs';
  const units = new Map(a.units.map((unit) => [unitKey(unit), unit]));
  const shared = b.units.filter((unit) => units.has(unitKey(unit)));
  if (shared.length === 0 && a.units.length + b.units.length > 0) return 'they have no compile in common';
  for (const unit of shared) {
    const other = units.get(unitKey(unit)) ?? unit;
    const source = unit.sources[0]?.path ?? unit.output;
    const edited = unit.sources.find(({ digest }, index) => digest !== other.sources[index]?.digest);
    const flags = flagDifference(other.flags, unit.flags);
    if (edited) return `${edited.path} differs`;
    if (unit.toolchain !== other.toolchain)
      return `${source} was compiled by ${other.toolchain} and by ${unit.toolchain}`;
    if (flags.length > 0) return `the flags of ${source} differ (${redact(flags.join(', '))})`;
  }
  const changed = changedGcovFunction(a, b) ?? changedLlvmFunction(a, b);
  return changed && `the code of ${changed} differs`;
}

function changedGcovFunction(a: Profile, b: Profile): string | undefined {
  const checksums = new Map(
    a.gcov.flatMap(({ key, functions }) => functions.map((fn) => [`${key}\n${fn.name}`, fn.cfgChecksum])),
  );
  for (const { key, functions } of b.gcov) {
    const changed = functions.find(
      ({ name, cfgChecksum }) => (checksums.get(`${key}\n${name}`) ?? cfgChecksum) !== cfgChecksum,
    );
    if (changed) return changed.name;
  }
  return undefined;
}

/** Two programs may each have a `main`, so only a name that one unit alone holds can tell. */
function changedLlvmFunction(a: Profile, b: Profile): string | undefined {
  const holders = new Map<number, string | undefined>();
  for (const unit of [...a.units, ...b.units]) {
    const key = unitKey(unit);
    for (const name of unit.names)
      holders.set(name, holders.has(name) && holders.get(name) !== key ? undefined : key);
  }
  const names = new Set(a.llvm.functions.map(({ name }) => name));
  const records = new Set(a.llvm.functions.map(({ name, hash }) => `${name}\n${hash}`));
  return b.llvm.functions.find(
    ({ name, hash }) => names.has(name) && !records.has(`${name}\n${hash}`) && holders.get(nameDigest(name)),
  )?.name;
}
