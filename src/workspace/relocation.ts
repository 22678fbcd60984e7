// Rewrites the project's absolute path to the copy's, in the files that need it. Otherwise a configured makefile would
// build in the user's tree, and pip would install there.
// Only code is rewritten: build files, scripts, and what they include. A log or an expected output may contain the path
// too, but a workload that read different text in each copy would seem to behave differently.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { escapeRegExp } from '../base/wording.js';
import { realPath } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { withSlashes } from '../system/platform.js';
import type { FileItem } from './manifest.js';
import { folderPattern } from './tree.js';

/** Files in which a configure step, or a compiler's `-MD`, records the folder that it ran in. */
export const isBuildFile = (base: string): boolean =>
  /^(GNUmakefile|[Mm]akefile(\.\w+)?|config\.(status|mak|cache)|libtool)$|\.(mk|ninja|d|Po|Plo)$/.test(base);

/** The ways in which make, CMake, ninja and the shell include other files. Each pattern captures the file names. */
const INCLUSIONS = [
  /^[ \t]*(?:[-s]?include|subninja)[ \t(]([^\n#]*)/gm,
  /(?:^|[;&|({@]|\b(?:then|do|else)\b)[ \t]*(?:\.|source)[ \t]+([^\s;&|]+)/gm,
  /(?:make|MAKE[)}])[ \t](?:[^\n;&|]{0,200}?[ \t])?-f[ \t]*([^\s;&|]+)/g,
];
const VARIABLE = /\$\([^()]*\)|\$\{[^{}]*\}|\$\w+/g;
const ASSIGNMENT = String.raw`^[ \t]*(?:set\(|(?:export |override )?[\w.-]+[ \t]*[:?+]{0,2}=)`;
/** `/src` is a whole path in `-I/src` and `$(DESTDIR)/src`, and only the end of one in `$(TOP)/src` and `"$top"/src`. */
const PATH_START = String.raw`(?:(?<![\w.+~%)}*/-]|[\w)}]["'])|(?<=(?:^|[\s"'=,])-\w*["']?|DESTDIR[)}]|file://))`;

/** Converts to one character per byte, so that text in any encoding is preserved. */
const asBytes = (text: string) => Buffer.from(text).toString('latin1');

type RelocatedKind = 'build file' | 'script' | 'launcher';

export class Relocation {
  private readonly spellings: Buffer[];
  /** False for a top-level root such as `/app`, which in a script could as well be part of a URL. */
  private readonly isDistinctive: boolean;
  private readonly pattern: RegExp;
  private readonly assignment: RegExp;
  private readonly kinds = new Map<FileItem, RelocatedKind>();
  /** Text files that contain the root's path, and count as code only if something includes them. */
  private readonly undecided: { file: FileItem; base: string; assigns: boolean; includes: string[] }[] = [];
  private readonly included = new Set<string>();

  constructor(
    root: string,
    commands: readonly string[],
    env: Environment,
    private readonly isExcluded: (name: string) => boolean,
  ) {
    const spellings = unique([root, withSlashes(root), ...spellingsByLink(root, env)]);
    this.spellings = spellings.map((spelling) => Buffer.from(spelling));
    this.isDistinctive = path.dirname(path.dirname(root)) !== path.dirname(root);
    const anySpelling = spellings.map((spelling) => folderPattern(asBytes(spelling)).source).join('|');
    const whole = `(?=${anySpelling})${PATH_START}(?:${anySpelling})`;
    this.pattern = new RegExp(whole, 'gm');
    this.assignment = new RegExp(`${ASSIGNMENT}.*${whole}`, 'm');
    for (const command of commands) this.include(inclusionsIn(asBytes(command)));
  }

  /** Call once for each file that is small enough to be code. */
  inspect(file: FileItem, base: string, content: Buffer): void {
    const isScript = content[0] === 0x23 && content[1] === 0x21;
    const isCode = isScript || isBuildFile(base) || /^CMakeLists\.txt$|\.(sh|cmake)$/.test(base);
    const containsRoot = this.spellings.some((spelling) => content.includes(spelling));
    if (!containsRoot && (!isCode || file.installed)) return;
    if (content.includes(0)) {
      // On Windows, pip.exe is a launcher that ends with the path of its environment's Python.
      if (file.installed && base.endsWith('.exe')) this.kinds.set(file, 'launcher');
      return;
    }
    const text = content.toString('latin1');
    const includes = file.installed ? [] : inclusionsIn(text);
    if (isCode) this.include(includes);
    if (!containsRoot) return;
    if (file.installed || isBuildFile(base)) this.kinds.set(file, 'build file');
    else if (isScript && this.isDistinctive) this.kinds.set(file, 'script');
    else this.undecided.push({ file, base: asBytes(base), assigns: this.assignment.test(text), includes });
  }

  /** Call after the last `inspect`. Follows includes until no more files are found. */
  decide(): void {
    for (let known = -1; known < this.kinds.size;) {
      known = this.kinds.size;
      const patterns = [...this.included].flatMap((word) => namePattern(word) ?? []);
      for (const { file, base, assigns, includes } of this.undecided) {
        if (this.kinds.has(file)) continue;
        if (!this.included.has(base) && !(assigns && patterns.some((name) => name.test(base)))) continue;
        this.kinds.set(file, 'build file');
        this.include(includes);
      }
    }
  }

  applies(file: FileItem): boolean {
    return this.kinds.has(file);
  }

  /** Returns the file's content for the copy at `root`. */
  rewrite(file: FileItem, content: Buffer, root: string): Buffer {
    const [kind, text] = [this.kinds.get(file), content.toString('latin1')];
    const moved = text.replace(this.pattern, (found, at: number) => {
      if (kind === 'launcher' && !/#!"?$/.test(text.slice(Math.max(0, at - 3), at))) return found;
      // Excluded data is not in the copy, so a script's path to it must stay unchanged.
      const below = /^\/([^\s"'`;:|&<>()]+)/.exec(
        text.slice(at + found.length, at + found.length + 1024),
      )?.[1];
      if (kind === 'script' && below !== undefined && this.isExcluded(below)) return found;
      return asBytes(found.includes('\\') ? root : withSlashes(root));
    });
    return Buffer.from(moved, 'latin1');
  }

  private include(names: readonly string[]): void {
    for (const name of names) this.included.add(name);
  }
}

/** The base names of the files that `text` includes. */
function inclusionsIn(text: string): string[] {
  return INCLUSIONS.flatMap((inclusion) => [...text.matchAll(inclusion)])
    .flatMap(([, words = '']) => words.replace(VARIABLE, '*').split(/[\s"'()]+/))
    .map((word) => path.posix.basename(word))
    .filter(Boolean);
}

/** A pattern for a name with variables, such as `Make.$(ARCH)`. A name that is all variables matches nothing. */
function namePattern(word: string): RegExp | undefined {
  if (!word.includes('*') || !/\w/.test(word)) return undefined;
  return new RegExp(`^${word.split(/\*+/).map(escapeRegExp).join('.*')}$`);
}

/** The root as `pwd` prints it for a user who entered the project through a symlink. */
function spellingsByLink(root: string, { PWD }: Environment): string[] {
  if (PWD === undefined || !path.isAbsolute(PWD)) return [];
  const spelled = path.resolve(PWD, path.relative(realPath(PWD), root));
  return realPath(spelled) === root ? [spelled] : [];
}
