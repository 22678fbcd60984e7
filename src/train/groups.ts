// Divides the baseline's compilers into profile groups. Each group is instrumented and trained in a build of its own.
import { groupBy, unique } from '../base/collections.js';
import { plural } from '../base/wording.js';
import type { Config } from '../config/schema.js';
import type { ProfileGroup } from '../formats/format.js';
import { COMPILER_FORMATS, formatOf } from '../formats/formats.js';
import { settingsFor, type Mode } from '../formats/modes.js';
import { checkInstrumentSettings } from '../formats/own-flags.js';
import { compilerOf, type CompileEntry } from '../intercept/ledger.js';
import { fileHolds, isFile } from '../system/files.js';
import { nothingToProfile } from '../build/accounts.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';

/** A group has one version of each format. GCC's and LLVM's runtimes can share a program, but two of LLVM's cannot. */
export function planGroups(
  { config, report, emit }: Context,
  baseline: Build,
  mode: Mode,
  compiles: readonly CompileEntry[],
): ProfileGroup[] {
  const used = unique(compiles.flatMap(({ rawFormat }) => rawFormat ?? [])).sort();
  if (used.length === 0) throw nothingToProfile(compiles);
  checkInstrumentSettings(config.instrument, compiles, report);
  const settings = settingsFor(config.instrument, () => mayUseThreads(baseline), mode);
  const byFormat = groupBy(used, formatOf);
  const length = Math.max(...[...byFormat.values()].map((versions) => versions.length));
  const groups = Array.from({ length }, (_, index): ProfileGroup => {
    // The first group also accepts a compiler that the baseline did not use, but a workload does.
    const closed = index === 0 ? undefined : null;
    const rawFormats = COMPILER_FORMATS.map(
      (format) => [format.name, byFormat.get(format)?.[index] ?? closed] as const,
    );
    return {
      suffix: length > 1 ? `-${index + 1}` : '',
      settings,
      rawFormats: Object.fromEntries(rawFormats),
    };
  });
  const describe = (group: ProfileGroup, index: number) => {
    const parts = [...groupBy(compilesIn(group, compiles), compilerOf)].map(
      ([compiler, entries]) =>
        `${compiler} (${plural(entries.flatMap(({ sources }) => sources).length, 'file')})`,
    );
    return `${length > 1 ? `group ${index + 1} ` : ''}instruments the code compiled by ${parts.join(' and ')}`;
  };
  emit({ type: 'plan', lines: groups.map(describe) });
  return groups;
}

export const compilesIn = ({ rawFormats }: ProfileGroup, compiles: readonly CompileEntry[]): CompileEntry[] =>
  Object.values(rawFormats).flatMap((wanted) =>
    compiles.filter(({ rawFormat }) => wanted && rawFormat === wanted),
  );

/** A group for a build with no baseline. Threads are assumed. If `rawFormat` is given, only it is instrumented. */
export function openGroup({ instrument }: Config, rawFormat?: string): ProfileGroup {
  const only =
    rawFormat === undefined
      ? []
      : COMPILER_FORMATS.map(
          (format) => [format.name, format === formatOf(rawFormat) ? rawFormat : null] as const,
        );
  return { suffix: '', settings: settingsFor(instrument, () => true), rawFormats: Object.fromEntries(only) };
}

const THREAD_STARTERS = [
  'pthread_create',
  'thrd_create',
  '_M_start_thread',
  'GOMP_parallel',
  '__kmpc_fork_call',
  'CreateThread',
  '_beginthread',
  '6thread',
];

/** A library without a program may be loaded by anything, so threads are assumed. */
function mayUseThreads({ ledger, tree }: Build): boolean {
  const linked = ledger.links().filter(({ link, output }) => link !== 'partial' && isFile(tree.path(output)));
  return (
    !linked.some(({ link }) => link === 'program') ||
    linked.some(({ output }) => fileHolds(tree.path(output), THREAD_STARTERS))
  );
}
