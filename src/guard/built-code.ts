// Proves that a file outside the private copies was made by this run, which is what allows an undo to delete it.
// Code is recognized by its code id, so also after it was stripped, given another RPATH or packed into an archive.
import fs from 'node:fs';
import path from 'node:path';
import { groupBy, remember } from '../base/collections.js';
import { binaryKind, objectsIn } from '../binary/binaries.js';
import { codeId } from '../binary/code-id.js';
import { elfHeader } from '../binary/elf.js';
import { wholeFile } from '../binary/extents.js';
import { binariesIn, packageKind } from '../binary/packages.js';
import { entryAt } from '../system/file-state.js';
import { fileVersionWithoutCtime } from '../system/file-version.js';
import { fileHolds, fileSha256, isFile, isInside, remove, walk } from '../system/files.js';
import { scratchFolder } from '../system/host.js';

/** Go's cache names an entry by its content, so it replaces nothing and only the same build finds it. */
const GO_CACHE_ENTRY = /\/([0-9a-f]{2})\/\1[0-9a-f]{62}-d(\/[^/]+)?$/;

/** Only code that pgokit has instrumented names the folder that counts are written to. */
export const isInstrumented = (file: string): boolean =>
  isFile(file) && fileHolds(file, [path.join(scratchFolder(), 'counts-')]);

/** `unreadable` is what a kill or a full disk leaves of a program or an archive, or an archive of an unknown kind. */
export type Provenance = 'built' | 'unreadable' | 'unknown';

interface CopiedFile {
  file: string;
  stats: fs.Stats;
  isProduct: boolean;
}

export class BuiltCode {
  /** The private copies, each with the time when its build command ended. */
  readonly copies = new Map<string, number>();
  readonly startedMs: number;
  /** Code ids and file names. They are also kept in a file, for the clean-up after a kill. */
  private readonly known: Set<string>;
  private readonly file: string;
  /** These two go by file version. */
  private readonly provenances = new Map<number, Provenance>();
  private readonly digests = new Map<number, string>();
  /** A workload may write a large archive in every round, so one without built code is opened only once. */
  private readonly plainArchives = new Set<string>();
  private listing: Map<number, CopiedFile[]> | undefined;
  private readonly listed = new Set<number>();

  /** Archives in `caches`, or from before the first compile, are downloads and are not opened. */
  constructor(
    private readonly folder: string,
    readonly caches: readonly string[],
  ) {
    const start = path.join(folder, 'started');
    if (!isFile(start)) fs.writeFileSync(start, '');
    this.startedMs = fs.statSync(start).mtimeMs;
    this.file = path.join(folder, 'built');
    this.known = new Set(isFile(this.file) ? fs.readFileSync(this.file, 'utf8').split('\n') : []);
  }

  /** Takes each output of a compiler as it appears, because the build may remove it once it is installed. */
  add(file: string): void {
    const ids = idsOf(file);
    const fresh = [...ids, ...(ids.length > 0 ? [path.basename(file)] : [])].filter(
      (id) => !this.known.has(id),
    );
    if (fresh.length === 0) return;
    if (this.known.size === 0) fs.writeFileSync(`${this.file}-first`, '');
    for (const id of fresh) this.known.add(id);
    fs.appendFileSync(this.file, `${fresh.join('\n')}\n`);
  }

  hasBuiltOneNamed(file: string): boolean {
    return this.known.has(path.basename(file));
  }

  /** Call this when the copies may have changed. */
  forgetListing(): void {
    this.listing = undefined;
  }

  async provenanceOf(file: string): Promise<Provenance> {
    const stats = entryAt(file);
    if (!stats?.isFile() || GO_CACHE_ENTRY.test(file)) return 'unknown';
    const version = fileVersionWithoutCtime(stats);
    const provenance =
      this.provenances.get(version) ?? (await this.examine(file, stats).catch(() => 'unknown' as const));
    this.provenances.set(version, provenance);
    return provenance;
  }

