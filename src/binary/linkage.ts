// What an ELF file needs from the system that it runs on, and what it offers to others.
import { Failure } from '../base/diagnostic.js';
import { isLinked } from './binaries.js';
import { elfHeader } from './elf.js';
import { wholeFile } from './extents.js';
import type { Environment } from '../system/host.js';
import { tellingLines } from '../system/logs.js';
import { ask } from '../system/processes.js';

export interface Linkage {
  /** All that readelf printed. */
  text: string;
  libraries: string[];
  /** Such as `GLIBC_2.34`. */
  versions: string[];
  runPaths: string[];
  interpreter: string | undefined;
  /** The size of each symbol that other files can bind to. One that has a version is named with it. */
  exports: Map<string, string>;
  /** Without their versions. */
  imports: Set<string>;
  /** Its start-up code is glibc's, which leaves a note in every program. */
  usesGlibc: boolean;
}

export const isElfImage = (file: string): boolean =>
  isLinked(file) && elfHeader(wholeFile(file)) !== undefined;

/** For an object too. `subject` is what an error says cannot be checked. */
export async function linkageOf(file: string, env: Environment, subject = file): Promise<Linkage> {
  const table = isLinked(file) ? '--dyn-syms' : '--syms';
  const {
    status,
    stdout: text,
    stderr,
  } = await ask(['readelf', '-hldnVW', table, file], {
    env: { ...env, LC_ALL: 'C' },
  });
  if (status !== 0) {
    const message = `${subject} cannot be checked, as readelf ended with status ${status}.`;
    throw new Failure(
      'tool-missing',
      message,
      'Install it: on Debian, the package binutils.',
      tellingLines(stderr),
    );
  }
  const all = (pattern: RegExp) => [...text.matchAll(pattern)].map(([, found = '']) => found);
  const symbols = [...text.matchAll(/^ *\d+: \w+ +(\w+) \w+ +(?:GLOBAL|WEAK) +DEFAULT +(\w+) (\S+)/gm)].map(
    ([, size = '', section, name = '']) => ({ name, size, isDefined: section !== 'UND' }),
  );
  return {
    text,
    libraries: all(/\(NEEDED\).*?\[(.*)\]$/gm),
    versions: all(/Name: (\S+) +Flags: none +Version/g),
    runPaths: all(/\(R(?:UN)?PATH\).*?\[(.*)\]$/gm).flatMap((list) => list.split(':')),
    interpreter: all(/\[Requesting program interpreter: (.*)\]$/gm)[0],
    exports: new Map(symbols.flatMap(({ name, size, isDefined }) => (isDefined ? [[name, size]] : []))),
    imports: new Set(symbols.flatMap(({ name, isDefined }) => (isDefined ? [] : name.replace(/@.*/, '')))),
    usesGlibc: text.includes('NT_GNU_ABI_TAG'),
  };
}
