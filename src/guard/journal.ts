// Reads and extends the journals that runtime/guard/journal.c writes. A journal's folder also holds its backups.
import fs from 'node:fs';
import path from 'node:path';
import { decodePath, systemPath } from '../system/file-names.js';
import type { FileState } from '../system/file-state.js';
import { makeFolder, readRange } from '../system/files.js';

/** What a path held before a change. The detail is the mode of a `folder`, or the backup of a `saved` or `removed` file. */
type StateKind = 'absent' | 'folder' | 'saved' | 'removed' | 'unsaved';

/** A change that the guard did not allow: in the user's tree, to another run's install, or with no room for a backup. */
export type RefusalKind = 'refused' | 'busy' | 'no-room';

type TraceKind =
  'loaded' | 'wrote' | 'bound' | 'connected' | 'delayed' | 'privileged' | 'unseen-load' | 'unseen-write';

/** outside-changes.ts explains these. */
type InstallKind = 'touched' | 'renamed' | 'installed' | 'settled' | 'checkpoint' | 'copy';

export interface JournalEntry {
  kind: StateKind | RefusalKind | TraceKind | InstallKind;
  path: string;
  detail: string;
  /** The executable of the process that made the call. */
  program: string;
  /** `build` for the build command, and otherwise a number that each command has to itself. */
  command: string;
  timeMs: number;
}

const FIELDS = 6;

/** A journal that may still be growing. */
export class Journal {
  readonly file: string;
  private offset = 0;

  constructor(readonly folder: string) {
    this.file = path.join(makeFolder(folder), 'journal');
    fs.closeSync(fs.openSync(this.file, 'a'));
  }

  /** The entries that were added since the last call. A record that is still incomplete is left for the next. */
  readNew(): JournalEntry[] {
    const bytes = readRange(this.file, this.offset, Infinity);
    const [entries, fields, base] = [[] as JournalEntry[], [] as string[], this.offset];
    for (let start = 0, end; (end = bytes.indexOf(0, start)) >= 0; start = end + 1) {
      if (fields.push(decodePath(bytes.subarray(start, end))) < FIELDS) continue;
      const [kind, file = '', detail = '', program = '', command = '', time] = fields.splice(0);
      entries.push({
        kind: kind as JournalEntry['kind'],
        path: file,
        detail,
        program,
        command,
        timeMs: Number(time),
      });
      this.offset = base + end + 1;
    }
    return entries;
  }

  append(entries: readonly Partial<JournalEntry>[]): void {
    const fields = entries.flatMap(({ kind = '', path: file = '', detail = '' }) =>
      [kind, file, detail, '', '', String(Date.now())].map((field) => Buffer.from(systemPath(`${field}\0`))),
    );
    if (fields.length === 0) return;
    const { size } = fs.statSync(this.file);
    try {
      fs.appendFileSync(this.file, Buffer.concat(fields));
    } catch (cause) {
      // Half a record would shift the fields of all later ones.
      fs.truncateSync(this.file, size);
      throw cause;
    }
  }

  /** Undefined for an entry that describes no state. */
  stateOf({ kind, detail }: JournalEntry): FileState | undefined {
    if (kind === 'saved' || kind === 'removed')
      return { kind: 'saved', backup: path.join(this.folder, detail) };
    if (kind === 'folder') return { kind, mode: parseInt(detail, 8) };
    return kind === 'absent' || kind === 'unsaved' ? { kind } : undefined;
  }
}

/** The reverse of `stateOf`, for a backup in the journal's folder. */
export const entryOf = (file: string, state: FileState): Partial<JournalEntry> => ({
  kind: state.kind,
  path: file,
  detail:
    state.kind === 'saved'
      ? path.basename(state.backup)
      : state.kind === 'folder'
        ? state.mode.toString(8)
        : '',
});

/** Innermost first. */
export function foldersAbove(file: string): string[] {
  const folder = path.dirname(file);
  return folder === file ? [] : [folder, ...foldersAbove(folder)];
}
