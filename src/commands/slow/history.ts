// Reads what earlier commands left to compare with: their builds' ledgers, a saved result, and a profile.
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { groupBy, lookUpBy, sum } from '../../base/collections.js';
import { badUsage } from '../../base/diagnostic.js';
import type { Context } from '../../context/context.js';
import { compilerOf, Ledger, unitKey } from '../../intercept/ledger.js';
import { matchProfile } from '../../profile/match.js';
import type { Profile } from '../../profile/profile.js';
import { isFile, listFolder, readText, statOf } from '../../system/files.js';
import type { CompileTime } from './findings.js';
import type { Recording } from './timed-build.js';

/** A compile's time in each build on record, if its source, compiler and flags are still the same. */
export function earlierBuilds({ state }: Context): (recording: Recording) => CompileTime['builds'] {
  const ledgers = ['run', 'in-place']
    .flatMap((kind) =>
      listFolder(state.path('ledgers', kind)).map((name) => state.path('ledgers', kind, name)),
    )
    .sort((a, b) => (statOf(a)?.mtimeMs ?? 0) - (statOf(b)?.mtimeMs ?? 0))
    .flatMap((file) => {
      const [, build, group] =
        /^(baseline|instrumented|optimized)(-\d+)?\.jsonl$/.exec(path.basename(file)) ?? [];
      return build ? { build, group, entries: groupBy(Ledger.read(file).compiles(), unitKey) } : [];
    });
  return ({ entry }) => {
    const builds: Record<string, number> = {};
    for (const { build, group, entries } of ledgers) {
      const old = entries.get(unitKey(entry))?.[0];
      const isSame =
        old !== undefined &&
        compilerOf(old) === compilerOf(entry) &&
        old.sources[0].digest === entry.sources[0].digest &&
        (old.skip !== undefined) === (entry.skip !== undefined) &&
        isDeepStrictEqual(old.flags, entry.flags);
      // Of several profile groups, only one instruments this file.
      if (isSame) builds[build] = Math.max(old.cpuSeconds, group ? (builds[build] ?? 0) : 0);
    }
    return Object.keys(builds).length > 0 ? builds : undefined;
  };
}

const savedResult = z.object({
  slow: z.object({
    compiles: z.array(
      z.object({
        source: z.string(),
        crate: z.string().optional(),
        output: z.string(),
        toolchain: z.string(),
        digest: z.string(),
        seconds: z.number().nonnegative(),
      }),
    ),
  }),
});

export const readSaved = (file: string): string | undefined => {
  try {
    return isFile(file) ? readText(file) : undefined;
  } catch {
    return undefined;
  }
};

/** Finds a compile in a saved result. Falls back on the crate's name, since Cargo's paths change with each version. */
export function savedTimes(
  text: string | undefined,
  shownAs: string,
): (time: CompileTime) => CompileTime['earlier'] {
  const refuse = (problem: string) =>
    badUsage(`${shownAs} ${problem}.`, 'Make it with `pgokit slow --json > FILE`.');
  if (text === undefined) throw refuse('is not a file that can be read');
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (cause) {
    throw refuse(`is not JSON: ${(cause as Error).message}`);
  }
  const compiles = savedResult.safeParse(json).data?.slow.compiles;
  if (!compiles) throw refuse('is not a result of `pgokit slow`, and has no compile times');
  type Named = Pick<CompileTime, 'source' | 'output' | 'crate'>;
  const find = lookUpBy(
    compiles,
    ({ source, output }: Named) => `${source}\n${output}`,
    ({ source }: Named) => source,
    ({ source, crate }: Named) => (crate?.startsWith('build_script_') ? source : (crate ?? source)),
  );
  return (time) => {
    const old = find(time);
    return (
      old && { seconds: old.seconds, toolchain: old.toolchain, sourceChanged: old.digest !== time.digest }
    );
  };
}

/** Each source's share of the counts. Null for one that was not in the profiled build. */
export function heatBySource(profile: Profile): (source: string) => number | null {
  // Matched against an empty build, every function is listed as lost, with its source.
  const { lost: functions, total } = matchProfile(profile, []);
  const bySource = groupBy(functions, ({ source }) => source);
  return (source) => {
    const unit = profile.units.find(({ sources }) => sources.some((each) => each.path === source));
    return unit && total > 0
      ? sum(bySource.get(unit.sources[0].path) ?? [], ({ counts }) => counts) / total
      : null;
  };
}
