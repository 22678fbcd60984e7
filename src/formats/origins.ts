// Groups the count files in a folder by the program and machine that wrote them. runtime/counts-folder.h has the
// layout.
import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { shortDigest } from '../base/digest.js';
import { fileSha256, isFile, listFolder, readText, realPath, statOf } from '../system/files.js';
import { withSlashes } from '../system/platform.js';
import { NO_STAMP } from './runtime/stamps.js';

/** The counts of one program or library on one machine. They only ever increase. */
export interface StampedOrigin {
  id: string;
  folder: string;
  /** Undefined if pgokit did not intercept the program's link. */
  stamp: string | undefined;
  files: string[];
  /** The folder has fewer files than the program wrote. */
  isIncomplete: boolean;
  /** A process started but did not save its counts. */
  hasUnsaved: boolean;
}

/** A file with no stamp, as from a script that sets LLVM_PROFILE_FILE or GCOV_PREFIX. */
export interface PlainFile {
  id: string;
  file: string;
}

const STAMPED = /^pgokit-([0-9a-f]{16})-[0-9a-f]{16,}$/;
const FILE_COUNT = 'files';

/** `holdsCounts` is given a file's path relative to `root`, with forward slashes. */
export function originsIn(
  root: string,
  holdsCounts: (name: string) => boolean,
): { stamped: StampedOrigin[]; plain: PlainFile[] } {
  const nameOf = (file: string) => withSlashes(path.relative(root, file));
  const found = groupBy(filesIn(root, undefined, new Set()), ({ home }) => home);
  const countsAmong = (all: readonly { file: string }[]) =>
    all.map(({ file }) => file).filter((file) => holdsCounts(nameOf(file)));
  const stamped = [...found].flatMap(([folder, all]): StampedOrigin[] => {
    if (folder === undefined) return [];
    const [id, files, fileCount] = [path.basename(folder), countsAmong(all), path.join(folder, FILE_COUNT)];
    const stamp = STAMPED.exec(id)?.[1];
    const isIncomplete = !isFile(fileCount) || files.length < Number(readText(fileCount));
    const hasUnsaved = all.some(({ file }) => path.basename(file).startsWith('pending-'));
    return [{ id, folder, stamp: stamp === NO_STAMP ? undefined : stamp, files, isIncomplete, hasUnsaved }];
  });
  const plain = countsAmong(found.get(undefined) ?? []).map((file) => ({
    id: shortDigest(nameOf(file), fileSha256(file)),
    file,
  }));
  return { stamped, plain };
}

/** Follows symlinks but visits nothing twice, as it otherwise would with a `latest` link beside its target. */
function* filesIn(
  file: string,
  home: string | undefined,
  seen: Set<string>,
): Generator<{ file: string; home: string | undefined }> {
  const [stats, real] = [statOf(file), realPath(file)];
  if (seen.has(real)) return;
  seen.add(real);
  if (stats?.isFile()) yield { file, home };
  if (!stats?.isDirectory()) return;
  const inner = STAMPED.test(path.basename(file)) ? file : home;
  for (const name of listFolder(file).sort()) yield* filesIn(path.join(file, name), inner, seen);
}
