import os from 'node:os';
import path from 'node:path';
import { remember } from '../base/collections.js';
import { escapeRegExp } from '../base/wording.js';
import { isInside, realPath } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { withSlashes } from '../system/platform.js';
import { outOfOutputBase } from './bazel.js';
import type { TemporaryFolders } from './temporary-folders.js';

/** Matches `folder` where it is a whole path or the start of one, but not the start of a longer name. */
export const folderPattern = (folder: string): RegExp =>
  new RegExp(`${escapeRegExp(folder)}(?![\\w.+~@%-]|[^\\x00-\\x7f])`, 'g');

/** Says that the build's commands see the copy at `from`, the path of the user's tree. pgokit itself does not. */
export interface Redirection {
  from: string;
  except: readonly string[];
}

/** nvcc hands its host compiler a source such as `/tmp/tmpxft_00001f40_00000000-6_app.cudafe1.cpp`. */
const NVCC_PROCESS_ID = /(?<=[/\\]tmpxft)_[0-9a-f]{8}_[0-9a-f]{8}/g;

/** A folder that a build runs in. Converts between its paths and names that are the same in every copy of the project. */
export class Tree {
  private readonly places: { folder: string; pattern: RegExp; label: string }[];
  private readonly realFolders = new Map<string, string>();

  constructor(
    readonly root: string,
    env: Environment,
    private readonly redirection?: Redirection,
    private readonly temporary?: TemporaryFolders,
    /** The copy of the Cargo or Go workspace around the root. */
    workspace?: string,
  ) {
    const cargoHome = env.CARGO_HOME ?? path.join(env.HOME ?? os.homedir(), '.cargo');
    // On Windows a function's profile name may contain the root with either kind of slash, and must round-trip.
    const folders = {
      '<root>': root,
      '<cargo>': cargoHome,
      '<slashed-root>': withSlashes(root),
      ...(workspace && { '<workspace>': workspace }),
    };
    this.places = Object.entries(folders).map(([label, folder]) => ({
      folder,
      pattern: folderPattern(folder),
      label,
    }));
  }

  /** An absolute path with its folder's symlinks resolved, as the build's commands see them. */
  locate(cwd: string, file: string): string {
    // Not path.resolve, which would drop `link/..` without looking at where the link goes.
    const spelled = path.isAbsolute(file) ? file : `${cwd}/${file}`;
    const folder = this.realFolder(path.dirname(spelled));
    return path.join(this.inCopy(folder), path.basename(spelled));
  }

  /** Translates a path through the user's tree into the copy's path. Returns any other path unchanged. */
  redirect(file: string): string {
    if (!this.redirection || this.holds(file)) return file;
    const named = path.join(this.realFolder(path.dirname(file)), path.basename(file));
    const real = this.inCopy(named) === named ? realPath(named) : named;
    return this.inCopy(real) === real ? file : this.inCopy(real) + (file.endsWith('/') ? '/' : '');
  }

  private realFolder(folder: string): string {
    return remember(this.realFolders, folder, () => {
      const { redirection } = this;
      if (!redirection || folder === path.dirname(folder)) return realPath(folder);
      // Resolve one component at a time, because the copy has folders and symlinks that the user's tree lacks.
      const named = path.join(this.realFolder(path.dirname(folder)), path.basename(folder));
      const real = realPath(this.inCopy(named));
      const isRedirected = this.inCopy(named) !== named && this.holds(real);
      return isRedirected ? path.join(redirection.from, path.relative(this.root, real)) : real;
    });
  }

  private inCopy(real: string): string {
    const { redirection } = this;
    if (!redirection || !isInside(redirection.from, real)) return real;
    if (redirection.except.some((part) => isInside(part, real))) return real;
    return path.join(this.root, path.relative(redirection.from, real));
  }

  holds(file: string): boolean {
    return isInside(this.root, outOfOutputBase(file, this.root));
  }

  /** Relative to the root, if the file is inside it. */
  name(given: string): string {
    const file = outOfOutputBase(given, this.root);
    if (this.holds(file)) return withSlashes(path.relative(this.root, file)) || '.';
    return this.temporary?.name(this.withLabels(file)) ?? this.withLabels(file);
  }

  /** The reverse of `name`. */
  path(name: string): string {
    return path.resolve(this.root, this.local(name));
  }

  /** A flag or a function's name, with labels in place of the folders that differ between checkouts. */
  portable(text: string): string {
    return this.temporary?.portable(this.withLabels(text)) ?? this.withLabels(text);
  }

  private withLabels(text: string): string {
    return this.places.reduce(
      (result, { folder, pattern, label }) =>
        result.includes(folder) ? result.replace(pattern, label) : result,
      outOfOutputBase(text, this.root).replace(NVCC_PROCESS_ID, ''),
    );
  }

  /** The reverse of `portable`. */
  local(text: string): string {
    return this.places.reduce(
      (result, { folder, label }) => result.replaceAll(label, () => folder),
      this.temporary?.local(text) ?? text,
    );
  }
}
