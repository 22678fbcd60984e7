// Decides what of a project goes into its private copy.
import fs from 'node:fs';
import path from 'node:path';
import picomatch from 'picomatch';
import type { Config } from '../config/schema.js';
import { isInside, realPath, statOf } from '../system/files.js';
import { isWindows } from '../system/platform.js';
import * as output from './build-output.js';

export type Item =
  | { type: 'folder'; name: string; stats: fs.Stats }
  | { type: 'link'; name: string; target: string }
  /** An `outdated` file may be a build's product, so the copy dates it back and the build makes it again. */
  | { type: 'file'; name: string; from: string; stats: fs.Stats; outdated: boolean };

export interface Survey {
  /** Each folder comes before what it holds. */
  items: Item[];
  /** Folders that are the top of a git work tree. */
  repositories: string[];
  leftOut: string[];
}

/** Links into these stay links. A link to anywhere else is copied, so that no build can write through it. */
const SYSTEM_FOLDERS = /^\/(usr|bin|sbin|lib\w*|etc|dev|proc|sys|nix)(\/|$)/;

/** `ownFolder` is pgokit's cache, which a project that is a home folder would hold. */
export function surveyProject(root: string, config: Config, ownFolder: string): Survey {
  const matcher = (globs: string[]) =>
    picomatch(
      globs
        .map((glob) => path.posix.normalize(glob).replace(/\/$/, ''))
        .flatMap((glob) => [glob, `${glob}/**`]),
      { dot: true },
    );
  const [isExcluded, isIncluded] = [matcher(config.exclude), matcher(config.include)];
  const includedBases = config.include.map((glob) => picomatch.scan(path.posix.normalize(glob)).base);
  const survey: Survey = { items: [], repositories: [], leftOut: [] };
  const sourceStems = new Set<string>();

  /** Inside a folder that is `unwanted`, only what `include` names is taken. */
  function visitFolder(folder: string, prefix: string, open: readonly string[], unwanted: boolean): void {
    const names = fs.readdirSync(folder).sort();
    for (const base of names) {
      const name = path.join(prefix, base);
      const dropped =
        !isIncluded(name) && (unwanted || isExcluded(name) || output.isConfigureLeftover(base, names));
      if (base === '.git') survey.repositories.push(prefix);
      else visit(path.join(folder, base), name, open, dropped);
    }
  }

  function visit(file: string, name: string, open: readonly string[], unwanted: boolean): void {
    const stats = fs.lstatSync(file, { throwIfNoEntry: false });
    if (
      unwanted &&
      !includedBases.some((base) => base === '' || isInside(name, base) || isInside(base, name))
    )
      return;
    if (stats?.isSymbolicLink()) visitLink(file, name, open, unwanted);
    else if (stats?.isDirectory()) {
      const isOutput =
        !isIncluded(name) && (file === ownFolder || output.isBuildFolder(file, fs.readdirSync(file)));
      if (isOutput && !path.basename(name).startsWith('.')) survey.leftOut.push(name);
      if (isOutput && !includedBases.some((base) => isInside(name, base))) return;
      survey.items.push({ type: 'folder', name, stats });
      visitFolder(file, name, [...open, file], unwanted || isOutput);
    } else if (stats?.isFile() && !unwanted) {
      sourceStems.add(output.sourceStem(name) ?? '');
      const outdated = !isIncluded(name) && output.isBinary(file, stats.mode);
      survey.items.push({ type: 'file', name, from: file, stats, outdated });
    }
  }

  function visitLink(link: string, name: string, open: readonly string[], unwanted: boolean): void {
    const spelled = fs.readlinkSync(link);
    const target = realPath(path.isAbsolute(spelled) ? spelled : `${path.dirname(link)}/${spelled}`);
    const keepAs = (to: string) => unwanted || survey.items.push({ type: 'link', name, target: to });
    const isPlain = !path.isAbsolute(spelled) && !path.join(path.dirname(name), spelled).startsWith('..');
    // Windows lets few users make links, so there they are all copied.
    if (isInside(root, target) && !isWindows) {
      const relative = path.relative(path.join(root, path.dirname(name)), target) || '.';
      keepAs(isPlain && isInside(root, link) ? spelled : relative);
    } else if (SYSTEM_FOLDERS.test(target) && !target.startsWith('/dev/shm/') && !SYSTEM_FOLDERS.test(root))
      keepAs(target);
    else if (open.some((folder) => isInside(target, folder))) survey.leftOut.push(name);
    else if (statOf(target)) visit(target, name, open, unwanted);
  }

  visitFolder(root, '', [root], false);
  // An object with no source may have come from a vendor, and stays.
  survey.items = survey.items.filter(
    (item) =>
      !(
        item.type === 'file' &&
        item.outdated &&
        output.isObjectFile(item.from) &&
        output.isNamedAfterSource(item.name, sourceStems)
      ),
  );
  return survey;
}
