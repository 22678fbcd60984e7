// The one cache of pgokit: a folder of entries, each of which is some files and a JSON value (its facts).
//
// An entry is written into a draft folder and then renamed into place, and is renamed away before it is removed. A
// killed run therefore leaves a whole entry or none. If two runs put the same key, the first one's files stay, because
// that run may already be using their paths. An entry that was damaged later, as by a power cut, is a miss.
//
// A key has a name, which says what the entry is for, and inputs, which are all else that the entry depends on. The
// entry lies in NAME-DIGEST/INPUTS-DIGEST, so a miss can compare its inputs with those of the closest entry of that
// name, and say which changed. These are all the keys:
//
//   In the user's cache, shared by all projects
//     a C helper        its file name; the contents of its sources; the compiler and flags, where they matter
//     a probe           the compiler's id and target flags, LLVM_PROFDATA, the sources of the count savers
//     a compiler's digest: its path. It is used only if the file's version is unchanged
//   In the cache of compiles, which has a size limit
//     a compile         the project's path, the compile's folder and output, and its arguments with response files expanded;
//                       the contents of the compiler, the programs that it starts, their libraries and its specs; the files
//                       that the arguments name, the profile among them; each file in its dependency file, in C and C++
//                       without the words of comments; all bytes of the files that its warnings point into; and the private
//                       copy, if the output may hold that path. Then, for
//       GCC and Clang     the commands that `-v` shows; the variables that their manuals list; which of the names in
//                         `#include` and `__has_include` exist in each folder of the search path; and SOURCE_DATE_EPOCH, if a
//                         file has `__DATE__` or `__TIME__`
//       rustc             the target's features and standard library; the variables in the dependency file; the static
//                         libraries in `-L native`. If the crate can call a procedural macro: its library, the files in
//                         OUT_DIR, and for the project's own crates all files but those in Rust
//                         If it links: every crate that it uses, and all that follows
//       a link with LTO   the linker's command that `-###` shows; the linker, its plugins and lto1; their variables; the
//                         members of thin archives; the libraries of those names in each folder of the search path; and
//                         what its shared libraries load
//       a trial of `tune` the digest of the counts, in place of the profile's file and flags
//     GCC's list of the functions of a compile: the compile's entry, or behind ccache its arguments, object and counts
//     a training's counts: the workloads, the recipe, the baseline's code, the counters, and the project's other files
//   In a project's private folder
//     a count saver     as a C helper, and the raw folder whose path is compiled into it
//     a search, and each profile that its recipes share, for `tune --resume`: pgokit's version, the snapshot's digest, the
//                       build settings, the environment, the compilers' file versions, the workloads, and the search's scope
//   For one command
//     a configured tree the environment variables that select the recipe's tools
//     a workload output its content
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { succeeds } from '../base/attempts.js';
import { remember, sum } from '../base/collections.js';
import { badUsage } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { systemPath } from '../system/file-names.js';
import {
  isFile,
  listFolder,
  makeFolder,
  move,
  tryReadJson,
  remove,
  statOf,
  writeWhole,
} from '../system/files.js';
import { cacheFolder, type Environment } from '../system/host.js';
import { linesOf } from '../system/lines.js';

export interface CacheKey {
  name: string;
  /** The project whose entry it is, in a store that several share. */
  owner?: string;
  /** JSON values, under names that read well before "changed", such as "the sources". The closest entry shares the most from the start. */
  inputs?: Record<string, unknown>;
}

export interface StoreEntry<Facts> {
  facts: Facts;
  /** The path of each file, by its name. The files must not be changed. */
  files: Record<string, string>;
}

export interface CacheMiss {
  /** Why there is no entry, as words that can follow "because". */
  miss: string;
  /** The names of the inputs in which the closest entry of that name differs. */
  changed: string[];
}

/** By name: the path of a file to copy, a file on the same file system to move, or the bytes in pieces. */
export type NewFiles = Record<string, string | { movedFrom: string } | Iterable<Uint8Array>>;

interface EntryManifest {
  owner?: string;
  inputs: Record<string, string>;
  files: Record<string, { size: number; mode: number }>;
  facts: unknown;
}

const MANIFEST = '.entry.json';
const DRAFTS = 'drafts';
/** In a store with a size limit: a line with the size of each entry that was put. Several runs may append to it at once. */
const USAGE = 'usage';
const DRAFT_ABANDONED_AFTER_MS = 86_400_000;
/** What a file or folder takes on disk beyond its content, roughly. */
const OVERHEAD_BYTES = 4096;
/** Trimming reads every entry, so it makes room for many more. */
const SHARE_AFTER_TRIMMING = 0.8;
const COMPARED_ENTRIES = 16;

