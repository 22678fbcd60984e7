// Lets the builds of one search share what the first commands of a line such as `./configure && make` have made.
import fs from 'node:fs';
import path from 'node:path';
import { lastingCompiles } from '../../intercept/ledger.js';
import { makeFolder, remove } from '../../system/files.js';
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

type Listing = Map<string, fs.Stats>;

interface Configured {
  root: string;
  rest: string;
  /** By their paths below the root, with each folder ahead of its files. `copy` is a link's target. */
  made: { name: string; stats: fs.Stats; copy: string }[];
  removed: string[];
}

export class ConfiguredTrees {
  /** How many builds it has spared their first commands. */
  reused = 0;
  private readonly kept = new Map<string, Configured>();

  constructor(private readonly folder: string) {}

  /** Gives the part of `line` that is still to run. Builds with the same `tools` are configured alike. */
  async prepare(
    build: Build,
    line: string,
    tools: string,
    run: (line: string) => Promise<void>,
  ): Promise<string> {
    const { root } = build;
    const kept = this.kept.get(tools);
    if (kept) {
      restore(kept, root);
      this.reused++;
      return kept.rest;
    }
    const commands = isWindows ? [] : leadingCommands(line);
    if (commands.length === 0) return line;
    const fresh = listing(root);
    let [left, configured]: [string, Configured | undefined] = [line, undefined];
    for (const { command, rest } of commands) {
      await run(command);
      left = rest;
      if (lastingCompiles(build).length > 0) break;
      configured = this.capture(root, fresh, rest);
    }
    this.kept.set(tools, configured ?? { root, rest: line, made: [], removed: [] });
    return left;
  }

  private capture(root: string, fresh: Listing, rest: string): Configured {
    const [now, folder] = [listing(root), fs.mkdtempSync(path.join(makeFolder(this.folder), 'tree-'))];
    const changed = [...now].filter(([name, { ctimeMs }]) => fresh.get(name)?.ctimeMs !== ctimeMs);
    const made = changed.map(([name, stats], index) => {
      const [file, copy] = [path.join(root, name), path.join(folder, String(index))];
      if (stats.isFile()) fs.copyFileSync(file, copy, fs.constants.COPYFILE_FICLONE);
      return { name, stats, copy: stats.isSymbolicLink() ? fs.readlinkSync(file) : copy };
    });
    return { root, rest, made, removed: [...fresh.keys()].filter((name) => !now.has(name)) };
  }
}

function listing(root: string, folder = '', found: Listing = new Map()): Listing {
  for (const base of fs.readdirSync(path.join(root, folder))) {
    const name = path.join(folder, base);
    const stats = fs.lstatSync(path.join(root, name));
    found.set(name, stats);
    if (stats.isDirectory()) listing(root, name, found);
  }
  return found;
}

function restore({ root: oldRoot, made, removed }: Configured, root: string): void {
  for (const name of removed) remove(path.join(root, name));
  for (const { name, stats, copy } of made) {
    const file = path.join(root, name);
    if (stats.isDirectory()) makeFolder(file);
    else if (stats.isSymbolicLink()) {
      remove(file);
      fs.symlinkSync(
        copy.replace(oldRoot, () => root),
        file,
      );
    } else if (stats.isFile()) {
      copyBetweenTrees(copy, file, oldRoot, root);
      fs.chmodSync(file, stats.mode);
      // Otherwise make would find them out of order, and configure again.
      fs.utimesSync(file, stats.atimeMs / 1000, stats.mtimeMs / 1000);
    }
  }
}
