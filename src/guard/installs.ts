// Undoes what a run's builds install outside their private copies. Only one build's install is in place at a time, and
// none at the end. install-rules.ts decides what belongs to an install. This module guarantees:
//
// 1. An undo deletes only what this run is proven to have made. Anything else that it takes away, and any backup that it
//    does not restore, goes to the rescue folder.
// 2. A backup is removed only by a restore that succeeded.
// 3. It can be killed at any point. The journal is all of its state, and each decision is written there before it is acted on.
//
// The guard journals a path's state before its first change, and later changes as `touched` and `renamed`. This module
// adds `installed` (the path belongs to the install), `settled` (the path is dealt with), `checkpoint` (so are all
// paths that were last changed before that time) and `copy` (a private copy, and when its build command ended).
import fs from 'node:fs';
import path from 'node:path';
import { groupBy, remember } from '../base/collections.js';
import { binaryKind } from '../binary/binaries.js';
import { packageKind } from '../binary/packages.js';
import { readLink } from '../system/file-names.js';
import { captureState, entryAt, restoreStates, type FileState } from '../system/file-state.js';
import { isInside, realPath, remove } from '../system/files.js';
import { isInstrumented, type BuiltCode } from './built-code.js';
import type { InstallOutcome } from './install-outcome.js';
import { installAmong, type ChangedPath } from './install-rules.js';
import { entryOf, Journal, type JournalEntry } from './journal.js';
import { contentOf, Rescue } from './rescue.js';

interface OutsideChange {
  before: FileState;
  wasRemoved: boolean;
  /** A backup of what someone else wrote there between two commands. */
  laterBackup?: string;
  writers: Set<string>;
  renamedWith: Set<string>;
  touchedMs: number;
  isInstalled: boolean;
}

/** An install that is not in place, as the states of its paths. */
export type LiftedInstall = Map<string, FileState>;

/** A file that has changed this long after the guard last saw it opened is taken to have been edited by someone else. */
const WRITE_TIME_MS = 1000;

export class Installs {
  readonly journal: Journal;
  readonly outcome: InstallOutcome;
  private readonly changes = new Map<string, OutsideChange>();
  private readonly rescue: Rescue;
  private holdingCode = new Set<string>();
  /** The guard stopped an install before its code was in place, as another run had installed to the same path. */
  private wasRefused = false;
  private count = 0;

  /** `killedMs` is for a run that was killed: the last time at which it was known to be alive. */
  constructor(
    private readonly run: string,
    private readonly built: BuiltCode,
    rescueFolder: string,
    private readonly killedMs = Infinity,
  ) {
    this.journal = new Journal(path.join(run, 'installs'));
    this.rescue = new Rescue(rescueFolder);
    this.outcome = {
      programs: new Set(),
      restored: new Set(),
      left: new Set(),
      failed: new Map(),
      rescue: this.rescue,
    };
  }

  noteCopy(copy: string, builtMs: number): void {
    this.log([{ kind: 'copy', path: copy, detail: String(builtMs) }]);
  }

  /** Reads what the guard has journalled since the last call. */
  update(): void {
    for (const entry of this.journal.readNew()) this.apply(entry);
  }

  /** Decides what belongs to the install. The evidence is in the private copies, so this comes before they change. */
  async inspect(): Promise<void> {
    this.update();
    this.built.forgetListing();
    const code = (this.holdingCode = new Set<string>());
    for (const [file, change] of this.changes) if (await this.holdsCode(file, change)) code.add(file);
    if (code.size === 0 && !this.wasRefused && this.installed().length === 0) return;
    for (const file of code) this.outcome.programs.add(file);
    const facts = new Map([...this.changes].map(([file, change]) => [file, this.describe(file, change)]));
    const fresh = [...installAmong(facts)].filter((file) => !this.changes.get(file)?.isInstalled);
    this.log(fresh.map((file) => ({ kind: 'installed', path: file })));
  }

