// What `init` reads a project through, and what it suggests for one.
import path from 'node:path';
import * as z from 'zod';
import { Failure } from '../../base/diagnostic.js';
import { findProgram, isFile, listFolder, readText, searchFolders } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { isWindows } from '../../system/platform.js';
import { parseShellLine } from '../../system/shell-line.js';

export interface Suggestion {
  system: string;
  build: string;
  /** Extends `build` with what only some workloads need, such as a benchmark that is off by default. */
  buildFor?(workloads: readonly string[]): string;
  test?: string;
  /** Best first. */
  workloads: string[];
  /** The suggested workload that is merely a test suite, if it differs from `test`. */
  suite?: string;
  /** The command that starts the project's program, for the examples in the config. */
  program?: string;
  artifacts?: string[];
  /** Set if the build makes a package. `enter` is prefixed to a workload, so that it finds what `setup` installed. */
  install?: { setup: string; enter: string };
}

export const JOBS = isWindows ? '-j%NUMBER_OF_PROCESSORS%' : '-j"$(getconf _NPROCESSORS_ONLN)"';
export const BENCHMARK_TARGET = String.raw`(?:run[-_])?(?:bench(?:marks?)?|perf)`;

/** Whether every shell takes this as one word. No other name from a project's files is written into a command. */
export const isPlainWord = (word: string): boolean => /^\w[\w.+/-]*$/.test(word);

/** The folder of a build that `generator` configures: the one in which `line` then builds. Default: `build`. */
export function buildFolderIn(line: string, generator: 'cmake' | 'meson'): string {
  let cwd = '.';
  let isConfigured = false;
  for (const command of parseShellLine(line)) {
    const words = command.words.map(({ raw }) => raw);
    const after = (word: string) => (words.includes(word) ? words[words.indexOf(word) + 1] : undefined);
    cwd = path.posix.join(cwd, after('cd') ?? '.');
    isConfigured ||= words.includes(generator);
    const runsBuildTool = words.some((word) => /^(g?make|ninja|compile)$/.test(word));
    const folder = runsBuildTool ? (after('-C') ?? '.') : after('--build');
    if (isConfigured && folder !== undefined && !folder.startsWith('-')) return path.posix.join(cwd, folder);
  }
  return 'build';
}

export class Folder {
  constructor(
    readonly root: string,
    private readonly env: Environment,
  ) {}

  /** The text of the first of these that exists. */
  read(...names: string[]): string | undefined {
    const file = names.map((name) => path.join(this.root, name)).find(isFile);
    return file && readText(file);
  }

  /** Concatenates this file from the root and its direct subfolders, where tests and benchmarks usually are. */
  readAll(name: string): string {
    return ['', ...listFolder(this.root)]
      .map((folder) => this.read(path.join(folder, name)) ?? '')
      .join('\n');
  }

  /** A missing file reads as an empty one. */
  manifest<T>(name: string, parse: (text: string) => unknown, shape: z.ZodType<T>): T {
    const text = this.read(name);
    try {
      return shape.parse(text === undefined ? {} : parse(text));
    } catch (cause) {
      const detail = cause instanceof z.ZodError ? z.prettifyError(cause) : (cause as Error).message;
      throw new Failure('bad-manifest', `${name} cannot be read.`, 'Correct it.', detail);
    }
  }

  /** On Windows, CMake and Meson would choose cl.exe, which cannot be profiled. Undefined where the choice can stay. */
  compilersToName(): { c: string; cpp: string } | undefined {
    if (!isWindows || this.env.CC) return undefined;
    const has = (name: string) => findProgram(name, searchFolders(this.env.PATH)) !== undefined;
    // eslint-disable-next-line no-restricted-syntax -- These are the names of programs, for the user's command.
    return has('gcc') && !has('clang-cl') ? { c: 'gcc', cpp: 'g++' } : { c: 'clang-cl', cpp: 'clang-cl' };
  }
}
