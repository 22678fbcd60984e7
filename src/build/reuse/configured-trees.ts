// Lets the builds of a search share the files that `./configure` makes in a build command like `./configure && make`.
import fs from 'node:fs';
import path from 'node:path';
import { projectCompiles } from '../../intercept/ledger.js';
import { Store, type CacheKey, type StoreEntry } from '../../store/store.js';
import { fileVersion } from '../../system/file-version.js';
import { makeFolder, remove } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { isWindows } from '../../system/platform.js';
import { isSelfContained, parseShellLine } from '../../system/shell-line.js';
import type { Build } from '../builder.js';
import { copyBetweenTrees } from './moving.js';

/** These change the shell itself, as a command of assignments alone does, so every later command needs them again. */
const SETS_UP_SHELL = /^(cd|pushd|popd|export|unset|set|\.|source|eval|exec|umask|ulimit|alias|trap)$/;

/** Each command of a leading `&&` chain as a line of its own, with the line that does all that follows it. */
export function leadingCommands(line: string): { command: string; rest: string }[] {
  const commands = [];
  let [setUp, start] = ['', 0];
  for (const each of parseShellLine(line)) {
    if (each.operator !== '&&' || !isSelfContained(each)) break;
    const command = line.slice(start, each.end - '&&'.length).trimStart();
    const program = each.words.find(({ raw }) => !/^\w+=/.test(raw));
    start = each.end;
    if (!program || SETS_UP_SHELL.test(program.text)) setUp += `${command}&& `;
    else commands.push({ command: setUp + command, rest: setUp + line.slice(start) });
  }
  return commands;
}

type TreeListing = Map<string, fs.Stats>;

/** The entry's files are the regular files among `changed`, by their index. */
interface ConfiguredTree {
  root: string;
  /** The part of the build command that is still to run. */
  rest: string;
  /** By their paths below the root, with each folder ahead of its files. */
  changed: { name: string; mode: number; mtimeMs: number; linkTarget?: string; isFolder: boolean }[];
  removed: string[];
}

export class ConfiguredTrees {
  /** The number of cache hits. */
  reused = 0;
  private readonly store: Store;

  constructor(folder: string) {
    this.store = new Store(folder);
  }

  /**
   * Restores or runs the leading commands of `line`, up to the first that compiles the project's code, and returns the
   * part that is still to run. `tools` are the variables that select the recipe's compiler.
   */
  async prepare(
    build: Build,
    line: string,
    tools: Environment,
    run: (line: string) => Promise<void>,
  ): Promise<string> {
    const { root } = build;
    const key = { name: 'configured tree', inputs: { 'the tools': tools } };
    const found = this.store.get<ConfiguredTree>(key);
    if ('facts' in found) {
      restore(found, root);
      this.reused++;
      return found.facts.rest;
    }
    const commands = isWindows ? [] : leadingCommands(line);
    if (commands.length === 0) return line;
    const fresh = listing(root);
    let left = line;
    for (const [index, { command, rest }] of commands.entries()) {
      await run(command);
      left = rest;
      if (projectCompiles(build).length === 0) this.save(key, root, fresh, listing(root), rest);
      else {
        if (index === 0) this.save(key, root, fresh, fresh, line);
        break;
      }
    }
    return left;
  }

  private save(key: CacheKey, root: string, before: TreeListing, now: TreeListing, rest: string): void {
    const changed = [...now].filter(([name, stats]) => {
      const old = before.get(name);
      return !old || fileVersion(old) !== fileVersion(stats);
    });
    const files = changed.flatMap(([name, stats], index) =>
      stats.isFile() ? [[index, path.join(root, name)] as const] : [],
    );
    this.store.delete(key);
    this.store.put<ConfiguredTree>(key, Object.fromEntries(files), {
      root,
      rest,
      changed: changed.map(([name, stats]) => ({
        ...{ name, mode: stats.mode, mtimeMs: stats.mtimeMs, isFolder: stats.isDirectory() },
        linkTarget: stats.isSymbolicLink() ? fs.readlinkSync(path.join(root, name)) : undefined,
      })),
      removed: [...before.keys()].filter((name) => !now.has(name)),
    });
  }
}

function listing(root: string, folder = '', found: TreeListing = new Map()): TreeListing {
  for (const base of fs.readdirSync(path.join(root, folder))) {
    const name = path.join(folder, base);
    const stats = fs.lstatSync(path.join(root, name));
    found.set(name, stats);
    if (stats.isDirectory()) listing(root, name, found);
  }
  return found;
}

/** Unlike `restoreStates`, this writes into another copy than the files came from, and so rewrites the root's path in them. */
function restore({ facts, files }: StoreEntry<ConfiguredTree>, root: string): void {
  for (const name of facts.removed) remove(path.join(root, name));
  for (const [index, { name, mode, mtimeMs, linkTarget, isFolder }] of facts.changed.entries()) {
    const [file, saved] = [path.join(root, name), files[index]];
    if (isFolder) makeFolder(file);
    else if (linkTarget !== undefined) {
      remove(file);
      fs.symlinkSync(
        linkTarget.replace(facts.root, () => root),
        file,
      );
    } else if (saved !== undefined) {
      copyBetweenTrees(saved, file, facts.root, root);
      fs.chmodSync(file, mode);
      // With new mtimes, make would find the files out of order and configure again.
      fs.utimesSync(file, new Date(), mtimeMs / 1000);
    }
  }
}
