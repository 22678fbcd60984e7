// The one cache of pgokit: a folder of entries, each of which is some files and a JSON value (its facts).
//
// An entry is written into a draft folder and then renamed into place, and is renamed away before it is removed. A
// killed run therefore leaves a whole entry or none. If two runs put the same key, the first one's files stay, because
// that run may already be using their paths. An entry that was damaged later, as by a power cut, is a miss.
//
// A key has a name, which says what the entry is for, and inputs, which are all else that the entry depends on. The
// entry lies in NAME-DIGEST/INPUTS-DIGEST, so a miss can compare its inputs with those of the last entry of that name,
// and say which changed. These are all the keys:
//
//   In the user's cache, shared by all projects
//     a C helper        its file name; the contents of its sources; the compiler and flags, where they matter
//     a probe           the compiler's id and target flags, LLVM_PROFDATA, the sources of the count savers
//     GCC's list of the functions of a compile behind ccache: its folder and arguments, the object, the counts
//   In a project's private folder
//     a count saver     as a C helper, and the raw folder whose path is compiled into it
//     for --resume      pgokit's version, the snapshot's digest, the build settings, the environment, the file version
//                       of each compiler, and what the stage adds:
//       a build           its spec. It is used only if its private copy still has the recorded digest
//       baseline runs     the workloads, the test, the artifacts, the standard input
//       a training        the training workloads, the recipe, the standard input
//       a search, and each profile that its recipes share: as for baseline runs, and `change_compiler`
//   For one command
//     a compile or link the compiler's path and version, the arguments, the contents of the files that they name, the
//                       digest of the counts. It is used only if each file in its dependency file is unchanged too
//     a configured tree the environment variables that select the recipe's tools
//     a workload output its content
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { sum } from '../base/collections.js';
import { shortDigest } from '../base/digest.js';
import { systemPath } from '../system/file-names.js';
import { listFolder, makeFolder, move, tryReadJson, remove, statOf } from '../system/files.js';
import { cacheFolder } from '../system/host.js';

export interface CacheKey {
  name: string;
  /** JSON values, under names that read well before "changed", such as "the sources". */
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
}

/** By name: the path of a file to copy, a file on the same file system to move, or the bytes in pieces. */
export type NewFiles = Record<string, string | { movedFrom: string } | Iterable<Uint8Array>>;

interface EntryManifest {
  inputs: Record<string, string>;
  files: Record<string, { size: number; mode: number }>;
  facts: unknown;
}

const MANIFEST = '.entry.json';
const DRAFTS = 'drafts';
const DRAFT_ABANDONED_AFTER_MS = 86_400_000;

export class Store {
  /** The size of each entry that this process has put, by its folder, with the least recently used first. */
  private readonly sizes = new Map<string, number>();
  private bytes = 0;

  /** `maxBytes` limits only the entries that this process puts. */
  constructor(
    private readonly folder: string,
    private readonly maxBytes = Infinity,
  ) {}

  get<Facts>(key: CacheKey): StoreEntry<Facts> | CacheMiss {
    const folder = this.folderOf(key);
    if (!statOf(folder)) return { miss: whyMissing(path.dirname(folder), digestsOf(key)) };
    const manifest = manifestIn(folder);
    if (!manifest || !isIntact(folder, manifest)) {
      this.discard(folder);
      return { miss: 'the saved one is damaged' };
    }
    const size = this.sizes.get(folder);
    if (size !== undefined && this.sizes.delete(folder)) this.sizes.set(folder, size);
    return entryOf(folder, manifest);
  }

  /** An entry with files is never replaced: `delete` it first. One that has only facts is replaced atomically. */
  put<Facts>(key: CacheKey, files: NewFiles, facts: Facts): StoreEntry<Facts> {
    const [folder, draft] = [this.folderOf(key), makeFolder(this.newDraft())];
    const manifest: EntryManifest = { inputs: digestsOf(key), files: {}, facts };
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
    const size = sum(Object.values(manifest.files), (file) => file.size);
    this.bytes += size;
    this.sizes.set(folder, size);
    for (const oldest of this.sizes.keys()) {
      if (this.bytes <= this.maxBytes || oldest === folder) break;
      this.discard(oldest);
    }
    return entryOf(folder, manifest);
  }

  delete(key: CacheKey): void {
    this.discard(this.folderOf(key));
  }

  /** Removes the entries of this name, whatever their inputs. */
  deleteNamed(name: string): void {
    const parent = path.join(this.folder, shortDigest(name));
    for (const each of listFolder(parent)) this.discard(path.join(parent, each));
  }

  deleteAllBut(names: readonly string[]): void {
    const kept = new Set([DRAFTS, ...names.map((name) => shortDigest(name))]);
    for (const each of listFolder(this.folder))
      if (!kept.has(each)) this.discard(path.join(this.folder, each));
  }

  private folderOf(key: CacheKey): string {
    return path.join(this.folder, shortDigest(key.name), shortDigest(digestsOf(key)));
  }

  /** An unused path. The drafts that killed runs have left are removed on the way. */
  private newDraft(): string {
    const drafts = makeFolder(path.join(this.folder, DRAFTS));
    for (const draft of listFolder(drafts).map((name) => path.join(drafts, name)))
      if (Date.now() - (statOf(draft)?.ctimeMs ?? Infinity) > DRAFT_ABANDONED_AFTER_MS) remove(draft);
    return path.join(drafts, randomUUID());
  }

  private discard(folder: string): void {
    this.bytes -= this.sizes.get(folder) ?? 0;
    this.sizes.delete(folder);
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

/** `parent` holds the entries that have the same name. */
function whyMissing(parent: string, wanted: Record<string, string>): string {
  const age = (folder: string) => -(statOf(folder)?.mtimeMs ?? 0);
  const [latest] = listFolder(parent)
    .map((name) => path.join(parent, name))
    .sort((a, b) => age(a) - age(b));
  const had = (latest === undefined ? undefined : manifestIn(latest))?.inputs ?? wanted;
  const changed = Object.keys({ ...wanted, ...had }).filter((name) => had[name] !== wanted[name]);
  return changed.length > 0 ? `${changed.join(' and ')} changed` : 'no finished one was kept';
}