export class Store {
  private bytes: number | undefined;

  /** Above `maxBytes`, the least recently used entries are removed. */
  constructor(
    private readonly folder: string,
    private readonly maxBytes = Infinity,
  ) {}

  get<Facts>(key: CacheKey): StoreEntry<Facts> | CacheMiss {
    const folder = this.folderOf(key);
    if (!statOf(folder)) return missIn(path.dirname(folder), key);
    const manifest = manifestIn(folder);
    if (!manifest || !isIntact(folder, manifest)) {
      this.discard(folder);
      return { miss: 'the saved one is damaged', changed: [] };
    }
    if (this.maxBytes < Infinity) succeeds(() => fs.utimesSync(folder, new Date(), new Date()));
    return entryOf(folder, manifest);
  }

  /** An entry with files is never replaced: `delete` it first. One that has only facts is replaced atomically. */
  put<Facts>(key: CacheKey, files: NewFiles, facts: Facts): StoreEntry<Facts> {
    const [folder, draft] = [this.folderOf(key), makeFolder(this.newDraft())];
    const manifest: EntryManifest = { owner: key.owner, inputs: digestsOf(key), files: {}, facts };
    try {
      for (const [name, content] of Object.entries(files))
        manifest.files[name] = write(path.join(draft, name), content);
      fs.writeFileSync(path.join(draft, MANIFEST), JSON.stringify(manifest));
      makeFolder(path.dirname(folder));
      try {
        move(draft, folder);
      } catch (cause) {
        if (!statOf(folder)) throw cause;
        if (Object.keys(files).length === 0) move(path.join(draft, MANIFEST), path.join(folder, MANIFEST));
        const existing = this.get<Facts>(key);
        if ('facts' in existing) return existing;
        move(draft, folder);
      }
    } finally {
      remove(draft);
    }
    if (this.maxBytes < Infinity) this.account(sizeOf(manifest));
    return entryOf(folder, manifest);
  }

  delete(key: CacheKey): void {
    this.discard(this.folderOf(key));
  }

  deleteAllBut(names: readonly string[]): void {
    const kept = new Set([DRAFTS, ...names.map((name) => shortDigest(name))]);
    for (const each of listFolder(this.folder))
      if (!kept.has(each)) this.discard(path.join(this.folder, each));
  }

  deleteOwnedBy(owner: string): void {
    for (const folder of this.entryFolders()) if (manifestIn(folder)?.owner === owner) this.discard(folder);
  }

  private entryFolders(): string[] {
    return within(this.folder)
      .filter((folder) => path.basename(folder) !== DRAFTS)
      .flatMap(within);
  }

  private account(size: number): void {
    const usage = path.join(this.folder, USAGE);
    this.bytes ??= isFile(usage) ? sum(linesOf(usage), (line) => Number(line) || 0) : Infinity;
    this.bytes += size;
    if (this.bytes <= this.maxBytes) fs.appendFileSync(usage, `${size}\n`);
    else writeWhole(usage, `${(this.bytes = this.trim())}\n`);
  }

  /** Returns the size that is left. */
  private trim(): number {
    const entries = this.entryFolders()
      .map((folder) => ({ folder, usedMs: usedAt(folder), size: sizeOf(manifestIn(folder)) }))
      .sort((a, b) => a.usedMs - b.usedMs);
    let bytes = sum(entries, (entry) => entry.size);
    const goal = bytes <= this.maxBytes ? this.maxBytes : this.maxBytes * SHARE_AFTER_TRIMMING;
    for (const entry of entries) {
      if (bytes <= goal) break;
      this.discard(entry.folder);
      bytes -= entry.size;
    }
    return bytes;
  }

  private folderOf(key: CacheKey): string {
    return path.join(
      this.folder,
      key.owner === undefined ? shortDigest(key.name) : shortDigest(key.owner, key.name),
      shortDigest(digestsOf(key)),
    );
  }

  /** An unused path. The drafts that killed runs have left are removed on the way. */
  private newDraft(): string {
    const drafts = makeFolder(path.join(this.folder, DRAFTS));
    for (const draft of within(drafts))
      if (Date.now() - (statOf(draft)?.ctimeMs ?? Infinity) > DRAFT_ABANDONED_AFTER_MS) remove(draft);
    return path.join(drafts, randomUUID());
  }

