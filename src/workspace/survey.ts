// Walks the project and decides what goes into its private copy.
// Build folders, caches and objects that are named after a source are left out, so that the build compiles everything.
// Other binaries are kept, but marked as outdated. A symlink that leads outside the project is replaced by a copy of
// its target, within the limits in outside-links.ts, so that no build can write through it.
import type fs from 'node:fs';
import path from 'node:path';
import picomatch from 'picomatch';
import type { Config } from '../config/schema.js';
import { linkStatOf, readFolder, readLink } from '../system/file-names.js';
import { isInside, realPath, statOf } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { Pace } from '../system/pace.js';
import { isWindows } from '../system/platform.js';
import { isInOutputBase } from './bazel.js';
import * as output from './build-output.js';
import { forEachItem, itemAt, newFile, newFolder, type FolderItem, type Item } from './manifest.js';
import * as outside from './outside-links.js';

/** Something that was left out of the copy although `exclude` does not name it. */
export interface Omission {
  name: string;
  reason: 'build-output' | 'cache' | 'holds-the-link' | 'private' | 'large';
}

export interface Survey {
  root: FolderItem;
  /** Folders that are the top of a git work tree. */
  repositories: string[];
  omissions: Omission[];
}

interface SurveyInput {
  root: string;
  config: Config;
  env: Environment;
  /** pgokit's own cache, which is inside the project if the project is a home folder. */
  ownFolder: string;
}

/** Settings that apply to everything below a folder. */
interface Scope {
  /** If set, only paths in `include` or in `named` are copied. */
  unwanted: boolean;
  named: readonly string[];
  installed: boolean;
  /** The root, and the targets of the links that led here. */
  reached: readonly string[];
}

interface OutsideLink {
  parent: FolderItem;
  name: string;
  target: string;
  scope: Scope;
}

export const surveyProject = (project: SurveyInput, pace: Pace): Promise<Survey> =>
  new Surveyor(project, pace).run();

/** Matches the paths that a glob matches, and everything below them. */
export function matcher(globs: readonly string[]): (name: string) => boolean {
  if (globs.length === 0) return () => false;
  const trimmed = globs.map((glob) => path.posix.normalize(glob).replace(/\/$/, ''));
  return picomatch([...trimmed, ...trimmed.map((glob) => `${glob}/**`)], { dot: true });
}

class Surveyor {
  private readonly survey: Survey = { root: newFolder(), repositories: [], omissions: [] };
  private readonly isExcluded: (name: string) => boolean;
  private readonly isIncluded: (name: string) => boolean;
  private readonly includedBases: string[];
  private readonly sourceStems = new Set<string>();
  private readonly waiting: OutsideLink[] = [];
  /** For each outside file or folder that has been copied, its path in the copy. */
  private readonly placed = new Map<string, string>();

  constructor(
    private readonly project: SurveyInput,
    private readonly pace: Pace,
  ) {
    const { exclude, include } = project.config;
    [this.isExcluded, this.isIncluded] = [matcher(exclude), matcher(include)];
    this.includedBases = include.map((glob) => picomatch.scan(path.posix.normalize(glob)).base);
  }

  async run(): Promise<Survey> {
    const { root } = this.project;
    const scope = { unwanted: false, named: [], installed: false, reached: [root] };
    await this.fill(this.survey.root, root, '', namesIn(root), scope);
    while (this.waiting.length > 0) {
      // Parent folders come first, so that a symlink to something inside one can point at its copy.
      const links = this.waiting.splice(0).sort((a, b) => a.target.length - b.target.length);
      for (const link of links) await this.follow(link);
    }
    forEachItem(this.survey.root, (item, base, parent) => {
      if (item.type !== 'file' || !item.outdated || !output.isObjectFile(item.from)) return;
      // An object with no source may have come from a vendor, and stays.
      if (output.isNamedAfterSource(base, this.sourceStems)) parent.entries.delete(base);
    });
    return this.survey;
  }

  private async fill(folder: FolderItem, from: string, prefix: string, names: string[], scope: Scope) {
    for (const base of names) {
      if (this.pace.isDue()) await this.pace.rest();
      const name = prefix === '' ? base : `${prefix}/${base}`;
      if (base === '.git') {
        this.survey.repositories.push(prefix);
        continue;
      }
      const unwanted = !this.wants(name, base, names, scope);
      if (unwanted && !this.leadsToWanted(name, scope)) continue;
      if (outside.holdsKeys(base) && this.isKeptPrivate(from, name, scope)) continue;
      const file = from + path.sep + base;
      const stats = linkStatOf(file);
      const inner = unwanted === scope.unwanted ? scope : { ...scope, unwanted };
      const item = stats?.isSymbolicLink()
        ? this.link(folder, file, name, inner)
        : stats?.isDirectory()
          ? await this.folder(file, name, stats, inner)
          : this.file(file, name, stats, inner);
      if (item) folder.entries.set(base, item);
    }
  }

  private wants(name: string, base: string, siblings: string[], { unwanted, named }: Scope): boolean {
    if (this.isIncluded(name)) return true;
    if (unwanted && !named.includes(name)) return false;
    return !this.isExcluded(name) && !output.isConfigureLeftover(base, siblings);
  }

  private leadsToWanted(name: string, { named }: Scope): boolean {
    return (
      this.includedBases.some((base) => base === '' || isInside(name, base) || isInside(base, name)) ||
      named.some((other) => isInside(name, other))
    );
  }