  /** Whether it equals a source, or a product of the build command, in a private copy. */
  isCopy(file: string): boolean {
    return this.originalsOf(file).some(({ isProduct }) => isProduct);
  }

  private async examine(file: string, stats: fs.Stats): Promise<Provenance> {
    if (stats.size === 0 || isTruncated(file)) return 'unreadable';
    if (!packageKind(file)) return this.isBuilt(file) ? 'built' : 'unknown';
    const isDownload =
      this.caches.some((cache) => isInside(cache, file)) ||
      stats.ctimeMs < (entryAt(`${this.file}-first`)?.mtimeMs ?? Infinity);
    const isFromCopy = () => this.originalsOf(file).some((each) => each.stats.mtimeMs >= this.startedMs);
    if (this.plainArchives.has(file) || (isDownload && !isFromCopy())) return 'unknown';
    const unpacked = path.join(this.folder, 'unpacked');
    try {
      const members = await binariesIn(file, unpacked, {});
      if (!members) return isFromCopy() && this.isCopy(file) ? 'built' : 'unreadable';
      if (members.some((member) => this.isBuilt(member.file))) return 'built';
      this.plainArchives.add(file);
      return 'unknown';
    } finally {
      remove(unpacked);
    }
  }

  /** Objects do not count, since compiler caches write those. */
  private isBuilt(file: string): boolean {
    const ids = binaryKind(file) === 'object' ? [] : idsOf(file);
    if (ids.length === 0) return false;
    const isKnown = () => ids.every((id) => this.known.has(id));
    if (isKnown() || isInstrumented(file)) return true;
    this.list();
    return isKnown();
  }

  private originalsOf(file: string): CopiedFile[] {
    const stats = entryAt(file);
    const digest = (each: Pick<CopiedFile, 'file' | 'stats'>) =>
      remember(this.digests, fileVersionWithoutCtime(each.stats), () =>
        unlessUnreadable(() => fileSha256(each.file), each.file),
      );
    if (!stats?.isFile() || stats.size === 0) return [];
    return (this.list().get(stats.size) ?? []).filter((each) => digest(each) === digest({ file, stats }));
  }

  /** The files of all copies, by size. On the way it finds code that was made with no compiler that pgokit sees. */
  private list(): Map<number, CopiedFile[]> {
    if (this.listing) return this.listing;
    const files = [...this.copies].flatMap(([copy, builtMs]) => {
      const enter = (folder: string) =>
        path.basename(folder) !== '.git' && unlessUnreadable(() => fs.readdirSync(folder).length > 0, false);
      return [...(enter(copy) ? walk(copy, enter) : [])].flatMap((file) => {
        const stats = entryAt(file);
        return stats?.isFile() ? { file, stats, isProduct: stats.mtimeMs <= builtMs } : [];
      });
    });
    for (const { file, stats } of files) {
      const version = fileVersionWithoutCtime(stats);
      // What came with the project has kept its mtime.
      if (stats.mtimeMs < this.startedMs || this.listed.has(version)) continue;
      this.listed.add(version);
      this.add(file);
    }
    return (this.listing = groupBy(files, ({ stats }) => stats.size));
  }
}

/** One for each member of a static library. None for a file that holds no code. */
const idsOf = (file: string): string[] =>
  unlessUnreadable(
    () => (binaryKind(file) && !packageKind(file) ? objectsIn(file).map((each) => codeId(each)) : []),
    [],
  );

/** An ELF file ends with its section table, and an archive with its last member. */
function isTruncated(file: string): boolean {
  const whole = wholeFile(file);
  const last = binaryKind(file) === 'archive' ? objectsIn(file).at(-1) : undefined;
  return last
    ? last.offset + last.size > whole.size
    : (elfHeader(whole)?.sectionTable.offset ?? 0) >= whole.size;
}

/** Builds leave files that are damaged, unreadable or gone a moment later. */
function unlessUnreadable<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}
