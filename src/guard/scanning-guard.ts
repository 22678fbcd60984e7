// Undoes a workload's changes to a private copy on systems where commands cannot be followed. It lists the copy before
// and after, and restores what differs from backups that it made beforehand.
import type fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { readFolder } from '../system/file-names.js';
import { captureState, entryAt, restoreStates, type FileState } from '../system/file-state.js';
import { fileVersionAt, fileVersionWithoutCtime } from '../system/file-version.js';
import { emptyFolder } from '../system/files.js';
import { NO_TRACE, type Guard, type Trace } from './trace.js';

interface Scanned {
  version: number;
  state: FileState;
  /** Set where the backup is the user's own file, which must still have this version. */
  originalVersion?: number;
}

/** A larger file that came with the project is restored from the user's tree, so that data sets are not copied twice. */
const LARGE_BYTES = 16 << 20;

const versionOf = (stats: fs.Stats) => (stats.isDirectory() ? stats.mode : fileVersionWithoutCtime(stats));

/** `backups` is a folder that no other open build uses. */
export function scanningGuard(copy: string, original: string, backups: string): Guard {
  let latest: Map<string, Scanned> | undefined;
  let count = 0;

  function backUp(file: string, stats: fs.Stats): Scanned {
    const [version, own] = [versionOf(stats), path.join(original, path.relative(copy, file))];
    const source = stats.isFile() && stats.size > LARGE_BYTES ? entryAt(own) : undefined;
    if (source?.isFile() && source.size === stats.size && Math.abs(source.mtimeMs - stats.mtimeMs) < 1)
      return { version, state: { kind: 'saved', backup: own }, originalVersion: fileVersionAt(own) };
    return { version, state: captureState(file, path.join(backups, String(count++))) };
  }

  function startTrace(): Trace {
    if (!latest) emptyFolder(backups);
    const before = new Map(
      [...listTree(copy)].map(([file, stats]) => {
        const known = latest?.get(file);
        return [file, known?.version === versionOf(stats) ? known : backUp(file, stats)];
      }),
    );
    latest = before;
    function changed(): string[] {
      const now = listTree(copy);
      const differing = [...now].filter(([file, stats]) => versionOf(stats) !== before.get(file)?.version);
      return [...differing.map(([file]) => file), ...[...before.keys()].filter((file) => !now.has(file))];
    }
    return {
      ...NO_TRACE,
      written: changed,
      undo() {
        restore(changed(), before);
        latest = before;
      },
    };
  }

  return { trace: (options) => (options?.undoable ? startTrace() : NO_TRACE) };
}

function restore(files: readonly string[], before: ReadonlyMap<string, Scanned>): void {
  const states = new Map<string, FileState>();
  for (const file of files) {
    const { state = { kind: 'absent' }, originalVersion }: Partial<Scanned> = before.get(file) ?? {};
    if (state.kind === 'saved' && originalVersion && fileVersionAt(state.backup) !== originalVersion)
      throw new Failure(
        'system-error',
        `A workload changed its copy of ${state.backup}, which cannot be restored because the original has changed too.`,
        'Run again, and leave that file alone until pgokit ends.',
      );
    states.set(file, state);
  }
  for (const [, cause] of restoreStates(states, { removesTrees: true })) throw cause;
  for (const file of files) {
    const [scanned, stats] = [before.get(file), entryAt(file)];
    if (scanned && stats) scanned.version = versionOf(stats);
  }
}

function listTree(folder: string, found = new Map<string, fs.Stats>()): Map<string, fs.Stats> {
  for (const { name } of readFolder(folder)) {
    const file = path.join(folder, name);
    const stats = name === '.git' ? undefined : entryAt(file);
    if (stats) found.set(file, stats);
    if (stats?.isDirectory()) listTree(file, found);
  }
  return found;
}