  /**
   * Undoes the install. With `liftTo`, it is kept in that folder for `reinstate`. Other changes are forgotten, unless they
   * came after `runningSinceMs`, since the command that made them may still be installing.
   */
  async undo({
    liftTo,
    runningSinceMs = Infinity,
  }: { liftTo?: string; runningSinceMs?: number } = {}): Promise<LiftedInstall> {
    await this.inspect();
    const installed = new Map(this.installed());
    const [states, lifted]: [LiftedInstall, LiftedInstall] = [
      new Map<string, FileState>(),
      new Map<string, FileState>(),
    ];
    const disposable = await this.disposableAmong(installed);
    for (const [file, change] of installed) {
      const { before } = change;
      this.attempt(file, () => {
        // An earlier undo that was killed has restored it.
        if (before.kind === 'saved' && !entryAt(before.backup)) return;
        const now = entryAt(file);
        if (now && !now.isDirectory()) {
          if (this.isSomeoneElses(file, change, disposable.has(file)))
            return void this.outcome.left.add(file);
          if (!disposable.has(file)) this.rescue.keep(file, file, 'copy');
        }
        if (liftTo)
          lifted.set(file, captureState(file, path.join(liftTo, String(this.count++)), { links: true }));
        states.set(file, before.kind === 'unsaved' && disposable.has(file) ? { kind: 'absent' } : before);
      });
    }
    this.restore(states, disposable);
    this.rescueBackups(installed);
    const unrescued = (file: string) => this.outcome.failed.get(file)?.isBackupInRun;
    this.log(
      [...installed.keys()].flatMap((file) => (unrescued(file) ? [] : { kind: 'settled', path: file })),
    );
    this.checkpoint(runningSinceMs);
    return lifted;
  }

  /** Puts a lifted install back in place. It is journalled as a command's changes are, and undone in the same way. */
  reinstate(lifted: LiftedInstall): void {
    // A folder that stayed, because it also holds the user's files, must not count as one that the install replaced.
    for (const [file, { kind }] of lifted)
      if (kind === 'folder' && entryAt(file)?.isDirectory()) lifted.delete(file);
    const entries = [...lifted.keys()].flatMap((file): Partial<JournalEntry>[] => {
      const backup = path.join(this.journal.folder, `own-${this.count++}`);
      return [entryOf(file, captureState(file, backup, { links: true })), { kind: 'installed', path: file }];
    });
    this.journal.append(entries);
    for (const [, cause] of restoreStates(lifted, { consumesBackups: true })) throw cause;
    this.log([...lifted.keys()].map((file) => ({ kind: 'touched', path: file })));
  }

  /** Leaves the install in place for good. */
  keep(): void {
    this.update();
    for (const [file] of this.installed()) this.outcome.programs.delete(file);
    this.log([...this.changes.keys()].map((file) => ({ kind: 'settled', path: file })));
    this.checkpoint(Infinity);
  }

  private installed(): [string, OutsideChange][] {
    return [...this.changes].filter(([, { isInstalled }]) => isInstalled);
  }

  private apply(entry: JournalEntry): void {
    const { kind, path: file, detail, program, timeMs } = entry;
    if (kind === 'copy') this.built.copies.set(file, Number(detail));
    if (kind === 'busy') this.wasRefused = true;
    if (kind === 'settled') this.forget(file);
    if (kind === 'checkpoint')
      for (const [each, { touchedMs, isInstalled }] of this.changes)
        if (touchedMs < Number(detail) && !isInstalled) this.forget(each);
    const state = this.journal.stateOf(entry);
    const change = state
      ? remember(this.changes, file, (): OutsideChange => ({
          ...{ before: state, wasRemoved: kind === 'removed', touchedMs: timeMs, isInstalled: false },
          ...{ writers: new Set<string>(), renamedWith: new Set<string>() },
        }))
      : this.changes.get(file);
    if (!change) return;
    if (kind === 'installed') change.isInstalled = true;
    if (kind === 'renamed') {
      change.renamedWith.add(detail);
      this.changes.get(detail)?.renamedWith.add(file);
    }
    if (state?.kind === 'saved' && state !== change.before) {
      const isForeign = (entryAt(state.backup)?.mtimeMs ?? 0) > change.touchedMs + WRITE_TIME_MS;
      this.discard(isForeign ? change.laterBackup : state.backup);
      if (isForeign) change.laterBackup = state.backup;
    }
    if (!state && kind !== 'touched') return;
    change.touchedMs = timeMs;
    if (program) change.writers.add(program);
  }

