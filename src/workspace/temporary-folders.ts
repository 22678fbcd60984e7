// Gives a stable name to the randomly named folders that a build creates in the temporary folder, as wheel builders do.
import os from 'node:os';
import path from 'node:path';
import { remember, unique } from '../base/collections.js';
import { escapeRegExp } from '../base/wording.js';
import { isInside, listFolder, realPath, statOf } from '../system/files.js';
import type { Environment } from '../system/host.js';

const LABEL = '<temporary>';

const parentsIn = (env: Environment): string[] =>
  unique([env.TMPDIR || os.tmpdir(), os.tmpdir(), '/tmp'].map(realPath));

/** The name of the folder directly below the temporary folder that `file` is in. */
export function temporaryFolderOf(file: string, env: Environment): string | undefined {
  const parent = parentsIn(env).find((each) => isInside(each, path.dirname(path.dirname(file))));
  return parent && path.relative(parent, file).split(path.sep)[0];
}

/** Replaces with one label every temporary folder that is created after this object. */
export class TemporaryFolders {
  private readonly pattern: RegExp;
  private readonly isFresh = new Map<string, boolean>();
  private readonly labelled = new Map<string, string>();
  private latest = LABEL;

  constructor(env: Environment) {
    const parents = parentsIn(env);
    this.pattern = new RegExp(`(?:${parents.map(escapeRegExp).join('|')})[/\\\\][^/\\\\\\s=,;"']+`, 'g');
    for (const parent of parents)
      for (const name of listFolder(parent)) this.isFresh.set(path.join(parent, name), false);
  }

  portable(text: string): string {
    const isFresh = (folder: string) =>
      remember(this.isFresh, folder, () => statOf(folder)?.isDirectory() ?? false);
    return text.replace(this.pattern, (folder) => (isFresh(folder) ? LABEL : folder));
  }

  /** As `portable`, for a file that `local` has to find again. */
  name(file: string): string {
    const name = this.portable(file);
    if (!name.startsWith(LABEL)) return name;
    this.labelled.set(name, file);
    this.latest = file.slice(0, file.length - name.length + LABEL.length);
    return name;
  }

  /** The reverse of `portable`. For an unknown name, the most recently used folder is the best guess. */
  local(text: string): string {
    return this.labelled.get(text) ?? text.replaceAll(LABEL, () => this.latest);
  }
}
