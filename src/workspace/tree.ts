import os from 'node:os';
import path from 'node:path';
import { remember } from '../base/collections.js';
import { escapeRegExp } from '../base/wording.js';
import { isInside, realPath } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { withSlashes } from '../system/platform.js';

/** Matches `folder` where it is a whole path or the start of one, but not the start of a longer name. */
export const folderPattern = (folder: string): RegExp =>
  new RegExp(`${escapeRegExp(folder)}(?![\\w.+~@%-]|[^\\x00-\\x7f])`, 'g');

/** A folder that is built in. It gives files names that hold in any other copy of the project. */
export class Tree {
  private readonly places: { folder: string; pattern: RegExp; label: string }[];
  private readonly realFolders = new Map<string, string>();

  constructor(
    readonly root: string,
    env: Environment,
  ) {
    const cargoHome = env.CARGO_HOME ?? path.join(env.HOME ?? os.homedir(), '.cargo');
    // On Windows a function's name may hold either spelling of the root, and has to get the same one back.
    const folders = { '<root>': root, '<cargo>': cargoHome, '<slashed-root>': withSlashes(root) };
    this.places = Object.entries(folders).map(([label, folder]) => ({
      folder,
      pattern: folderPattern(folder),
      label,
    }));
  }

  /** An absolute path with its folder's symlinks resolved. */
  locate(cwd: string, file: string): string {
    // Not path.resolve, which would drop `link/..` without looking at where the link goes.
    const spelled = path.isAbsolute(file) ? file : `${cwd}/${file}`;
    const folder = path.dirname(spelled);
    return path.join(
      remember(this.realFolders, folder, () => realPath(folder)),
      path.basename(spelled),
    );
  }

  holds(file: string): boolean {
    return isInside(this.root, file);
  }

  /** Relative to the root, if the file is inside it. */
  name(file: string): string {
    return this.holds(file) ? withSlashes(path.relative(this.root, file)) || '.' : this.portable(file);
  }

  /** The reverse of `name`. */
  path(name: string): string {
    return path.resolve(this.root, this.local(name));
  }

  /** A flag or a function's name, with labels in place of the folders that differ between checkouts. */
  portable(text: string): string {
    return this.places.reduce(
      (result, { folder, pattern, label }) =>
        result.includes(folder) ? result.replace(pattern, label) : result,
      text,
    );
  }

  /** The reverse of `portable`. */
  local(text: string): string {
    return this.places.reduce((result, { folder, label }) => result.replaceAll(label, () => folder), text);
  }
}