  private forget(file: string): void {
    const change = this.changes.get(file);
    for (const backup of change ? backupsOf(change) : []) this.discard(backup);
    this.changes.delete(file);
  }

  /** A backup that is a hard link is named after its inode, so in a replay an old entry may name a newer backup. */
  private discard(backup: string | undefined): void {
    if (backup !== undefined && this.killedMs === Infinity) remove(backup);
  }

  private log(entries: Partial<JournalEntry>[]): void {
    try {
      this.journal.append(entries);
      this.update();
    } catch {
      // On a full disk the undo has to go on all the same.
      for (const entry of entries)
        this.apply({ kind: 'touched', path: '', detail: '', program: '', timeMs: Date.now(), ...entry });
    }
  }

  private checkpoint(beforeMs: number): void {
    if (this.changes.size > 0) this.log([{ kind: 'checkpoint', detail: String(beforeMs) }]);
    // This makes the supervisors that are still running back each path up again. Growing a sparse file needs no room.
    const generation = path.join(this.journal.folder, 'generation');
    fs.closeSync(fs.openSync(generation, 'a'));
    fs.truncateSync(generation, fs.statSync(generation).size + 1);
  }

  private async holdsCode(file: string, { before }: OutsideChange): Promise<boolean> {
    // A symlink into a copy would lead to whichever build is there next.
    if (entryAt(file)?.isSymbolicLink()) return this.isInCopy(realPath(file));
    const provenance = await this.built.provenanceOf(file);
    if (provenance !== 'unreadable') return provenance === 'built';
    const replacedCode = before.kind === 'saved' && (binaryKind(before.backup) ?? packageKind(before.backup));
    return !this.isInCache(file) && (Boolean(replacedCode) || this.built.hasBuiltOneNamed(file));
  }

  private describe(file: string, change: OutsideChange): ChangedPath {
    const { before, wasRemoved, isInstalled } = change;
    const [now, writers] = [entryAt(file), [...change.writers]];
    const isCopy = () => !this.isInCache(file) && this.built.isCopy(file);
    return {
      before: before.kind === 'absent' || before.kind === 'folder' ? before.kind : 'file',
      now: this.holdingCode.has(file)
        ? 'code'
        : !now
          ? 'absent'
          : now.isDirectory()
            ? 'folder'
            : isCopy()
              ? 'copy'
              : 'other',
      oldTarget: before.kind === 'saved' ? targetOf(file, before.backup) : undefined,
      target: targetOf(file, file),
      isByBuiltProgram: writers.some((writer) => this.isInCopy(writer) || this.outcome.programs.has(writer)),
      renamedWith: [...change.renamedWith],
      ...{ wasRemoved, writers, isInstalled },
    };
  }

  /** The paths whose present content can be deleted: this run made it, or a backup has it too. */
  private async disposableAmong(installed: ReadonlyMap<string, OutsideChange>): Promise<Set<string>> {
    const disposable = new Set<string>();
    const backups = groupBy([...installed.values()].flatMap(backupsOf), (backup) => entryAt(backup)?.size);
    for (const [file, change] of installed) {
      const [now, target] = [entryAt(file), targetOf(file, file)];
      if (!now || now.isDirectory()) continue;
      const isEdited = now.mtimeMs > change.touchedMs + WRITE_TIME_MS;
      const isBackedUp = () => backups.get(now.size)?.some((backup) => contentOf(backup) === contentOf(file));
      const isProven =
        target === undefined
          ? (await this.built.provenanceOf(file)) === 'built'
            ? !isEdited || isInstrumented(file)
            : (now.size === 0 && !isEdited) || this.built.isCopy(file)
          : !isEdited && (installed.has(target) || this.isInCopy(realPath(file)));
      if (isProven || isBackedUp()) disposable.add(file);
    }
    return disposable;
  }

