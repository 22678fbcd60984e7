// What a build has installed outside its copy. Only one build's install is in place at a time, and none at the end.
import fs from 'node:fs';
import path from 'node:path';
import { binaryKind } from '../binary/binaries.js';
import { elfHeader } from '../binary/elf.js';
import { wholeFile } from '../binary/extents.js';
import { emptyFolder, isFile, isInside, isProgram, realPath, remove } from '../system/files.js';
import { savesCounts, type BuiltCode } from './built-code.js';
import { appendToJournal, changesIn, journalIn, keyOf, readJournal, type JournalEntry } from './journal.js';
import { capture, entryAt, revert } from './revert.js';

const PREFIX_FOLDERS = ['bin', 'sbin', 'lib', 'lib32', 'lib64', 'libexec', 'include', 'share', 'man', 'etc'];

/** Headers, manuals and pip's records belong to the program. Left behind, they would tell of one that is not there. */
function prefixFolders(program: string): string[] {
  const prefix = /^(.*)\/(?:s?bin|lib(?:32|64|exec)?)\//.exec(program)?.[1];
  // The system's package manager writes to the first two, and services such as Jenkins have their home in /var/lib.
  return prefix === undefined || ['', '/usr', '/var'].includes(prefix)
    ? []
    : PREFIX_FOLDERS.map((name) => `${prefix}/${name}`);
}

/** As a full disk or a time limit leaves it. An ELF file ends with its table of sections. */
function isCutShort(file: string): boolean {
  if (!isProgram(file)) return false;
  const whole = wholeFile(file);
  return whole.size === 0 || (elfHeader(whole)?.sectionTable.offset ?? 0) >= whole.size;
}

export interface TracedChanges {
  folder: string;
  entries: readonly JournalEntry[];
  copy: string;
  /** It may have been stopped halfway through writing a program, which can then not be recognized. */
  wasKilled: boolean;
}

export class Installs {
  /** The programs and libraries among what was installed. */
  readonly programs = new Set<string>();
  /** Has what the installed paths held before, while the install is in place. */
  private readonly before: string;
  /** Has the install while it is not. */
  private readonly lifted: string;
  /** Each installed file as the build's commands left it. One that differs from this has been changed by the user. */
  private readonly versions = new Map<string, string | undefined>();

  constructor(folder: string) {
    this.before = path.join(folder, 'before');
    this.lifted = path.join(folder, 'lifted');
  }

  /** Takes over those changes of a trace that installed built code. Its other changes stay. */
  addFrom({ folder, entries, copy, wasKilled }: TracedChanges, built: BuiltCode): void {
    const outside = changesIn(entries).filter((change) => !isInside(copy, change.path));
    const replacedPrograms = outside.filter(
      ({ kind, detail, path: file }) =>
        kind === 'saved' && (wasKilled || isCutShort(file)) && binaryKind(path.join(folder, detail)),
    );
    const pathsOf = (changes: JournalEntry[]) => changes.map((change) => change.path);
    const programs = new Set([...built.among(pathsOf(outside), copy), ...pathsOf(replacedPrograms)]);
    // A link into the copy would lead to whichever build is there next.
    for (const { path: link, bytes } of outside)
      if (entryAt(bytes)?.isSymbolicLink() && isInside(copy, realPath(link))) programs.add(link);
    if (programs.size === 0) return;

    const prefixes = [...new Set([...programs].flatMap(prefixFolders))];
    const above = new Set([...programs].flatMap(foldersAbove));
    const belongs = ({ path: file, bytes, kind }: JournalEntry) =>
      programs.has(file) ||
      (kind === 'absent' && above.has(file)) ||
      (kind !== 'unsaved' && prefixes.some((prefix) => isInside(prefix, file))) ||
      (entryAt(bytes)?.isSymbolicLink() && programs.has(realPath(file)));
    const known = new Set(this.changes(this.before).map(keyOf));
    const fresh = outside.filter((change) => !known.has(keyOf(change)) && belongs(change));
    fs.mkdirSync(this.before, { recursive: true });
    const kept = fresh.map((change, index): JournalEntry => {
      if (change.kind === 'unsaved') return { ...change, kind: 'absent' };
      if (change.kind !== 'saved') return change;
      const detail = String(known.size + index);
      fs.rmSync(path.join(this.before, detail), { force: true });
      fs.linkSync(path.join(folder, change.detail), path.join(this.before, detail));
      return { ...change, detail };
    });
    appendToJournal(this.before, kept);
    for (const program of programs) this.programs.add(program);
  }

  /** For paths that the build's own commands have changed. */
  noteVersions(entries: readonly JournalEntry[]): void {
    const touched = new Set(changesIn(entries).map(keyOf));
    for (const change of this.changes(this.before))
      if (touched.has(keyOf(change))) this.versions.set(keyOf(change), versionOf(change));
  }

  /** Makes way for another build. */
  lift(): void {
    this.exchange(this.unedited(), this.before, this.lifted);
  }

  reinstate(): void {
    this.exchange(this.changes(this.lifted), this.lifted, this.before);
    this.noteVersions(this.changes(this.before));
  }

  keep(): void {
    remove(this.before);
    this.programs.clear();
  }

  /** Returns the paths that could not be put back. */
  undo(isUsersOwn: (change: JournalEntry) => boolean = () => false): string[] {
    return revert(
      this.unedited().filter((change) => !isUsersOwn(change)),
      this.before,
    );
  }

  private unedited(): JournalEntry[] {
    return this.changes(this.before).filter((change) => {
      const [now, key] = [versionOf(change), keyOf(change)];
      return !now || !this.versions.has(key) || now === this.versions.get(key) || savesCounts(change.path);
    });
  }

  private changes(folder: string): readonly JournalEntry[] {
    return isFile(journalIn(folder)) ? readJournal(folder) : [];
  }

  private exchange(changes: readonly JournalEntry[], from: string, to: string): void {
    if (!isFile(journalIn(from))) return;
    emptyFolder(to);
    appendToJournal(
      to,
      changes.map((change, index) => capture(change, to, String(index))),
    );
    const [failed] = revert(changes, from);
    if (failed !== undefined) throw new Error(`${failed} could not be put back as it was.`);
    remove(from);
  }
}

/** Undefined for all but a file. */
function versionOf({ bytes }: JournalEntry): string | undefined {
  const stats = entryAt(bytes);
  return stats?.isFile() ? `${stats.ino}-${stats.size}-${stats.mtimeMs}` : undefined;
}

function foldersAbove(file: string): string[] {
  const folder = path.dirname(file);
  return folder === file ? [] : [folder, ...foldersAbove(folder)];
}
