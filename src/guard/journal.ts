// Reads what runtime/guard/journal.c writes.
import fs from 'node:fs';
import path from 'node:path';
import { readRange } from '../system/files.js';

/** What a path held before it was changed. The detail is the mode of a `folder`, or the file that has a `saved` one. */
const CHANGES = ['absent', 'folder', 'saved', 'unsaved'] as const;

export interface JournalEntry {
  kind: (typeof CHANGES)[number] | 'loaded' | 'refused' | 'setuid' | 'unseen-load' | 'unseen-write';
  path: string;
  /** The path as the system has it, which need not be UTF-8. */
  bytes: Buffer;
  detail: string;
}

export const journalIn = (folder: string): string => path.join(folder, 'journal');

/** A journal that may still be growing. */
export class Journal {
  private readonly known: JournalEntry[] = [];
  private offset = 0;

  constructor(private readonly folder: string) {}

  entries(): readonly JournalEntry[] {
    const rest = readRange(journalIn(this.folder), this.offset, Infinity);
    const fields: Buffer[] = [];
    // A record that is not whole yet is left for the next time.
    for (let start = 0, end; (end = rest.indexOf(0, start)) >= 0; start = end + 1) {
      if (fields.push(rest.subarray(start, end)) < 3) continue;
      const [kind, bytes, detail] = fields.splice(0) as [Buffer, Buffer, Buffer];
      this.offset += kind.length + bytes.length + detail.length + 3;
      this.known.push({
        kind: kind.toString() as JournalEntry['kind'],
        path: bytes.toString(),
        bytes,
        detail: detail.toString(),
      });
    }
    return this.known;
  }
}

export const readJournal = (folder: string): readonly JournalEntry[] => new Journal(folder).entries();

export function appendToJournal(folder: string, entries: readonly JournalEntry[]): void {
  const parts = entries.flatMap(({ kind, bytes, detail }) => [
    Buffer.from(`${kind}\0`),
    bytes,
    Buffer.from(`\0${detail}\0`),
  ]);
  fs.appendFileSync(journalIn(folder), Buffer.concat(parts));
}

export const keyOf = ({ bytes }: JournalEntry): string => bytes.toString('latin1');

/** Each changed path once, with what it held at first. */
export function changesIn(entries: readonly JournalEntry[]): JournalEntry[] {
  const first = new Map<string, JournalEntry>();
  for (const entry of entries)
    if (CHANGES.some((kind) => kind === entry.kind) && !first.has(keyOf(entry)))
      first.set(keyOf(entry), entry);
  return [...first.values()];
}
