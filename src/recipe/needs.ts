// What an artifact needs of the system that it runs on, so that no recipe narrows where it can run.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { fileHolds } from '../system/files.js';
import type { Linkage } from '../binary/linkage.js';
import type { Tree } from '../workspace/tree.js';

/** Every system with glibc has all of these. */
export const OF_GLIBC = /^(ld-linux.*|lib(c|m|mvec|dl|pthread|rt|util|resolv))\.so\.\d+$/;

/** No release of these libraries lacks them. */
const FIRST_VERSIONS = ['GCC_3.0', 'GLIBCXX_3.4', 'CXXABI_1.3'];

/** What the shared C++ library needs itself. */
const OF_CXX_LIBRARY = { libraries: ['libgcc_s.so.1'], versions: ['GCC_4.2.0'] };

/** These came in the same release of libstdc++: the new ABI's strings, and the sized `delete` that their templates call. */
const OF_GCC_5 = { library: 'GLIBCXX_3.4.21', runtime: 'CXXABI_1.3.9' };

/** What newer compilers call by themselves, whichever headers they are given. */
const LATER_CALLS = ['__cxa_call_terminate'];

type Needs = Pick<Linkage, 'libraries' | 'versions' | 'runPaths' | 'interpreter'>;

/** With names in the place of paths into the build's own copy. */
export function needsIn(tree: Tree, needs: Needs): Needs {
  const named = (files: string[]) => files.map((file) => (path.isAbsolute(file) ? tree.name(file) : file));
  return { ...needs, libraries: named(needs.libraries), runPaths: named(needs.runPaths) };
}

/** A plug-in cannot be loaded without the program whose symbols it imports, so it needs what that does. */
export function withHostsNeeds(library: Linkage, programs: readonly Linkage[]): Needs {
  // One with a version comes from another library, even if the program replaces it.
  const wanted = [...library.imports].flatMap(([symbol, hasVersion]) => (hasVersion ? [] : symbol));
  const hosts = programs.filter(({ exports }) => wanted.some((symbol) => exports.has(symbol)));
  const ofAllHosts = (key: 'libraries' | 'versions') => [
    ...library[key],
    ...(hosts[0]?.[key].filter((need) => hosts.every((host) => host[key].includes(need))) ?? []),
  ];
  return { ...library, libraries: ofAllHosts('libraries'), versions: ofAllHosts('versions') };
}

/** A program cannot start without its libraries, so it needs what they do. */
export const withLibrariesNeeds = (program: Needs, libraries: readonly Needs[]): Needs => ({
  ...program,
  libraries: [program, ...libraries].flatMap((each) => each.libraries),
  versions: [program, ...libraries].flatMap((each) => each.versions),
});

const seriesOf = (version: string) => version.replace(/_[\d.]+$/, '');
const byAge = new Intl.Collator('en', { numeric: true }).compare;

/** Each in a few words. */
export function newNeeds(before: Needs, after: Needs): string[] {
  const implied = before.libraries.includes('libstdc++.so.6')
    ? OF_CXX_LIBRARY
    : { libraries: [], versions: [] };
  const newest = (versions: readonly string[], series: string) =>
    versions
      .filter((version) => seriesOf(version) === series)
      .sort(byAge)
      .at(-1);
  const hasGcc5 = byAge(newest(before.versions, 'GLIBCXX') ?? '', OF_GCC_5.library) >= 0;
  const together = hasGcc5 ? [OF_GCC_5.runtime] : [];
  const raised = unique(after.versions.map(seriesOf)).flatMap((series) => {
    const had = newest([...before.versions, ...implied.versions, ...together, ...FIRST_VERSIONS], series);
    const has = newest(after.versions, series) ?? '';
    return had === undefined ? has : byAge(has, had) > 0 ? `${has} in place of ${had}` : [];
  });
  const loaded = [...before.libraries, ...implied.libraries];
  return [
    ...after.libraries.filter(
      (name) => !loaded.includes(name) && !(loaded.length > 0 && OF_GLIBC.test(name)),
    ),
    ...raised,
    ...after.runPaths.flatMap((folder) => (before.runPaths.includes(folder) ? [] : `the RPATH ${folder}`)),
    ...(after.interpreter && after.interpreter !== before.interpreter
      ? [`the loader ${after.interpreter}`]
      : []),
  ];
}

function refuse(name: string, added: readonly string[]): void {
  if (added.length === 0) return;
  const message = `With this recipe, ${name} would run on fewer systems: it needs ${added.join(', ')}.`;
  throw new Failure(
    'needs-raised',
    message,
    'Change the recipe, or make the same change in the build itself.',
  );
}

/** Fails if the artifact needs more than the same file of the baseline. */
export const requireSameNeeds = (before: Needs, after: Needs, name: string): void =>
  refuse(name, newNeeds(before, after));

/** An archive names no versions, and whoever links it gets nothing of what pgokit adds to a link. */
export function requireSameCalls(plain: string, archive: string, name: string): void {
  const added = LATER_CALLS.filter((symbol) => fileHolds(archive, [symbol]) && !fileHolds(plain, [symbol]));
  refuse(
    name,
    added.map((symbol) => `a C++ library that has ${symbol}`),
  );
}
