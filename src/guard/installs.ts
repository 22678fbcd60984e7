// Undoes what a run's builds install outside their private copies. Only one build's install is in place at a time, and
// none at the end. install-rules.ts decides what belongs to an install. This module guarantees:
//
// 1. An undo deletes only what this run is proven to have made. Anything else that it takes away, and any backup that it
//    does not restore, goes to the rescue folder.
// 2. A backup is removed only by a restore that succeeded.
// 3. It can be killed at any point, since each decision is in the journal before it is acted on.
import path from 'node:path';
import { orUndefined } from '../base/attempts.js';
import { groupBy } from '../base/collections.js';
import { binaryKind } from '../binary/binaries.js';
import { packageKind } from '../binary/packages.js';
import { readLink } from '../system/file-names.js';
import { captureState, entryAt, restoreStates, type FileState } from '../system/file-state.js';
import { fileVersionWithoutCtime } from '../system/file-version.js';
import { isInside, realPath, remove } from '../system/files.js';
import { isInstrumented, type BuiltCode } from './built-code.js';
import type { InstallOutcome } from './install-outcome.js';
import { installAmong, type ChangedPath } from './install-rules.js';
import { entryOf } from './journal.js';
import { backupsOf, OutsideChanges, WRITE_TIME_MS, type OutsideChange } from './outside-changes.js';
import { contentOf, Rescue } from './rescue.js';

/** An install that is not in place, as the states of its paths. */
export type LiftedInstall = Map<string, FileState>;

export class Installs {
  readonly changes: OutsideChanges;
  readonly outcome: InstallOutcome;
  private holdingCode = new Set<string>();
  private count = 0;

  /** `killedMs` is for a run that was killed: the last time at which it was known to be alive. */
  constructor(
    run: string,
    private readonly built: BuiltCode,
    rescueFolder: string,
    private readonly killedMs = Infinity,
  ) {
    this.changes = new OutsideChanges(path.join(run, 'installs'), built.copies, killedMs !== Infinity);
    this.outcome = {
      programs: new Set(),
      restored: new Set(),
      left: new Set(),
      taken: new Set(),
      displaced: new Set(),
      failed: new Map(),
      rescue: new Rescue(rescueFolder),
    };
  }

  /** Decides what belongs to the install. The evidence is in the private copies, so this comes before they change. */
  async inspect(): Promise<void> {
    const { changes, built } = this;
    changes.update();
    built.forgetListing();
    this.holdingCode = new Set();
    for (const [file, change] of changes.byPath)
      if (await this.holdsCode(file, change)) this.holdingCode.add(file);
    const known = changes.installed();
    if (this.holdingCode.size === 0 && known.size === 0 && !changes.wasRefused) return;
    for (const file of this.holdingCode) this.outcome.programs.add(file);
    for (const [file, change] of changes.byPath) change.version ??= versionAt(file);
    const facts = new Map([...changes.byPath].map(([file, change]) => [file, this.describe(file, change)]));
    changes.mark(
      'installed',
      [...installAmong(facts, changes.wasRefused)].filter((file) => !known.has(file)),
    );
  }

  /**
   * Undoes the install. With `liftTo`, it is kept in that folder for `reinstate`. Other changes are forgotten, unless they
   * came after `runningSinceMs`, since the command that made them may still be installing.
   */
  async undo(liftTo?: string, runningSinceMs = Infinity): Promise<LiftedInstall> {
    await this.inspect();
    const { changes, outcome } = this;
    const installed = changes.installed();
    const disposable = await this.disposableAmong(installed);
    const states = new Map<string, FileState>();
    const lifted = new Map<string, FileState>();
    for (const [file, change] of installed) {
      const { before } = change;
      // An earlier undo that was killed has restored it.
      if (before.kind === 'saved' && !entryAt(before.backup)) continue;
      const isFile = entryAt(file)?.isDirectory() === false;
      if (isFile && this.isSomeoneElses(file, change, disposable.has(file))) outcome.left.add(file);
      else
        this.attempt(file, () => {
          if (isFile && !disposable.has(file)) outcome.taken.add(outcome.rescue.keep(file, file, 'copy'));
          if (liftTo)
            lifted.set(file, captureState(file, path.join(liftTo, String(this.count++)), { links: true }));
          states.set(file, before.kind === 'unsaved' && disposable.has(file) ? { kind: 'absent' } : before);
        });
    }
    this.restore(states, disposable);
    this.rescueBackups(installed);
    changes.mark(
      'settled',
      [...installed.keys()].filter((file) => !outcome.failed.get(file)?.isBackupInRun),
    );
    changes.checkpoint(runningSinceMs);
    return lifted;
  }

