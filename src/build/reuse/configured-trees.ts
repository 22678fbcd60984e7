// Lets the builds of one command share the files that `./configure` makes in a build command like `./configure && make`.
// Configure checks get no profile flags, so their results are the same in every build that has the same compilers.
import fs from 'node:fs';
import path from 'node:path';
import { projectCompiles } from '../../intercept/ledger.js';
import { Store, type CacheKey, type StoreEntry } from '../../store/store.js';
import { readFolder, readLink, systemPath } from '../../system/file-names.js';
import { fileVersion } from '../../system/file-version.js';
import { fileHolds, makeFolder, remove } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { isWindows } from '../../system/platform.js';
import { isSelfContained, parseShellLine } from '../../system/shell-line.js';
import type { Build } from '../builder.js';
import { copyBetweenTrees } from './moving.js';

/** These change the shell itself, as a command of assignments alone does, so every later command needs them again. */
const SETS_UP_SHELL = /^(cd|pushd|popd|export|unset|set|\.|source|eval|exec|umask|ulimit|alias|trap)$/;

/** Commands that only write files into the tree, whose contents a build can take over from another. */
export function isConfiguring(words: readonly string[]): boolean {
  const [program = '', ...args] = /^(ba)?sh$/.test(words[0] ?? '') ? words.slice(1) : words;
  const name = path.basename(program);
  if (name === 'cmake') return !args.some((word) => /^(--(build|install|workflow)|-[EP])$/.test(word));
  return name === 'meson'
    ? args[0] === 'setup'
    : /^(configure|autoreconf|autoconf|autogen\.sh|mkdir)$/.test(name);
}

/** Each command of a leading `&&` chain as a line of its own, with the line that does all that follows it. */
export function leadingCommands(
  line: string,
  isWanted: (words: readonly string[]) => boolean = () => true,
): { command: string; rest: string }[] {
  const commands = [];
  let [setUp, start] = ['', 0];
  for (const each of parseShellLine(line)) {
    if (each.operator !== '&&' || !isSelfContained(each)) break;
    const command = line.slice(start, each.end - '&&'.length).trimStart();
    const program = each.words.find(({ raw }) => !/^\w+=/.test(raw));
    start = each.end;
    if (!program || SETS_UP_SHELL.test(program.text)) setUp += `${command}&& `;
    else if (!isWanted(each.words.slice(each.words.indexOf(program)).map(({ text }) => text))) break;
    else commands.push({ command: setUp + command, rest: setUp + line.slice(start) });
  }
  return commands;
}

type TreeListing = Map<string, fs.Stats>;

/** The entry's files are the regular files among `changed`, by their index. */
interface ConfiguredTree {
  /** The folder of the private copy, and of the build's broker, which is on its PATH. */
  root: string;
  broker: string;
  /** The part of the build command that is still to run. */
  rest: string;
  /** By their paths below that folder, with each folder ahead of its files. */
  changed: { name: string; mode: number; mtimeMs: number; linkTarget?: string; isFolder: boolean }[];
  removed: string[];
}

export class ConfiguredTrees {
  /** The number of cache hits. */
  reused = 0;
  private readonly store: Store;

  /** Only the commands that pass `isShared` are shared. By default all do. */
  constructor(
    folder: string,
    private readonly isShared?: (words: readonly string[]) => boolean,
  ) {
    this.store = new Store(folder);
  }

  /**
   * Restores or runs the leading commands of `line`, up to the first that compiles the project's code, and returns the
   * part that is still to run. `tools` are the variables that select the recipe's compiler, and `root` is the folder of the build's private copy.
   */
  async prepare(
    build: Build,
    root: string,
    line: string,
    tools: Environment,
    run: (line: string) => Promise<void>,
  ): Promise<string> {
    const broker = String(build.env.PGOKIT_BROKER);
    const key = { name: 'configured tree', inputs: { 'the tools': tools } };
    const found = this.store.get<ConfiguredTree>(key);
    if ('facts' in found) {
      restore(found, root, broker);
      if (found.facts.changed.length > 0) this.reused++;
      return found.facts.rest;
    }
    const commands = isWindows ? [] : leadingCommands(line, this.isShared);
    if (commands.length === 0) return line;
    const fresh = listing(root);
    let left = line;
    for (const [index, { command, rest }] of commands.entries()) {
      await run(command);
      left = rest;
      // The flags that `pgokit flags` gives differ in each build.
      if (projectCompiles(build).length === 0 && !build.tookFlags())
        this.save(key, { root, broker, rest }, fresh, listing(root));
      else {
        if (index === 0) this.save(key, { root, broker, rest: line }, fresh, fresh);
        break;
      }
    }
    return left;
  }

  private save(
    key: CacheKey,
    facts: Pick<ConfiguredTree, 'root' | 'broker' | 'rest'>,
    before: TreeListing,
    now: TreeListing,
  ): void {
    const { root } = facts;
    const changed = [...now].filter(([name, stats]) => {
      const old = before.get(name);
      return !old || fileVersion(old) !== fileVersion(stats);
    });
    const files = changed.flatMap(([name, stats], index) =>
      stats.isFile() ? [[index, path.join(root, name)] as const] : [],
    );
    this.store.delete(key);
    this.store.put<ConfiguredTree>(key, Object.fromEntries(files), {
      ...facts,
      changed: changed.map(([name, stats]) => ({
        ...{ name, mode: stats.mode, mtimeMs: stats.mtimeMs, isFolder: stats.isDirectory() },
        linkTarget: stats.isSymbolicLink() ? readLink(path.join(root, name)) : undefined,
      })),
      removed: [...before.keys()].filter((name) => !now.has(name)),
    });
  }
}

function listing(root: string, folder = '', found: TreeListing = new Map()): TreeListing {
  for (const { name: base } of readFolder(path.join(root, folder))) {
    const name = path.join(folder, base);
    const stats = fs.lstatSync(systemPath(path.join(root, name)));
    found.set(name, stats);
    if (stats.isDirectory()) listing(root, name, found);
  }
  return found;
}

/** Unlike `restoreStates`, this writes into another copy than the files came from, and so rewrites the root's path in them. */
function restore({ facts, files }: StoreEntry<ConfiguredTree>, root: string, broker: string): void {
  for (const name of facts.removed) remove(path.join(root, name));
  for (const [index, { name, mode, mtimeMs, linkTarget, isFolder }] of facts.changed.entries()) {
    const [file, saved] = [path.join(root, name), files[index]];
    if (isFolder) fs.chmodSync(systemPath(makeFolder(file)), mode | 0o700);
    else if (linkTarget !== undefined) {
      remove(file);
      fs.symlinkSync(systemPath(linkTarget.replace(facts.root, () => root)), systemPath(file));
    } else if (saved !== undefined) {
      copyBetweenTrees(saved, file, facts.root, root);
      if (fileHolds(file, [facts.broker])) copyBetweenTrees(file, file, facts.broker, broker);
      fs.chmodSync(systemPath(file), mode);
      // With new mtimes, make would find the files out of order and configure again.
      fs.utimesSync(systemPath(file), new Date(), mtimeMs / 1000);
    }
  }
}
