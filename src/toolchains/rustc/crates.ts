// What a crate takes from its direct and indirect dependencies, beyond what rustc's dependency file lists.
import fs from 'node:fs';
import { unique } from '../../base/collections.js';
import { binaryKind } from '../../binary/binaries.js';
import { elfSection } from '../../binary/elf.js';
import { readExtent, wholeFile } from '../../binary/extents.js';
import { fileHolds, isFile } from '../../system/files.js';
import { anyOf, type CacheSite } from '../caching.js';
import { readsIn } from '../dependencies.js';

interface UsedCrates {
  /** The shared libraries of the procedural macros that it can call, which a dependency may re-export. */
  macros: string[];
  libraries: string[];
  /** Whether a dependency has `.incbin`, which may be assembled here: in a macro, in a generic function, or by LTO. */
  embedsFile(): boolean;
}

/** Call this for every crate, since only its own command names its dependencies. `externs` are the files in `--extern`. */
export function noteCrate(
  library: string,
  dependencyFile: string,
  externs: readonly string[],
  site: CacheSite,
): UsedCrates {
  const known = site.once('crates', () => new Map<string, UsedCrates>());
  const direct = externs.map((name): UsedCrates => {
    const file = site.locate(name).replace(/\.rmeta$/, '.rlib');
    const isMacro = !file.endsWith('.rlib');
    const alone = { macros: isMacro ? [file] : [], libraries: isMacro ? [] : [file] };
    return known.get(file) ?? { ...alone, embedsFile: () => false };
  });
  const used = {
    macros: unique(direct.flatMap(({ macros }) => macros)),
    libraries: unique(direct.flatMap(({ libraries }) => libraries)),
    embedsFile: () => direct.some((crate) => crate.embedsFile()),
  };
  // rustc writes this file before the metadata that lets Cargo start the crates that use it.
  const sources = () => {
    const file = site.locate(dependencyFile);
    return isFile(file) ? readsIn(fs.readFileSync(file, 'utf8')).files : [];
  };
  let embeds: boolean | undefined;
  known.set(site.locate(library), {
    macros: used.macros,
    libraries: [...used.libraries, site.locate(library)],
    embedsFile: () => (embeds ??= used.embedsFile() || sources().some((file) => embedsFile(file, site))),
  });
  return used;
}

/** The assembler reads the files of these directives, and rustc does not list them. */
export function embedsFile(name: string, site: CacheSite): boolean {
  const [file, digest] = [site.locate(name), site.digestOf(name)];
  return site.once(
    `.incbin in ${digest}`,
    () => digest !== '' && !binaryKind(file) && fileHolds(file, ['.incbin', '.include "', '.include \\"']),
  );
}

/**
 * The C library's functions for the clock, processes, sockets and folders, and Rust's for files and variables in both of
 * its manglings. The C library's `open` and `getenv` say nothing, because every macro has them for printing a backtrace.
 */
const REACHING_OUTSIDE = anyOf(String.raw`
  clock_gettime gettimeofday time execvp? posix_spawnp? fork popen system connect dlopen opendir fopen(64)?
  .*3std2fs(4read|14read_to_string|8metadata|.*11OpenOptions5_+open).* .*3std3env\d+_*var.*`);

/** Whether a library of procedural macros may have code that reads an input of which the cache knows nothing. */
export const reachesOutside = (file: string, site: CacheSite): boolean =>
  site.once(`symbols of ${site.digestOf(file)}`, () => {
    const names = isFile(file) ? elfSection(wholeFile(file), '.strtab') : undefined;
    if (!names) return true;
    const symbols = readExtent(names).toString('latin1').split('\0');
    return symbols.some((symbol) => REACHING_OUTSIDE.test(symbol.replace(/@.*/, '')));
  });