  /** Puts a lifted install back in place. It is journalled as a command's changes are, and undone in the same way. */
  reinstate(lifted: LiftedInstall): void {
    const { journal } = this.changes;
    // A folder that stayed, because it also holds the user's files, must not count as one that the install replaced.
    const states = new Map(
      [...lifted].filter(([file, { kind }]) => kind !== 'folder' || !entryAt(file)?.isDirectory()),
    );
    const backup = () => path.join(journal.folder, `own-${this.count++}`);
    journal.append(
      [...states.keys()].map((file) => entryOf(file, captureState(file, backup(), { links: true }))),
    );
    this.changes.mark('installed', states.keys());
    for (const [, cause] of restoreStates(states, { consumesBackups: true })) throw cause;
    this.changes.mark('touched', states.keys());
  }

  /** Leaves the install in place for good. */
  keep(): void {
    const { changes } = this;
    changes.update();
    for (const file of changes.installed().keys()) this.outcome.programs.delete(file);
    changes.mark('settled', changes.byPath.keys());
    changes.checkpoint(Infinity);
  }

  private async holdsCode(file: string, { before }: OutsideChange): Promise<boolean> {
    // A symlink into a copy would lead to whichever build is there next.
    if (entryAt(file)?.isSymbolicLink()) return this.isInCopy(realPath(file));
    const provenance = await this.built.provenanceOf(file);
    if (provenance !== 'unreadable') return provenance === 'built';
    const replacedCode = before.kind === 'saved' && (binaryKind(before.backup) ?? packageKind(before.backup));
    return !this.isInCache(file) && (Boolean(replacedCode) || this.built.hasBuiltOneNamed(file));
  }

  private describe(
    file: string,
    { before, wasRemoved, isInstalled, writers, commands, renamedWith }: OutsideChange,
  ): ChangedPath {
    return {
      before:
        before.kind === 'absent' || before.kind === 'folder'
          ? before.kind
          : this.isOriginal(file, before)
            ? 'original'
            : 'file',
      wasRemoved,
      now: this.contentAt(file),
      oldTarget: before.kind === 'saved' ? targetOf(file, before.backup) : undefined,
      target: targetOf(file, file),
      writers: [...writers],
      commands: [...commands],
      isByBuiltProgram: [...writers].some((each) => this.isInCopy(each) || this.outcome.programs.has(each)),
      renamedWith: [...renamedWith],
      isInstalled,
    };
  }

  private contentAt(file: string): ChangedPath['now'] {
    if (this.holdingCode.has(file)) return packageKind(file) ? 'archive' : 'code';
    if (entryAt(file)?.isDirectory()) return 'folder';
    return !this.isInCache(file) && this.built.isCopy(file) ? 'copy' : 'other';
  }

