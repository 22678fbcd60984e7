// Parses the commands of ldc2, and of ldmd2, which passes every flag that DMD lacks on to ldc2.
import path from 'node:path';
import {
  argumentParser,
  filesOf,
  hasFlag,
  printArguments,
  spelledFlags,
  valuesOf,
  withFlag,
  withoutFlag,
  withBothDashes,
} from '../arguments/arguments.js';
import { isConfigureCheck } from '../configure-checks.js';
import { ownProfiling, type Call, type Source, type Step } from '../family.js';
import { parseTriple, withWordSize } from '../target.js';

export const parseLdc = argumentParser({
  separate: withBothDashes('mtriple march mcpu mattr gcc linker Xcc d-version relocation-model'),
  attachable: [...withBothDashes('of od'), '-I', '-J', '-L', '-P', '-Hf', '-Hd', '-Df', '-Dd', '-Xf'],
});

/** The arguments after this flag belong to the program that is run. */
export const RUN = /^--?run$/;

export function levelOf(args: readonly string[]): string | undefined {
  const flag = withFlag(parseLdc(args), /^--?O\w?$/).at(-1)?.flag;
  // For LDC, a bare -O means -O3.
  return flag && (flag.replace(/^-+O/, '') || '3');
}

export function planLdc(call: Call): Step[] {
  const parsed = parseLdc(call.args);
  const values = (pattern: RegExp) => valuesOf(parsed, pattern).map((value) => value.replace(/^=/, ''));
  const files = filesOf(parsed);
  if (files.length === 0 || files.includes('-') || hasFlag(parsed, /^--?o-$/)) return [];

  const isSource = (file: string) => /\.[dc]$|(^|\/)[^./]+$/.test(file);
  const sources = files
    .filter(isSource)
    .map((file): Source => ({ path: file, language: file.endsWith('.c') ? 'c' : 'd' }));
  const target = withWordSize(
    parseTriple(values(/^--?(mtriple|target)$/).at(-1) ?? call.toolchain.triple),
    withFlag(parsed, /^--?m(32|64)$/).at(-1)?.flag,
  );
  const kind = hasFlag(parsed, /^--?lib$/)
    ? 'archive'
    : hasFlag(parsed, /^-c$/)
      ? 'object'
      : hasFlag(parsed, /^--?shared$/)
        ? 'shared'
        : 'program';
  const folder = kind === 'object' || kind === 'archive' ? (values(/^--?od$/).at(-1) ?? '.') : '.';
  const defaultOutput = (file: string) => {
    const { dir, name } = path.parse(file);
    const names = { archive: `lib${name}.a`, object: `${name}.o`, shared: `lib${name}.so`, program: name };
    return path.join(folder, kind === 'object' && hasFlag(parsed, /^--?op$/) ? dir : '', names[kind]);
  };
  const named = values(/^--?of$/).at(-1);
  const output = named ?? defaultOutput(files[0] ?? '');
  const linkerWords = values(/^-L$/);
  const after = (prefix: string) =>
    linkerWords.flatMap((word) => (word.startsWith(prefix) ? word.slice(2) : []));
  const own = withFlag(parsed, /^--?(fprofile-(instr-|sample-)?(generate|use)|cov)$/)[0]?.flag;
  const isCheck = hasFlag(parsed, RUN) || isConfigureCheck(call.cwd, [output, ...files]);
  return [
    {
      args: [...call.args],
      sources,
      output,
      otherOutputs: kind === 'object' && named === undefined ? files.slice(1).map(defaultOutput) : [],
      inputs: {
        files: [
          ...files.filter((file) => !isSource(file)),
          ...linkerWords.filter((word) => /^[^-].*\.[ao]$/.test(word)),
        ],
        libraries: after('-l'),
        folders: after('-L'),
      },
      ...((kind === 'program' || kind === 'shared') && { link: kind }),
      target,
      targetArgs: printArguments(withFlag(parsed, /^--?(mtriple|target|m32|m64|gcc|linker)$/)),
      flags: spelledFlags(withoutFlag(parsed, /^(--?o[fd]|-L|-c)$/)),
      optimized: (levelOf(call.args) ?? '0') !== '0',
      skip: ownProfiling(own),
      ...(isCheck && { purpose: 'check' }),
    },
  ];
}
