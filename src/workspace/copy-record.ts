// Records which files of a private copy are unchanged since pgokit wrote them, so that they need not be written again.
// The record is an array of doubles. Each hashes the `stat` of a copied file together with that of its original,
// so a change to either stops the entry from matching, and an old record is never wrong.
import fs from 'node:fs';
import path from 'node:path';
import { linkStatOf } from '../system/file-names.js';
import { fileVersion } from '../system/file-version.js';
import { listFolder, statOf, writeWhole } from '../system/files.js';
import type { FileItem } from './manifest.js';

const SUFFIX = '.stamps';

export const recordFileOf = (copy: string): string => copy + SUFFIX;

/** Lists the copies that have a record in a project's private folder. */
export const recordedCopies = (folder: string): string[] =>
  listFolder(folder).flatMap((name) =>
    name.endsWith(SUFFIX) ? path.join(folder, name.slice(0, -SUFFIX.length)) : [],
  );

export const pairVersion = (original: FileItem, copy: fs.Stats): number =>
  fileVersion(copy, original.version - (original.backdatedMs ?? 0));

/** A record that is missing or damaged matches nothing, so the files are written again. */
export function readRecord(copy: string): Set<number> {
  const file = recordFileOf(copy);
  const bytes = statOf(file)?.isFile() ? new Uint8Array(fs.readFileSync(file)) : new Uint8Array();
  return new Set(new Float64Array(bytes.buffer, 0, Math.floor(bytes.length / 8)));
}

export const writeRecord = (copy: string, versions: readonly number[]): void =>
  writeWhole(recordFileOf(copy), Buffer.from(Float64Array.from(versions).buffer));

/** The `pairVersion`, if `copy` still has the content of `original`. */
export function versionIfUnchanged(
  record: Set<number>,
  original: FileItem,
  copy: string,
): number | undefined {
  const stats = linkStatOf(copy);
  const version = stats && pairVersion(original, stats);
  return version !== undefined && record.has(version) ? version : undefined;
}
