// Stores the content of the snapshot's files end to end in one file, which is far cheaper than creating many small
// files.
import fs from 'node:fs';
import { copyBytes, readFully, writeFully } from '../system/bulk-files.js';
import { systemPath } from '../system/file-names.js';
import type { Pace } from '../system/pace.js';
import { fileVersion } from '../system/file-version.js';
import { updateFile, type FileItem } from './manifest.js';

/** Beyond this total, the largest files are not packed. They are usually data that builds only read. */
const PACK_BYTES = 1 << 28;
/** Files up to this size are read whole and inspected. Even a generated `build.ninja` is smaller. */
const READ_WHOLE = 1 << 26;

export interface NamedFile {
  file: FileItem;
  base: string;
}

/** Chooses the smallest files, in their given order. Files that builds are likely to replace get an extra quota. */
export function chooseForPack(files: NamedFile[], isReplaced: (file: NamedFile) => boolean): NamedFile[] {
  if (files.reduce((total, { file }) => total + file.size, 0) <= PACK_BYTES) return files;
  const bySize = files.toSorted((a, b) => a.file.size - b.file.size);
  const chosen = new Set<NamedFile>();
  for (const candidates of [bySize.filter(isReplaced), bySize]) {
    let room = PACK_BYTES;
    for (const candidate of candidates) {
      if (chosen.has(candidate)) continue;
      if ((room -= candidate.file.size) < 0) break;
      chosen.add(candidate);
    }
  }
  return files.filter((file) => chosen.has(file));
}

/** Sets each file's `packOffset`, unless it was removed since the survey. `inspect` receives those that are read whole. */
export async function writePack(
  packFile: string,
  files: readonly NamedFile[],
  inspect: (file: NamedFile, content: Buffer) => void,
  pace: Pace,
): Promise<void> {
  const end = { descriptor: fs.openSync(packFile, 'wx', 0o600), offset: 0 };
  let buffer = Buffer.allocUnsafeSlow(1 << 16);
  try {
    for (const named of files) {
      if (pace.isDue()) await pace.rest();
      const { file } = named;
      const descriptor = openIfThere(file.from);
      if (descriptor === undefined) continue;
      try {
        const stats = fs.fstatSync(descriptor);
        if (fileVersion(stats) !== file.version) updateFile(file, stats);
        const { size, stored } = file;
        if (size > READ_WHOLE) {
          file.size = await copyBytes(
            { descriptor, offset: 0 },
            end,
            { size, keepHoles: stored < size },
            pace,
          );
        } else {
          if (size > buffer.length) buffer = Buffer.allocUnsafeSlow(Math.min(2 * size, READ_WHOLE));
          const content = readFully({ descriptor, offset: 0 }, buffer, size);
          inspect(named, content);
          writeFully(end, content, stored < size);
          file.size = content.length;
        }
      } finally {
        fs.closeSync(descriptor);
      }
      file.packOffset = end.offset;
      end.offset += file.size;
    }
    fs.ftruncateSync(end.descriptor, end.offset);
  } finally {
    fs.closeSync(end.descriptor);
  }
}

function openIfThere(file: string): number | undefined {
  try {
    return fs.openSync(systemPath(file), 'r');
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw cause;
  }
}
