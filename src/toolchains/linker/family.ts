// GNU ld, gold, lld and mold, when a build calls them directly.
import path from 'node:path';
import {
  argumentParser,
  filesOf,
  hasFlag,
  insertBefore,
  valuesOf,
  withBothDashes,
} from '../arguments/arguments.js';
import { linkerStep } from '../arguments/planning.js';
import { gnuResponseFiles } from '../arguments/response-files.js';
import type { Call, Family, Step } from '../family.js';
import { HOST_TRIPLE } from '../target.js';

export const parseLinker = argumentParser({
  separate: [
    ...['-e', '-z', '-h', '-R', '-b', '-u', '-y', '-F', '-f', '-I', '-m'],
    ...withBothDashes(`output library library-path entry soname rpath rpath-link dynamic-linker script Map plugin
      plugin-opt version-script dynamic-list sysroot wrap undefined defsym format oformat hash-style mllvm
      exclude-libs dependency-file retain-symbols-file just-symbols flavor`),
  ],
  attachable: ['-o', '-l', '-L', '-T'],
});

const EMULATED_ARCHS: [RegExp, string][] = [
  [/x86_64/, 'x86_64'],
  [/i386$/, 'x86'],
  [/aarch64/, 'aarch64'],
];

const C_LIBRARY = /^-lc$|(^|\/)libc\.(a|so[.\d]*)$/;

function plan(call: Call): Step[] {
  const parsed = parseLinker(call.args);
  const files = filesOf(parsed);
  if (files.length === 0 || hasFlag(parsed, /^--(version|help)$/)) return [];
  const output = valuesOf(parsed, /^(-o|--?output)$/).at(-1) ?? 'a.out';
  const link = hasFlag(parsed, /^(-r|-i|-Ur|--relocatable)$/)
    ? 'partial'
    : hasFlag(parsed, /^--?(shared|Bshareable)$/)
      ? 'shared'
      : 'program';
  const emulation = valuesOf(parsed, /^-m$/).at(-1) ?? '';
  const arch = EMULATED_ARCHS.find(([pattern]) => pattern.test(emulation))?.[1];
  const inputs = {
    files,
    libraries: valuesOf(parsed, /^(-l|--?library)$/),
    folders: valuesOf(parsed, /^(-L|--?library-path)$/),
  };
  const freestanding = link === 'program' && !call.args.some((word) => C_LIBRARY.test(word));
  return [linkerStep(call, arch, { output, inputs, link, freestanding })];
}

export const linker: Family = {
  name: 'linker',
  commands: /^([\w.]+-){0,4}(ld(\.(bfd|gold|lld|mold))?|mold)(-\d+)?$/,
  languages: [],
  responseFiles: gnuResponseFiles,

  async identify(ask, file) {
    const banner = (await ask(['--version'])).stdout.split('\n')[0] ?? '';
    const version = /(?:GNU ld|GNU gold|LLD|^mold)\b.*?(\d+\.\d+(?:\.\d+)?)/.exec(banner)?.[1];
    const triple = /^(\w+-.*\w)-ld/.exec(path.basename(file))?.[1] ?? HOST_TRIPLE;
    return version ? { version, triple } : undefined;
  },

  plan,
  addFlags: (args, flags) => [...args, ...flags],
  // crtend.o terminates the unwind tables, so no object may follow it.
  addLinkerWords: (args, words) => insertBefore(args, words, /crt(endS?|n)\.o$/),
};
