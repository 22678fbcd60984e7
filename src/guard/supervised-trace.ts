// A trace whose commands run under runtime/guard. Its folder holds their plan, their journal and their backups.
import fs from 'node:fs';
import path from 'node:path';
import { sum, unique } from '../base/collections.js';
import { Failure, warning, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { readFolder, systemPath } from '../system/file-names.js';
import { captureState, entryAt, restoreStates, type FileState } from '../system/file-state.js';
import { isFile, isInside, isSymlink, remove } from '../system/files.js';
import { entryOf, foldersAbove, Journal, type JournalEntry, type RefusalKind } from './journal.js';
import type { Places } from './places.js';
import type { Catching, FileWrite, LoadedFile, Trace } from './trace.js';

/** runtime/guard/guard.h explains these. With no `copy`, the guard only catches compilers. */
export interface Plan extends Partial<Omit<Places, 'needsOriginal'> & Catching> {
  owner: number;
  daemons: string;
  original?: string;
  copy?: string;
  installs?: string;
  started?: number;
  redirect?: boolean;
  undoable?: boolean;
  builds?: boolean;
  timed?: boolean;
  samples?: boolean;
}

export interface TraceOwner {
  report: Report;
  beforeCommand?(): Promise<void>;
  onClose?(): void;
}

/** The sockets through which the C library looks up users and writes to the system log. */
const NAME_SERVICE = /^(\/var)?\/(run\/(nscd|nslcd|systemd)|lib\/sss)\/|^\/dev\/log$/;

export class SupervisedTrace implements Trace {
  private readonly journal: Journal;
  private readonly known: JournalEntry[] = [];
  /** How many entries describe changes that have been undone. */
  private undone = 0;
  private isOpen = true;
  /** For a timed run: the folders that it is known to write in, with the paths that each held. */
  private readonly listings = new Map<string, Set<string>>();

  constructor(
    private readonly program: string,
    private readonly folder: string,
    private readonly plan: Plan,
    private readonly owner: TraceOwner,
  ) {
    this.journal = new Journal(folder);
    this.addToPlan(plan);
  }

  async prepare(): Promise<readonly string[]> {
    await this.owner.beforeCommand?.();
    return [this.program, this.folder];
  }

  check(): void {
    const refusal = (kind: RefusalKind) => {
      const entries = this.entries(kind);
      const programs = listSome(unique(entries.map(({ program }) => path.basename(program))), 3);
      const files = unique(entries.map((entry) => entry.path));
      return files.length > 0 && { files, attempt: `${programs} tried to change ${listSome(files)}` };
    };
    const [refused, busy, noRoom] = [refusal('refused'), refusal('busy'), refusal('no-room')];
    if (refused) {
      const { redirect, original = '/' } = this.plan;
      throw new Failure(
        'writes-outside',
        `${refused.attempt}, outside the private copy. Nothing was changed there.`,
        redirect || !refused.files.some((file) => isInside(original, file))
          ? 'Use paths relative to the root, so that they stay in the private copy.'
          : "Use paths relative to the root, or have the build command configure again. The project's own path leads to the copy only where the system allows a mount namespace and `exclude` is not set.",
      );
    }
    if (busy)
      throw new Failure(
        'already-running',
        `${busy.attempt}, which another run of pgokit has installed and has yet to restore.`,
        'Wait for that run, or give each checkout a prefix of its own.',
      );
    if (noRoom)
      throw new Failure(
        'system-error',
        `${noRoom.attempt}. pgokit's guard refused, because there is no room for a backup in ${this.folder}.`,
        'Free some disk space, or set XDG_CACHE_HOME to a folder on a larger disk. With PGOKIT_GUARD=off, nothing is backed up.',
      );
  }

  loaded(): LoadedFile[] | undefined {
    if (this.entries('unseen-load').length > 0) return undefined;
    return this.entries('loaded')
      .map((entry) => ({ path: entry.path, content: path.join(this.folder, entry.detail) }))
      .filter(({ content }) => isAsLoaded(content));
  }

  written(): string[] | undefined {
    if (this.entries('unseen-write').length > 0) return undefined;
    return [...this.firstStates(0)].flatMap(([file, { kind }]) =>
      kind !== 'absent' || entryAt(file) ? file : [],
    );
  }

  writes(): FileWrite[] | undefined {
    if (this.entries('unseen-write').length > 0) return undefined;
    return this.entries('wrote')
      .filter((entry) => entryAt(entry.path)?.isDirectory() === false)
      .map(({ path: file, program, detail }) => ({ path: file, program, start: Number(detail) }));
  }

  connectsOut(): boolean {
    const own = new Set(this.entries('bound').map(({ detail }) => detail));
    return this.entries('connected').some(({ detail }) => !own.has(detail) && !NAME_SERVICE.test(detail));
  }

  samplesFile(): string {
    return path.join(this.folder, 'samples');
  }

  delaySeconds(): number {
    return sum(this.entries('delayed'), ({ detail }) => Number(detail)) / 1e6;
  }

  undo(): void {
    if (!this.plan.undoable) throw new Error('The trace was not started as undoable.');
    const states = this.firstStates(this.undone);
    this.undone = this.known.length;
    for (const [folder, before] of this.listings)
      for (const file of pathsIn(folder)) if (!before.has(file)) states.set(file, { kind: 'absent' });
    this.keepLoaded(states);
    // The guard misses a file that one process creates while another is still making its folder, and backs the file up
    // when it changes again. But nothing was below a folder that did not exist.
    for (const file of states.keys())
      if (foldersAbove(file).some((folder) => states.get(folder)?.kind === 'absent'))
        states.set(file, { kind: 'absent' });
    for (const [file, cause] of restoreStates(states, { consumesBackups: true, removesTrees: true }))
      throw new Error(`${file} could not be restored: ${cause.message}`);
  }

  saveAhead(files: readonly string[]): void {
    const saved = unique(files).filter((file) => entryAt(file));
    this.journal.append(
      saved.map((file, index) => entryOf(file, captureState(file, path.join(this.folder, `ahead-${index}`)))),
    );
    this.addToPlan({ saved });
    const { timed, copy = '' } = this.plan;
    for (const folder of timed ? unique(files.flatMap(foldersAbove)) : [])
      if (isInside(copy, folder)) this.listings.set(folder, new Set(pathsIn(folder)));
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    const privileged = isFile(this.journal.file) ? this.entries('privileged') : [];
    remove(this.folder);
    this.owner.onClose?.();
    if (privileged.length === 0) return;
    this.owner.report(
      warning(
        'setuid-blocked',
        `${listSome(unique(privileged.map((entry) => entry.path)))} is setuid or has file capabilities, and gains no privileges under the guard that pgokit puts in front of each command. sudo and snaps fail without them.`,
        'Install with `package`, whose line may use sudo. For any other step, set PGOKIT_GUARD=off.',
      ),
    );
  }

  private addToPlan(settings: object): void {
    const pairs = Object.entries(settings).flatMap(([key, values]) =>
      [values as unknown].flat().map((value) => (value ? `${key}\0${value as string}\0` : '')),
    );
    fs.appendFileSync(path.join(this.folder, 'plan'), systemPath(pairs.join('')));
  }

  private entries(kind?: JournalEntry['kind']): JournalEntry[] {
    for (const entry of this.journal.readNew()) this.known.push(entry);
    return kind ? this.known.filter((entry) => entry.kind === kind) : this.known;
  }

  /** Each path that has changed since the entry `start`, with what it held at first. */
  private firstStates(start: number): Map<string, FileState> {
    const states = new Map<string, FileState>();
    for (const entry of this.entries().slice(start)) {
      const state = this.journal.stateOf(entry);
      if (state && !states.has(entry.path)) states.set(entry.path, state);
    }
    return states;
  }

  /** The supervisor keeps only a symlink to a loaded file, which an undo would leave pointing at other bytes. */
  private keepLoaded(changing: ReadonlyMap<string, FileState>): void {
    for (const { path: file, detail } of this.entries('loaded')) {
      const content = path.join(this.folder, detail);
      if (!changing.has(file) || !isAsLoaded(content) || !isSymlink(content)) continue;
      fs.unlinkSync(content);
      captureState(file, content, { links: true });
    }
  }
}

const pathsIn = (folder: string): string[] =>
  entryAt(folder)?.isDirectory() ? readFolder(folder).map(({ name }) => path.join(folder, name)) : [];

/** The symlink is named after the version of the file that was loaded, which something unguarded may have replaced. */
function isAsLoaded(content: string): boolean {
  if (!isFile(content)) return false;
  if (!isSymlink(content)) return true;
  const { ino, size, mtimeNs } = fs.statSync(content, { bigint: true });
  return content.endsWith(`-${ino}-${size}-${String(mtimeNs).padStart(10, '0')}`);
}
