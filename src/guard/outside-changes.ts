// What a run's commands have changed outside their private copies, and not yet been dealt with.
//
// The run's journal is all of this state, so a run that was killed is taken up by reading it again. The guard records a
// path's state before its first change, and later changes as `touched` and `renamed`. pgokit adds `installed` (the path
// belongs to the install), `settled` (it has been dealt with), `checkpoint` (so have all other paths that were last
// changed before that time) and `copy` (a private copy, and when its build command ended).
import fs from 'node:fs';
import path from 'node:path';
import { remember } from '../base/collections.js';
import { entryAt, type FileState } from '../system/file-state.js';
import { remove } from '../system/files.js';
import { Journal, type JournalEntry } from './journal.js';

export interface OutsideChange {
  before: FileState;
  /** It was unlinked or renamed, and not just overwritten. */
  wasRemoved: boolean;
  /** A backup of what someone else wrote there between two commands. */
  laterBackup?: string;
  /** The executables and the commands that changed it. */
  writers: Set<string>;
  commands: Set<string>;
  renamedWith: Set<string>;
  touchedMs: number;
  /** Its file version when it was first inspected after that. */
  version?: number;
  isInstalled: boolean;
}

/** A file that changes this long after the guard last saw it opened is taken to have been edited by someone else. */
export const WRITE_TIME_MS = 1000;

export const backupsOf = ({ before, laterBackup }: OutsideChange): string[] =>
  [before.kind === 'saved' ? before.backup : undefined, laterBackup].filter((each) => each !== undefined);

export class OutsideChanges {
  readonly journal: Journal;
  readonly byPath = new Map<string, OutsideChange>();
  /** The guard stopped an install before its code was in place, because another run had installed to the same path. */
  wasRefused = false;

  /** A replay removes no backups. One that is a hard link is named after its inode, so an old entry may name a newer one. */
  constructor(
    folder: string,
    private readonly copies: Map<string, number>,
    private readonly isReplay: boolean,
  ) {
    this.journal = new Journal(folder);
  }

  /** Reads what the guard has recorded since the last call. */
  update(): void {
    for (const entry of this.journal.readNew()) this.apply(entry);
  }

  installed(): Map<string, OutsideChange> {
    return new Map([...this.byPath].filter(([, { isInstalled }]) => isInstalled));
  }

  mark(kind: JournalEntry['kind'], files: Iterable<string>, detail = ''): void {
    const entries = [...files].map((file) => ({ kind, path: file, detail }));
    try {
      this.journal.append(entries);
    } catch {
      // On a full disk the undo has to go on all the same.
      for (const entry of entries) this.apply({ ...entry, program: '', command: '', timeMs: Date.now() });
    }
    this.update();
  }

  /** Forgets the changes from before that time that belong to no install. */
  checkpoint(beforeMs: number): void {
    if (this.byPath.size > 0) this.mark('checkpoint', [''], String(beforeMs));
    // This makes the supervisors that are still running back each path up again. Growing a sparse file needs no room.
    const generation = path.join(this.journal.folder, 'generation');
    fs.closeSync(fs.openSync(generation, 'a'));
    fs.truncateSync(generation, fs.statSync(generation).size + 1);
  }

  private apply(entry: JournalEntry): void {
    const { kind, path: file, detail } = entry;
    const [state, change] = [this.journal.stateOf(entry), this.byPath.get(file)];
    if (state) this.addState(entry, state);
    else if (kind === 'copy') this.copies.set(file, Number(detail));
    else if (kind === 'busy') this.wasRefused = true;
    else if (kind === 'checkpoint') {
      for (const [each, { touchedMs, isInstalled }] of this.byPath)
        if (touchedMs < Number(detail) && !isInstalled) this.forget(each);
    } else if (!change) return;
    else if (kind === 'touched') touch(change, entry);
    else if (kind === 'installed') change.isInstalled = true;
    else if (kind === 'settled') this.forget(file);
    else if (kind === 'renamed') {
      change.renamedWith.add(detail);
      this.byPath.get(detail)?.renamedWith.add(file);
    }
  }

  /** The first state is the one to restore. A later backup mostly holds what an earlier command wrote. */
  private addState(entry: JournalEntry, state: FileState): void {
    const change = remember(this.byPath, entry.path, (): OutsideChange => ({
      before: state,
      wasRemoved: entry.kind === 'removed',
      writers: new Set(),
      commands: new Set(),
      renamedWith: new Set(),
      touchedMs: entry.timeMs,
      isInstalled: false,
    }));
    if (state.kind === 'saved' && state !== change.before) {
      const isForeign = (entryAt(state.backup)?.mtimeMs ?? 0) > change.touchedMs + WRITE_TIME_MS;
      this.discard(isForeign ? change.laterBackup : state.backup);
      if (isForeign) change.laterBackup = state.backup;
    }
    touch(change, entry);
  }

  private forget(file: string): void {
    for (const backup of backupsOf(this.byPath.get(file) as OutsideChange)) this.discard(backup);
    this.byPath.delete(file);
  }

  private discard(backup: string | undefined): void {
    if (backup !== undefined && !this.isReplay) remove(backup);
  }
}

function touch(change: OutsideChange, { timeMs, program, command }: JournalEntry): void {
  change.touchedMs = timeMs;
  change.version = undefined;
  if (program) change.writers.add(program);
  if (command) change.commands.add(command);
}
