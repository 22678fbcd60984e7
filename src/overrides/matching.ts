// Which overrides apply to which compile.
import picomatch from 'picomatch';
import satisfies from 'semver/functions/satisfies.js';
import type { Conditions, Override } from '../config/override.js';
import { canonicalArch, type Target } from '../toolchains/target.js';

/** One source in one compile. */
export interface CompiledSource {
  /** As `Tree.name` returns it. */
  file: string;
  crate?: string;
  language: string;
  compiler: string;
  version: string;
  target: Pick<Target, 'arch' | 'os'>;
}

/** Reduces a version to three numbers, including MSVC's `19.00.24215.1` and Rust's `1.96.0-nightly`. */
export function plainVersion(version: string): string {
  const [major = 0, minor = 0, patch = 0] = (/^\d+(\.\d+)*/.exec(version)?.[0] ?? '').split('.').map(Number);
  return `${major}.${minor}.${patch}`;
}

export function holds(when: Conditions, compile: CompiledSource): boolean {
  const allows = (names: readonly string[] | undefined, name: string) => names?.includes(name) ?? true;
  return (
    allows(when.compiler, compile.compiler) &&
    allows(when.arch?.map(canonicalArch), compile.target.arch) &&
    allows(when.os, compile.target.os) &&
    allows(when.language, compile.language) &&
    (when.version === undefined || satisfies(plainVersion(compile.version), when.version))
  );
}

export type FileTest = (source: Pick<CompiledSource, 'file' | 'crate'>) => boolean;

export const plainGlob = (pattern: string): string => pattern.replace(/^!/, '').replace(/^(\.\/)+/, '');

/** A pattern matches literally too, since file names may contain brackets. Cargo spells hyphens in crate names as `_`. */
export function patternTest(pattern: string): FileTest {
  const glob = plainGlob(pattern);
  const unescaped = glob.replace(/\\(.)/g, '$1');
  const matchesFile = picomatch(glob || '.', { dot: true, nonegate: true });
  // A bare `*` means the files in the root, not the crates of every dependency.
  const namesCrates = /^[\w*?-]+$/.test(glob) && /\w/.test(glob);
  const matchesCrate = namesCrates ? picomatch(glob.replaceAll('-', '_')) : () => false;
  return ({ file, crate }) =>
    [glob, unescaped].includes(file) || matchesFile(file) || (crate !== undefined && matchesCrate(crate));
}

export const isExclusion = (pattern: string): boolean => pattern.startsWith('!');

export interface Rule extends Override {
  /** For messages: `override 2` is the second override in the config. */
  label: string;
  selects: FileTest;
}

export const rulesOf = (overrides: readonly Override[]): Rule[] =>
  overrides.map((override, index) => {
    const wanted = override.files.filter((pattern) => !isExclusion(pattern)).map(patternTest);
    const unwanted = override.files.filter(isExclusion).map(patternTest);
    return {
      ...override,
      label: `override ${index + 1}`,
      selects: (source) => wanted.some((test) => test(source)) && !unwanted.some((test) => test(source)),
    };
  });