  /** A `.ssh` inside the project is a test fixture. Any other is copied only if `include` names it. */
  private isKeptPrivate(folder: string, name: string, { reached }: Scope): boolean {
    if (reached.length === 1 && folder !== outside.homeFolder(this.project.env)) return false;
    return !this.includedBases.some((base) => isInside(name, base));
  }

  private file(from: string, name: string, stats: fs.Stats | undefined, scope: Scope): Item | undefined {
    if (!stats?.isFile() || scope.unwanted) return undefined;
    if (scope.installed) return newFile(from, stats, false, true);
    const stem = output.sourceStem(name);
    if (stem !== undefined) this.sourceStems.add(stem);
    return newFile(from, stats, !this.isIncluded(name) && output.isBinary(from, stats.mode));
  }

  private async folder(from: string, name: string, stats: fs.Stats, scope: Scope): Promise<Item | undefined> {
    const placed = this.placed.get(from);
    if (placed !== undefined) return linkTo(placed, name);
    if (from === this.project.ownFolder) return undefined;
    const names = namesIn(from);
    const installed = scope.installed || output.isPythonEnvironment(names);
    const reason = installed || this.isIncluded(name) ? undefined : reasonToOmit(from, names);
    if (reason && !scope.unwanted) this.survey.omissions.push({ name, reason });
    if (reason && !this.includedBases.some((base) => isInside(name, base))) return undefined;
    const folder = newFolder(stats.mode);
    await this.fill(folder, from, name, names, { ...scope, installed, unwanted: scope.unwanted || !!reason });
    return folder;
  }

  private link(parent: FolderItem, link: string, name: string, scope: Scope): Item | undefined {
    const { root } = this.project;
    const spelled = readLink(link);
    const target = realPath(path.isAbsolute(spelled) ? spelled : `${path.dirname(link)}/${spelled}`);
    if (isInOutputBase(target) && !isInOutputBase(root)) return undefined;
    // Most Windows users may not create symlinks, so there the targets are always copied.
    if (isInside(root, target) && !isWindows) {
      if (scope.unwanted) return undefined;
      const isPlain = !path.isAbsolute(spelled) && !path.join(path.dirname(name), spelled).startsWith('..');
      return isPlain && isInside(root, link)
        ? { type: 'link', target: spelled }
        : linkTo(path.relative(root, target), name);
    }
    // Python finds its standard library relative to its real path.
    const isInterpreter = scope.installed && !isWindows && /\/bin\/(python|pypy)[\d.]*t?$/.test(name);
    if (isInterpreter || outside.isSystemPath(target, root))
      return scope.unwanted ? undefined : { type: 'link', target };
    if ([path.dirname(link), ...scope.reached].some((folder) => isInside(target, folder)))
      this.survey.omissions.push({ name, reason: 'holds-the-link' });
    else this.waiting.push({ parent, name, target, scope });
    return undefined;
  }

  /** The first symlink to an outside target becomes a copy of it. Later symlinks point at that copy. */
  private async follow(link: OutsideLink): Promise<void> {
    const { parent, name, target } = link;
    const stats = statOf(target);
    if (!stats) return;
    if (outside.isAmongKeys(target) && !this.includedBases.includes(name)) {
      this.survey.omissions.push({ name, reason: 'private' });
      return;
    }
    const placed = link.scope.unwanted ? undefined : this.placeOf(target);
    if (placed !== undefined) return void parent.entries.set(path.posix.basename(name), linkTo(placed, name));
    const scope = { ...link.scope, reached: [...link.scope.reached, target] };
    if (stats.isDirectory()) Object.assign(scope, await this.limitsOn(link));
    const item = stats.isDirectory()
      ? await this.folder(target, name, stats, scope)
      : this.file(target, name, stats, scope);
    if (!item) return;
    parent.entries.set(path.posix.basename(name), item);
    if (!scope.unwanted && !isWindows) this.placed.set(target, name);
  }

  private placeOf(target: string): string | undefined {
    for (let above = target; above !== path.dirname(above); above = path.dirname(above)) {
      const place = this.placed.get(above)?.concat(target.slice(above.length));
      if (place !== undefined && itemAt(this.survey.root, place)) return place;
    }
    return undefined;
  }

  /** From a home folder or a large folder, copies only the paths that the config mentions. */
  private async limitsOn({ name, target, scope }: OutsideLink): Promise<Partial<Scope>> {
    const { root, config, env } = this.project;
    if (scope.unwanted || this.isIncluded(name) || isInside(root, target)) return {};
    const named = outside.pathsNamedThrough(name, outside.wordsOf(config));
    const isHome = outside.isHomeFolder(target, env);
    if (!isHome && named.includes(name)) return {};
    if (!isHome && !(await outside.isLargeFolder(target, name, this.isExcluded, this.pace))) return {};
    this.survey.omissions.push({ name, reason: isHome ? 'private' : 'large' });
    return { unwanted: true, named };
  }
}

const namesIn = (folder: string) =>
  readFolder(folder)
    .map(({ name }) => name)
    .sort();

const linkTo = (place: string, name: string): Item => ({
  type: 'link',
  target: path.posix.relative(`/${path.posix.dirname(name)}`, `/${place}`) || '.',
});

function reasonToOmit(folder: string, names: string[]): Omission['reason'] | undefined {
  if (output.isBuildFolder(folder, names)) return 'build-output';
  return output.isTaggedAsCache(folder, names) ? 'cache' : undefined;
}
