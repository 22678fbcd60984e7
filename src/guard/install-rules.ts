// Decides which of a build's changes outside its copy make up an install. No I/O, and no rule goes by a folder's name.
//
// There is an install only if some path now holds this run's code. It then consists of:
// 1. those paths, and the copies of the project's files, such as headers, that the same command made;
// 2. what the program that wrote one of these also wrote into new folders beside it, such as pip's records;
// 3. the earlier files that were removed from the folder of one of these, or that the build command overwrote or
//    removed in the same prefix;
// 4. whatever has to be undone with them for the result to be whole: the other end of a rename, all of a folder that
//    was replaced, and the symlinks that lead to any of it.
// What the built program writes is the user's data, and only rule 4 can take it in. All other changes stay.
import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { foldersAbove } from './journal.js';

export interface ChangedPath {
  /** An `original` is a file from before the run, outside the caches of tools. */
  before: 'absent' | 'folder' | 'original' | 'file';
  /** It was unlinked or renamed, and not just overwritten. */
  wasRemoved: boolean;
  /** `code` and `archive` hold this run's code. `copy` equals a file in a private copy. */
  now: 'folder' | 'code' | 'archive' | 'copy' | 'other';
  /** Where it led and leads, if it was or is a symlink. */
  oldTarget?: string;
  target?: string;
  /** The executables and the commands that changed it. */
  writers: readonly string[];
  commands: readonly string[];
  /** One of those executables is a program that the run built. */
  isByBuiltProgram: boolean;
  renamedWith: readonly string[];
  /** An earlier decision took it in. */
  isInstalled: boolean;
}

/** A shell opens the file that a program's output is redirected to. */
const SHELL = /\/((ba|da|z|k)?sh|busybox)$/;

/** With `wasRefused`, an install was stopped before its code was in place. */
export function installAmong(changes: ReadonlyMap<string, ChangedPath>, wasRefused = false): Set<string> {
  const entries = [...changes];
  /** The nearest folder above that the commands neither created nor removed. */
  const baseOf = (file: string) => foldersAbove(file).find((folder) => !changes.has(folder)) ?? '/';
  const isInNewFolder = (file: string) => changes.get(path.dirname(file))?.before === 'absent';
  const writtenBy = (file: string, { writers }: ChangedPath) =>
    writers.map((writer) => `${writer}\0${baseOf(file)}`);

  const code = entries.filter(([, { now }]) => now === 'code' || now === 'archive');
  const installing = new Set(code.flatMap(([, { commands }]) => commands));
  const copies = entries.filter(
    ([, { now, commands, writers, isByBuiltProgram }]) =>
      now === 'copy' &&
      !isByBuiltProgram &&
      commands.some((command) => installing.has(command) || wasRefused) &&
      // A workload's output may happen to equal a file of the project, as after compressing and decompressing it.
      (commands.includes('build') || !writers.every((writer) => SHELL.test(writer))),
  );
  const placed = [...code, ...copies];
  // A program's prefix is the folder above its own, unless that is as general as /usr or /opt.
  const prefixes = code.flatMap(([file, { now }]) => {
    const above = path.dirname(baseOf(file));
    if (isInNewFolder(file)) return [];
    return now === 'code' && foldersAbove(above).length > 1 ? above : baseOf(file);
  });
  const prefixSet = new Set(installing.has('build') ? prefixes : []);
  const isReplacedInPrefix = (file: string, { before, commands }: ChangedPath) =>
    (before === 'original' || before === 'folder') &&
    commands.includes('build') &&
    foldersAbove(file).some((folder) => prefixSet.has(folder));
  const installers = new Set(placed.flatMap(([file, change]) => writtenBy(file, change)));
  const folders = new Set(placed.flatMap(([file]) => (isInNewFolder(file) ? [] : baseOf(file))));
  const beside = entries.filter(
    ([file, change]) =>
      !change.isByBuiltProgram &&
      (isReplacedInPrefix(file, change) ||
        (change.wasRemoved && folders.has(baseOf(file))) ||
        (changes.has(path.dirname(file)) && writtenBy(file, change).some((key) => installers.has(key)))),
  );

  const children = groupBy(entries, ([file]) => path.dirname(file));
  const links = groupBy(
    entries.flatMap(([file, { target, oldTarget }]) => [target, oldTarget].map((to) => ({ file, to }))),
    ({ to }) => to,
  );
  const install = new Set(
    [...placed, ...beside, ...entries.filter(([, change]) => change.isInstalled)].map(([file]) => file),
  );
  // A Set's iterator also visits what is added on the way.
  for (const file of install) {
    const { renamedWith, oldTarget } = changes.get(file) as ChangedPath;
    const isReplaced = [file, ...foldersAbove(file)].some((each) => changes.get(each)?.before === 'folder');
    const contents = (children.get(file) ?? []).filter(
      ([, child]) =>
        child.now === 'folder' || child.before !== 'absent' || (isReplaced && !child.isByBuiltProgram),
    );
    const related = [
      ...renamedWith,
      oldTarget,
      path.dirname(file),
      ...contents.map(([child]) => child),
      ...(links.get(file) ?? []).map((link) => link.file),
    ];
    for (const other of related) if (other !== undefined && changes.has(other)) install.add(other);
  }
  return install;
}