  /** Such a file stays where it is. */
  private isSomeoneElses(file: string, { touchedMs }: OutsideChange, isDisposable: boolean): boolean {
    const changedMs = entryAt(file)?.ctimeMs ?? 0;
    // Days may have passed since a kill, in which the user has installed a build of their own.
    if (changedMs > this.killedMs + WRITE_TIME_MS) return !isInstrumented(file);
    return !isDisposable && !this.holdingCode.has(file) && changedMs > touchedMs + WRITE_TIME_MS;
  }

  private restore(states: Map<string, FileState>, disposable: ReadonlySet<string>): void {
    const failures = restoreStates(states, { consumesBackups: true });
    for (const file of failures.keys()) {
      // The build's file must not stay, and on a full disk removing it may make room for the original.
      this.attempt(file, () => {
        if (disposable.has(file) || this.holdingCode.has(file)) remove(file);
        const only = new Map([[file, states.get(file) as FileState]]);
        for (const [, cause] of restoreStates(only, { consumesBackups: true })) throw cause;
      });
    }
    for (const [file, { kind }] of states) {
      if (kind !== 'saved' || this.outcome.failed.has(file)) continue;
      this.outcome.restored.add(file);
      (this.changes.get(file) as OutsideChange).before = { kind: 'unsaved' };
    }
  }

  /** Also keeps the originals that were overwritten beside the install, or by its installer, and that stay overwritten. */
  private rescueBackups(installed: ReadonlyMap<string, OutsideChange>): void {
    const folders = new Set([...installed.keys()].map((file) => path.dirname(file)));
    const installers = new Set([...installed.values()].flatMap(({ writers }) => [...writers]));
    for (const [file, change] of this.changes) {
      const isNear =
        folders.has(path.dirname(file)) || [...change.writers].some((each) => installers.has(each));
      for (const backup of backupsOf(change)) {
        const stats = entryAt(backup);
        const isLost = stats?.nlink === 1 && stats.mtimeMs < this.built.startedMs && !this.isInCache(file);
        if (!stats || !(installed.has(file) || (isNear && isLost))) continue;
        const failure = this.outcome.failed.get(file);
        try {
          const place = this.rescue.keep(file, backup, installed.has(file) ? 'move' : 'copy');
          if (failure) failure.backup ??= place;
        } catch (cause) {
          const problem = failure?.problem ?? (cause as Error).message;
          this.outcome.failed.set(file, { problem, backup, isBackupInRun: true });
          change.isInstalled = true;
        }
      }
    }
  }

  private attempt(file: string, step: () => void): void {
    try {
      step();
      this.outcome.failed.delete(file);
    } catch (cause) {
      const { code, message } = cause as NodeJS.ErrnoException;
      this.outcome.failed.set(file, { problem: code ?? message });
    }
  }

  private isInCopy(file: string): boolean {
    return [...this.built.copies.keys()].some((copy) => isInside(copy, file));
  }

  private isInCache(file: string): boolean {
    return this.built.caches.some((cache) => isInside(cache, file));
  }
}

const backupsOf = ({ before, laterBackup }: OutsideChange): string[] =>
  [before.kind === 'saved' ? before.backup : undefined, laterBackup].filter((each) => each !== undefined);

/** The path that the symlink `link` would name if it were at `file`. Undefined if it is no symlink. */
function targetOf(file: string, link: string): string | undefined {
  if (!entryAt(link)?.isSymbolicLink()) return undefined;
  const target = path.resolve(path.dirname(file), readLink(link));
  return path.join(realPath(path.dirname(target)), path.basename(target));
}
