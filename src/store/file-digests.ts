// Hashes files and lists folders for cache keys, and reads each only once while it stays unchanged.
import { orUndefined } from '../base/attempts.js';
import { remember } from '../base/collections.js';
import { sha256 } from '../base/digest.js';
import { isElfImage } from '../binary/linkage.js';
import { librariesOf } from '../binary/loader.js';
import { fileVersion, fileVersionAt } from '../system/file-version.js';
import { fileSha256, listFolder, statOf } from '../system/files.js';
import { userStore } from './store.js';

/** A file that changed this recently can change again with no new timestamp. FAT has the coarsest. */
const CLOCK_TICK_MS = 2000;

export class FileDigests {
  private readonly known = new Map<string, string>();
  private readonly listings = new Map<string, ReadonlySet<string>>();
  private readonly libraries = new Map<string, string[]>();

  /** Empty if there is no such file. */
  of(file: string, compute: (file: string, version: number) => string = fileSha256): string {
    const stats = statOf(file);
    if (!stats?.isFile()) return '';
    // An unreadable file gets a digest that matches no other.
    const read = (hash: () => string) => orUndefined(hash) ?? String(Math.random());
    if (Date.now() - stats.ctimeMs < CLOCK_TICK_MS) return read(() => fileSha256(file));
    const version = fileVersion(stats);
    return remember(this.known, `${file} ${version}`, () => read(() => compute(file, version)));
  }

  /** In lower case. */
  namesIn(folder: string): ReadonlySet<string> {
    const stats = statOf(folder);
    const list = () => new Set(stats ? listFolder(folder).map((name) => name.toLowerCase()) : []);
    if (!stats || Date.now() - stats.ctimeMs < CLOCK_TICK_MS) return list();
    return remember(this.listings, `${folder} ${fileVersion(stats)}`, list);
  }

  /** Includes its shared libraries. A compiler has hundreds of megabytes, so these digests are kept between commands. */
  ofProgram(file: string, cwd: string, libraryPath: string | undefined): string {
    const libraries = remember(
      this.libraries,
      JSON.stringify([file, fileVersionAt(file), libraryPath]),
      () =>
        isElfImage(file)
          ? [...librariesOf(file, { cwd, libraryPath }).values()].flatMap((each) => each ?? [])
          : [],
    );
    return sha256([file, ...libraries].map((each) => this.of(each, storedDigest)).join());
  }
}

function storedDigest(file: string, version: number): string {
  const [store, key] = [userStore(), { name: `digest of ${file}` }];
  const found = store.get<{ version: number; digest: string }>(key);
  if ('facts' in found && found.facts.version === version) return found.facts.digest;
  return store.put(key, {}, { version, digest: fileSha256(file) }).facts.digest;
}
