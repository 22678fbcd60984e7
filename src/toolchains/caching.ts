// What a family tells the cache of compiles: everything that one compile's output depends on.
import type { Environment } from '../system/host.js';
import { wordList } from './arguments/arguments.js';

/** Thrown for a compile whose inputs or outputs are not all known. Its message is the reason that `explain` prints. */
export class Uncacheable extends Error {}

/** Parts of a cache key: JSON values, under names that read well before "changed". */
export type KeyParts = Record<string, unknown>;

/** The build around one compile. A path may be relative to the compile's folder. */
export interface CacheSite {
  /** All of the compiler's environment. */
  env: Environment;
  /** Its absolute path, as the build's commands see it. */
  locate: (file: string) => string;
  isInCopy: (file: string) => boolean;
  /** Replaces the path of the private copy by a label. */
  portable: (text: string) => string;
  /** Of the content. Empty if there is no such file. */
  digestOf: (file: string) => string;
  /** Takes what `locate` returns. In lower case, since some file systems ignore case. Empty if there is no such folder. */
  namesIn: (folder: string) => ReadonlySet<string>;
  /** Of the file and, for a program, the shared libraries that it loads. */
  programDigest: (file: string) => string;
  /** Whether an LTO object with this digest has come from, or gone into, the cache during this command. */
  isCachedObject: (digest: string) => boolean;
  /** For code that may read any of the project's files. Those with this suffix count only by their names. */
  projectDigest: (exceptSuffix: string) => string;
  /** Computes a value once for each command of pgokit. */
  once: <T>(key: unknown, compute: () => T) => T;
}

/** What a compile read, as the compiler spelled it in its dependency file. */
export interface Reads {
  files: string[];
  variables: string[];
  /** The files that the compiler's messages point into, and the numbers of the lines that they quote. */
  quoted?: string[];
  quotedLines?: number[];
}

export interface CachePlan {
  /** The parts of the key that are known before the compile. */
  inputs: KeyParts;
  /** The job's arguments, changed so that the compiler lists all that it reads. */
  args: readonly string[];
  /** The dependency file that the build asked for, which is one of the outputs. */
  dependencyFile?: string;
  /** One that only `args` asks for, and that is removed again. */
  ownDependencyFile?: string;
  /** Why the key may lack an input. Such a compile is reused only by trial builds, until the command ends. */
  incomplete?: string;
  /** Files that it may write besides the step's outputs and the dependency file. */
  sideOutputs: string[];
  /** The output may hold the copy's path in compressed or hashed form, and so serves only in that copy. */
  mayHidePath: boolean;
  /** Corrects the list in the dependency file. */
  completeReads?(files: readonly string[]): string[];
  /** Stands for the content of one of the project's files, where some edits cannot change the output. */
  digestOf?(file: string): string;
  /** The parts of the key, other than the contents of the files, that follow from what the compile reads. */
  inputsFrom?(reads: Reads): KeyParts;
}

/** Matches a whole text that is one of these patterns, which white space separates. */
export const anyOf = (patterns: string): RegExp => new RegExp(`^(?:${wordList(patterns).join('|')})$`);

export const variablesMatching = (env: Environment, pattern: RegExp): KeyParts =>
  Object.fromEntries(
    Object.keys(env)
      .filter((name) => pattern.test(name))
      .sort()
      .map((name) => [`$${name}`, env[name]]),
  );

/** The digests of the files among these words, as in `--extern a=liba.rmeta` or `-fsanitize-ignorelist=list.txt`. */
export const namedFiles = (words: readonly string[], site: CacheSite): KeyParts =>
  Object.fromEntries(
    words
      .flatMap((word) => [word, ...word.split(/[=,]/)])
      .flatMap((file) => {
        const digest = file === '' || file.startsWith('-') ? '' : site.digestOf(file);
        return digest === '' ? [] : [[site.portable(file), digest]];
      }),
  );
