// Decides whether a program with its libraries folded in behaves as it did with the shared ones. No I/O.
import { groupBy } from '../../base/collections.js';
import type { Linkage } from '../../binary/linkage.js';
import { OF_COMPILER } from '../../toolchains/link-conventions.js';
import type { SymbolUse } from '../../toolchains/object-symbols.js';
import { lostHardening } from '../hardening.js';
import { OF_GLIBC } from '../needs.js';

export interface ProcessFile {
  name: string;
  linkage: Linkage;
}

/** The program as the build links it, or one of the libraries to fold into it. */
export interface Part extends ProcessFile {
  /** Those of its objects. */
  symbols: ReadonlyMap<string, SymbolUse>;
  /** Whether its constructors are sure to run in the order of the link's inputs. */
  keepsOrder: boolean;
}

/** With these, code loads more files or asks which file a symbol is in. */
const ASKS_LOADER = /^dl(m?open|v?sym|addr1?|_iterate_phdr)$/;
/** The linker defines these anew for each file. */
const OF_ONE_FILE = /^(__(start|stop)_.*|__ehdr_start|_DYNAMIC)$/;

export const isOfToolchain = (library: string): boolean =>
  OF_GLIBC.test(library) || OF_COMPILER.test(library);

const exportsOf = ({ exports, versionedExports }: Linkage) => [...exports.keys(), ...versionedExports];
const isExported = ({ linkage }: ProcessFile, name: string) =>
  linkage.exports.has(name) || linkage.versionedExports.has(name);
const defines = ({ symbols }: Part, name: string) => (symbols.get(name) ?? 'undefined') !== 'undefined';

/**
 * A link has one definition for each name, whereas each part had its own unless it exported it. Returns the names that
 * would therefore mean something else to one of the parts.
 */
export function clashes(parts: readonly Part[]): { name: string; parts: Part[]; areWeak: boolean }[] {
  // GCC's LTO objects do not list the built-in functions that they call.
  const uses = parts.flatMap((part) =>
    [...new Set([...part.symbols.keys(), ...part.linkage.imports.keys()])].map((name) => ({ name, part })),
  );
  return [...groupBy(uses, ({ name }) => name)].flatMap(([name, group]) => {
    if (group.length < 2) return [];
    const users = group.map(({ part }) => part);
    const definers = users.filter((part) => defines(part, name));
    const areWeak = definers.every(({ symbols }) => symbols.get(name) === 'weak');
    // C++ requires all the definitions of one name to be the same.
    const isOne = definers.length < 2 || (areWeak && name.startsWith('_Z'));
    return isOne && definers.every((part) => isExported(part, name)) ? [] : { name, parts: users, areWeak };
  });
}

export const runsAtStartOrEnd = ({ linkage }: ProcessFile): boolean =>
  linkage.hasConstructors || linkage.hasDestructors;

/** `others` are the libraries that stay shared. */
export function obstacleAmong(parts: readonly Part[], others: readonly ProcessFile[]): string | undefined {
  const foreign = others.filter(({ name }) => !isOfToolchain(name));
  for (const { name, linkage } of [...parts, ...foreign]) {
    const call = [...linkage.imports.keys()].find((symbol) => ASKS_LOADER.test(symbol));
    if (call) return `${name} calls ${call}, which may load a second copy of a library or look for its file`;
  }
  for (const { name, symbols } of parts) {
    const bound = [...symbols.keys()].find((symbol) => OF_ONE_FILE.test(symbol));
    if (bound) return `${name} uses ${bound}, which each file has for itself`;
  }
  // The loader finishes one file's constructors before the next file's, and runs destructors file by file too.
  const active = parts.filter(runsAtStartOrEnd);
  const isOrdered = active.every(({ keepsOrder, linkage }) => keepsOrder && !linkage.hasDestructors);
  if (active.length > 1 && !isOrdered)
    return `the constructors and destructors of ${active.map(({ name }) => name).join(' and ')} might run in another order`;
  // A program's constructors run after those of every library.
  for (const library of active.filter((part) => part !== parts[0])) {
    const user = others.find(({ linkage }) =>
      [...linkage.imports.keys()].some((name) => isExported(library, name)),
    );
    if (user) return `${user.name} could call ${library.name} before its constructors have run`;
  }
  return undefined;
}

/**
 * Compares two processes, each given as its files in the loader's order of search. `before` begins with `parts[0]`, and
 * `after` with the folded program.
 */
export function changeOfProcess(
  parts: readonly Part[],
  before: readonly ProcessFile[],
  [folded, ...after]: readonly [ProcessFile, ...ProcessFile[]],
): string | undefined {
  const isPart = ({ name }: ProcessFile) => parts.some((part) => part.name === name);
  const again = after.find(isPart);
  if (again) return `${again.name} would still be loaded, as a second copy`;
  for (const part of parts) {
    const [lost] = lostHardening(part.linkage, folded.linkage);
    if (lost) return `the code of ${part.name} would lose ${lost}`;
  }
  // A program also exports its copies of libraries' variables, and what other ingredients add.
  const isOwn = (name: string) => parts.some((part) => defines(part, name));
  // libc and libm have some functions in common.
  const ownerOf = ({ name }: ProcessFile) => (OF_GLIBC.test(name) ? 'glibc' : name);
  const providers = (files: readonly ProcessFile[]) =>
    new Map(
      files
        .toReversed()
        .flatMap((file) =>
          isPart(file)
            ? exportsOf(file.linkage).flatMap((name) => (isOwn(name) ? [[name, folded.name] as const] : []))
            : exportsOf(file.linkage).map((name) => [name, ownerOf(file)] as const),
        ),
    );
  const [was, is] = [providers(before), providers([folded, ...after])];
  const lookedUp = [
    ...folded.linkage.imports.keys(),
    ...after.flatMap(({ linkage }) => [...linkage.imports.keys(), ...exportsOf(linkage)]),
  ];
  const isInline = (name: string) =>
    name.startsWith('_Z') && parts.some(({ symbols }) => symbols.get(name) === 'weak');
  const rebound = lookedUp.find(
    (name) => was.get(name) !== is.get(name) && !(isInline(name) && is.has(name)),
  );
  return rebound && `the loader would find another definition of ${rebound}, or none`;
}