  /** The paths whose present content can be deleted: this run made it, or a backup has it too. */
  private async disposableAmong(installed: ReadonlyMap<string, OutsideChange>): Promise<Set<string>> {
    const backups = groupBy([...installed.values()].flatMap(backupsOf), (backup) => entryAt(backup)?.size);
    const isDisposable = async (file: string, { touchedMs }: OutsideChange) => {
      const [now, target] = [entryAt(file), targetOf(file, file)];
      if (!now || !(now.isFile() || now.isSymbolicLink())) return false;
      if (backups.get(now.size)?.some((backup) => contentOf(backup) === contentOf(file))) return true;
      const isEdited = now.mtimeMs > touchedMs + WRITE_TIME_MS;
      if (target !== undefined) return !isEdited && (installed.has(target) || this.isInCopy(realPath(file)));
      if ((await this.built.provenanceOf(file)) === 'built') return !isEdited || isInstrumented(file);
      return (now.size === 0 && !isEdited) || this.built.isCopy(file);
    };
    const disposable = new Set<string>();
    for (const [file, change] of installed)
      if (await isDisposable(file, change).catch(() => false)) disposable.add(file);
    return disposable;
  }

  /** Such a file stays where it is. */
  private isSomeoneElses(
    file: string,
    { touchedMs, version }: OutsideChange,
    isDisposable: boolean,
  ): boolean {
    const { mtimeMs = 0, ctimeMs = 0 } = entryAt(file) ?? {};
    // Days may have passed since a kill, in which the user has installed a build of their own.
    if (mtimeMs > this.killedMs + WRITE_TIME_MS) return !isInstrumented(file);
    if (isDisposable || this.holdingCode.has(file)) return false;
    return ctimeMs > touchedMs + WRITE_TIME_MS || version !== versionAt(file);
  }

  private restore(states: Map<string, FileState>, disposable: ReadonlySet<string>): void {
    const originals = new Set(
      [...states].flatMap(([file, state]) => (this.isOriginal(file, state) ? file : [])),
    );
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
      if (originals.has(file)) this.outcome.restored.add(file);
      (this.changes.byPath.get(file) as OutsideChange).before = { kind: 'unsaved' };
    }
  }

  /** Also keeps the originals that an installing command destroyed, and that are no part of the install. */
  private rescueBackups(installed: ReadonlyMap<string, OutsideChange>): void {
    const commands = new Set(
      [...this.holdingCode].flatMap((file) => [...(installed.get(file)?.commands ?? [])]),
    );
    const isLost = (file: string, backup: string) =>
      this.isOriginal(file, { kind: 'saved', backup }) &&
      // With another link, it has only been renamed.
      entryAt(backup)?.nlink === 1 &&
      orUndefined(() => contentOf(file)) !== contentOf(backup);
    for (const [file, change] of this.changes.byPath) {
      const isByInstaller = [...change.commands].some((command) => commands.has(command));
      for (const backup of backupsOf(change)) {
        if (!entryAt(backup) || !(installed.has(file) || (isByInstaller && isLost(file, backup)))) continue;
        const failure = this.outcome.failed.get(file);
        try {
          const place = this.outcome.rescue.keep(file, backup, installed.has(file) ? 'move' : 'copy');
          if (failure) failure.backup ??= place;
          else this.outcome.displaced.add(place);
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

  private isOriginal(file: string, state: FileState): boolean {
    const stats = state.kind === 'saved' ? entryAt(state.backup) : undefined;
    return stats !== undefined && stats.mtimeMs < this.built.startedMs && !this.isInCache(file);
  }

  private isInCopy(file: string): boolean {
    return [...this.built.copies.keys()].some((copy) => isInside(copy, file));
  }

  private isInCache(file: string): boolean {
    return this.built.caches.some((cache) => isInside(cache, file));
  }
}

function versionAt(file: string): number {
  const stats = entryAt(file);
  return stats ? fileVersionWithoutCtime(stats) : 0;
}

/** The path that the symlink `link` would name if it were at `file`. Undefined if it is no symlink. */
function targetOf(file: string, link: string): string | undefined {
  if (!entryAt(link)?.isSymbolicLink()) return undefined;
  const target = path.resolve(path.dirname(file), readLink(link));
  return path.join(realPath(path.dirname(target)), path.basename(target));
}