  private discard(folder: string): void {
    const trash = this.newDraft();
    try {
      move(folder, trash);
    } catch (cause) {
      // Another run may have discarded it first.
      if ((cause as NodeJS.ErrnoException).code !== 'ENOENT') throw cause;
    }
    remove(trash);
  }
}

/** For what depends on no project. Its path has no spaces (see `cacheFolder`). */
export const userStore = (): Store => new Store(cacheFolder('store'));

const DEFAULT_COMPILE_CACHE_SIZE = '5G';

/** Zero turns the cache of compiles off. */
export function compileCacheBytes({ PGOKIT_CACHE_SIZE }: Environment): number {
  const size = PGOKIT_CACHE_SIZE?.trim() || DEFAULT_COMPILE_CACHE_SIZE;
  const [, number, unit = ''] = /^(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?$/i.exec(size) ?? [];
  if (size === '0') return 0;
  if (number !== undefined) return Number(number) * 1024 ** (1 + 'KMGT'.indexOf(unit.toUpperCase()));
  throw badUsage(
    'PGOKIT_CACHE_SIZE is not a size.',
    'Give it a value such as 500M or 10G, or 0 for no cache.',
  );
}

const compileStores = new Map<string, Store>();

/** Only this user can read it, like the private copies. */
export function compileStore(env: Environment): Store {
  const [folder, bytes] = [cacheFolder('compiles'), compileCacheBytes(env) || compileCacheBytes({})];
  return remember(compileStores, `${folder} ${bytes}`, () => {
    fs.chmodSync(folder, 0o700);
    return new Store(folder, bytes);
  });
}

const within = (folder: string) => listFolder(folder).map((name) => path.join(folder, name));

const usedAt = (folder: string) => statOf(folder)?.mtimeMs ?? 0;

const sizeOf = (manifest: EntryManifest | undefined) =>
  OVERHEAD_BYTES +
  JSON.stringify(manifest ?? '').length +
  sum(Object.values(manifest?.files ?? {}), ({ size }) => size + OVERHEAD_BYTES);

const digestsOf = ({ inputs = {} }: CacheKey): Record<string, string> =>
  Object.fromEntries(Object.entries(inputs).map(([name, value]) => [name, shortDigest(value)]));

const manifestIn = (folder: string) => tryReadJson(path.join(folder, MANIFEST)) as EntryManifest | undefined;

/** A cache that was restored from an archive may have lost its executable bits. */
const isIntact = (folder: string, { files }: EntryManifest): boolean =>
  Object.entries(files).every(([name, { size, mode }]) => {
    const stats = statOf(path.join(folder, name));
    return stats?.size === size && (stats.mode & 0o100) === (mode & 0o100);
  });

const entryOf = <Facts>(folder: string, { facts, files }: EntryManifest): StoreEntry<Facts> => ({
  facts: facts as Facts,
  files: Object.fromEntries(Object.keys(files).map((name) => [name, path.join(folder, name)])),
});

function write(file: string, content: NewFiles[string]): { size: number; mode: number } {
  if (typeof content === 'string') fs.copyFileSync(systemPath(content), file, fs.constants.COPYFILE_FICLONE);
  else if ('movedFrom' in content) move(content.movedFrom, file);
  else {
    fs.writeFileSync(file, '');
    for (const piece of content) fs.appendFileSync(file, piece);
  }
  const { size, mode } = fs.statSync(file);
  return { size, mode };
}

/** `parent` holds the entries that have the same name. They are read only if the reason is asked for. */
function missIn(parent: string, key: CacheKey): CacheMiss {
  function changed(): string[] {
    const wanted = digestsOf(key);
    const differences = within(parent)
      .map((folder) => ({ folder, usedMs: usedAt(folder) }))
      .sort((a, b) => b.usedMs - a.usedMs)
      .slice(0, COMPARED_ENTRIES)
      .flatMap(({ folder }) => manifestIn(folder) ?? [])
      .map(({ inputs: had }) =>
        Object.keys({ ...wanted, ...had }).filter((name) => had[name] !== wanted[name]),
      );
    const order = Object.keys(wanted);
    const firstOf = ([name = '']: string[]) => (name in wanted ? order.indexOf(name) : order.length);
    return differences.sort((a, b) => firstOf(b) - firstOf(a) || a.length - b.length)[0] ?? [];
  }
  return {
    get changed() {
      return changed();
    },
    get miss() {
      const names = changed();
      return names.length > 0 ? `${names.join(' and ')} changed` : 'no finished one was kept';
    },
  };
}
