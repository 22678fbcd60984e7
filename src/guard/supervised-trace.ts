// A trace whose commands run under runtime/guard. Its folder holds their plan, their journal and the files they replaced.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { listSome } from '../base/wording.js';
import { isFile, isInside, isSymlink, makeFolder } from '../system/files.js';
import { appendToJournal, changesIn, Journal, journalIn, type JournalEntry } from './journal.js';
import type { Places } from './places.js';
import { copyEntry, entryAt, revert } from './revert.js';
import type { Catching, LoadedFile, Trace } from './trace.js';

/** runtime/guard/plan.c reads these. */
export interface Plan extends Pick<Places, 'own' | 'open'>, Partial<Catching> {
  original: string;
  copy: string;
  /** Folders beside `original` that must not change. */
  protected: readonly string[];
  shared: readonly string[];
  /** Where the supervisors of daemons wait for later commands. */
  daemons: string;
  owner: number;
  redirect: boolean;
  undoable: boolean;
  'keeps-installs': boolean;
  'saves-large': boolean;
}

export function writePlan(folder: string, plan: Partial<Plan>): void {
  const pairs = Object.entries(plan).flatMap(([key, values]) =>
    [values].flat().map((value) => (value === false ? '' : `${key}\0${String(value)}\0`)),
  );
  fs.writeFileSync(journalIn(makeFolder(folder)), '');
  fs.writeFileSync(path.join(folder, 'plan'), pairs.join(''));
}

export class SupervisedTrace implements Trace {
  readonly journal: Journal;
  private isOpen = true;
  /** How many entries of the journal tell of changes that have been undone. */
  private undone = 0;

  constructor(
    private readonly program: string,
    private readonly folder: string,
    private readonly plan: Plan,
    private readonly owner: { launching(): void; closing(setuidPrograms: string[]): void },
  ) {
    this.journal = new Journal(folder);
    writePlan(folder, plan);
  }

  get launcher(): readonly string[] {
    this.owner.launching();
    return [this.program, this.folder];
  }

  check(): void {
    const refusals = this.entries('refused');
    const [first] = refusals;
    if (!first) return;
    const files = listSome(unique(refusals.map((refusal) => refusal.path)));
    const programs = listSome(unique(refusals.map(({ detail }) => path.basename(detail))), 3);
    const fix =
      this.plan.redirect || !isInside(this.plan.original, first.path)
        ? 'Use paths relative to the root, so that they stay in the private copy.'
        : "Use paths relative to the root, or have the build command configure again. The project's own path leads to the copy only where the system allows a mount namespace and `exclude` is not set.";
    throw new Failure(
      'writes-outside',
      redact(`${programs} tried to change ${files}, outside the private copy. Nothing was changed there.`),
      fix,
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
    const isFileNow = ({ bytes }: JournalEntry) => entryAt(bytes)?.isDirectory() === false;
    return this.changesInCopy(this.journal.entries())
      .filter((change) => change.kind === 'saved' || change.kind === 'unsaved' || isFileNow(change))
      .map((change) => change.path);
  }

  undo(): void {
    if (!this.plan.undoable) throw new Error('The trace was not started as undoable.');
    const entries = this.journal.entries();
    const changes = this.changesInCopy(entries.slice(this.undone));
    this.undone = entries.length;
    this.keepLoaded(new Set(changes.map((change) => change.path)));
    const failed = revert(changes, this.folder, { isPrivate: true });
    if (failed.length > 0) throw new Error(`${listSome(failed)} could not be put back as before.`);
  }

  saveAhead(files: readonly string[]): void {
    const present = unique(files).filter((file) => entryAt(file)?.isFile());
    const entries = present.map((file, index): JournalEntry => {
      const detail = `ahead-${index}`;
      // A link would not do, since the command may change the file in place.
      copyEntry(file, path.join(this.folder, detail));
      return { kind: 'saved', path: file, bytes: Buffer.from(file), detail };
    });
    appendToJournal(this.folder, entries);
    fs.appendFileSync(path.join(this.folder, 'plan'), present.map((file) => `saved\0${file}\0`).join(''));
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.owner.closing(unique(this.entries('setuid').map((entry) => entry.path)));
  }

  private entries(kind: JournalEntry['kind']): JournalEntry[] {
    return this.journal.entries().filter((entry) => entry.kind === kind);
  }

  private changesInCopy(entries: readonly JournalEntry[]): JournalEntry[] {
    return changesIn(entries).filter((change) => isInside(this.plan.copy, change.path));
  }

  /** The supervisor only links to a loaded file for as long as nothing changes it. */
  private keepLoaded(changing: ReadonlySet<string>): void {
    for (const { path: file, bytes, detail } of this.entries('loaded')) {
      const content = path.join(this.folder, detail);
      if (!changing.has(file) || !isAsLoaded(content) || !isSymlink(content)) continue;
      fs.unlinkSync(content);
      fs.linkSync(bytes, content);
    }
  }
}

/** A link is named after the file that it was made for, which pgokit or another trace's command may have replaced. */
function isAsLoaded(content: string): boolean {
  if (!isFile(content)) return false;
  if (!isSymlink(content)) return true;
  const { ino, size, mtimeNs } = fs.statSync(content, { bigint: true });
  return content.endsWith(`-${ino}-${size}-${String(mtimeNs).padStart(10, '0')}`);
}
