// Splits a cl-style command into steps of one source each, so that each source can have its own flags.
import path from 'node:path';
import {
  flagsExcept,
  hasFlag,
  spelledFlags,
  valuesOf,
  withFlag,
  withoutFlag,
  type Argument,
} from '../arguments/arguments.js';
import { isConfigureCheck } from '../configure-checks.js';
import {
  FREESTANDING,
  FROM_STDIN,
  NO_C_LIBRARY,
  ownProfiling,
  type Call,
  type Language,
  type Step,
} from '../family.js';
import { OWN_PROFILING } from '../gnu/flags.js';
import { parseTriple, withWordSize } from '../target.js';
import * as cl from './flags.js';
import { isFreestanding, linkInputs, parseLink } from './link-arguments.js';
import { NO_INPUTS, splitBySource, type SourceArgument, type StepTraits } from '../arguments/planning.js';

export interface ClOptions {
  /** Flags that stop one step of a split command from warning about flags meant for another step. */
  ignoreUnused?: readonly string[];
  /** cl keeps the objects of a command that also links. clang-cl does so only with /Fo. */
  keepsObjects?: boolean;
}

const NAMES_FILES = /^(-c|--|-link|-o|-F[oe]:?|-T[cp]|-LDd?)$/;
const NOT_SHAPING = /^-(F[adpimRrS]:?|showIncludes.*|sourceDependencies.*|nologo|MP\d*)$/;

export function planCl(call: Call, { ignoreUnused = [], keepsObjects }: ClOptions = {}): Step[] {
  const parsed = cl.parseCl(call.args);
  const sources = sourcesOf(parsed);
  const links = !hasFlag(parsed, /^-c$/);
  const inputs = parsed.filter(({ flag }) => flag === undefined || /^-T[cp]$/.test(flag));
  if (hasFlag(parsed, cl.MAKES_NO_CODE) || (links ? inputs : sources).length === 0) return [];

  const objectName = valuesOf(parsed, links ? cl.OBJECT_NAME : /^-(Fo:?|o)$/).at(-1);
  const objectOf = (source: string) => outputName(objectName, source, '.obj');
  const whole: Step = {
    ...describe(call, parsed),
    args: [...call.args],
    sources: sources.map(({ path, language }) => ({ path, language })),
    ...(links
      ? describeLink(parsed, inputs, sources)
      : { output: objectOf(sources[0]?.path ?? ''), inputs: NO_INPUTS }),
  };
  const paths = [whole.output, ...sources.map((source) => source.path)];
  if (isConfigureCheck(call.cwd, paths)) return [{ ...whole, purpose: 'check' }];
  if (sources.some((source) => source.path === '-')) return [{ ...whole, skip: FROM_STDIN }];
  if (whole.freestanding) return [{ ...whole, skip: NO_C_LIBRARY }];
  // One object name for several sources is an error, which the compiler should report itself.
  const isRefused = sources.length > 1 && objectName !== undefined && !isFolder(objectName);
  if (sources.length === (links ? 0 : 1) || isRefused) return [whole];

  // /LD also chooses a C runtime, unless another flag does.
  const runtime = hasFlag(parsed, /^-LDd$/) && !hasFlag(parsed, /^-M[DT]d?$/) ? ['/MTd'] : [];
  const shared = [...flagsExcept(parsed, NAMES_FILES), ...runtime, ...ignoreUnused];
  const partOf = links && !keepsObjects && objectName === undefined ? whole.output : undefined;
  const compile = ({ argument, path: file }: SourceArgument, index: number) => {
    const output = partOf ? `${partOf}-${index}-${stem(file)}.pgokit.obj` : objectOf(file);
    const separator = argument.flag === undefined && cl.looksLikeFlag(file) ? ['--'] : [];
    return { args: [...shared, '/c', `/Fo${output}`, ...separator, ...argument.words], output, partOf };
  };
  return splitBySource(whole, sources, compile, {
    // The program would otherwise be named after the first object.
    leading: [...ignoreUnused, `/Fe${whole.output}`],
    rest: withoutFlag(parsed, /^-(T[CP]|Fo:?|Fe:?|o)$/),
  });
}

function sourcesOf(parsed: readonly Argument[]): SourceArgument[] {
  const named: Partial<Record<string, Language>> = { '-TC': 'c', '-Tc': 'c', '-TP': 'cpp', '-Tp': 'cpp' };
  const forced = named[withFlag(parsed, /^-T[CP]$/).at(-1)?.flag ?? ''];
  return parsed.flatMap((argument) => {
    const { flag, value } = argument;
    if (value === undefined) return [];
    const language = flag === undefined ? cl.languageOf(value, forced) : named[flag];
    return language ? [{ path: value, language, argument }] : [];
  });
}

const isFolder = (name: string) => name === '' || /[/\\]$/.test(name);
const stem = (file: string) => path.win32.parse(file).name;

/** /Fo and /Fe take a folder, a name without an extension, or a full name. */
function outputName(named = '', input: string, extension: string): string {
  if (isFolder(named)) return named + stem(input) + extension;
  return path.win32.extname(named) === '' ? named + extension : named;
}

function describe(call: Call, parsed: readonly Argument[]): StepTraits {
  const passedOn = valuesOf(parsed, /^-clang:$/).flatMap((word) => cl.parseCl([word]));
  const all = [...parsed, ...passedOn];
  const last = (pattern: RegExp) => withFlag(all, pattern).at(-1);
  const triple = last(/^--?target$/)?.value ?? call.toolchain.triple;
  // One /O may combine several letters, as in /O2y-. A digit after `b` is the inlining level.
  const levels = withFlag(all, /^-O/).flatMap(
    ({ flag = '' }) => flag.replace(/b\d/g, '').match(/[0-3dxstz]/g) ?? [],
  );
  return {
    target: withWordSize(parseTriple(triple), last(/^-m(32|64)$/)?.flag),
    targetArgs: [
      ...withFlag(parsed, cl.CHOOSES_TARGET),
      ...withFlag(passedOn, /^(--target|-m(32|64))$/),
    ].flatMap(({ flag = '', value, words }) =>
      // The probe runs in another folder.
      value && /^-(imsvc|winsysroot|winsdkdir|vctoolsdir|vfsoverlay)$/.test(flag)
        ? [flag, path.resolve(call.cwd, value)]
        : words,
    ),
    flags: spelledFlags(withoutFlag(parsed, NAMES_FILES, NOT_SHAPING)),
    optimized: /[^0d]/.test(levels.at(-1) ?? ''),
    lto: /^-(flto|GL)$/.test(last(/^-(f(no-)?lto|GL-?)$/)?.flag ?? ''),
    skip: ownProfiling(last(OWN_PROFILING)?.flag) ?? (last(/^-(ffreestanding|kernel)$/) && FREESTANDING),
  };
}

function describeLink(
  parsed: readonly Argument[],
  inputs: readonly Argument[],
  sources: readonly SourceArgument[],
): Pick<Step, 'output' | 'inputs' | 'link' | 'freestanding'> {
  const compiled = new Set(sources.map(({ argument }) => argument));
  const forLinker = parseLink(cl.linkerWordsOf(parsed));
  const isShared = hasFlag(parsed, /^-LDd?$/) || hasFlag(forLinker, /^-dll$/);
  const named = valuesOf(parsed, /^-(Fe:?|o)$/).at(-1);
  const linked = [...inputs.filter((input) => !compiled.has(input)), ...forLinker];
  return {
    output:
      valuesOf(forLinker, /^-out$/).at(-1) ??
      outputName(named, inputs[0]?.value ?? '', isShared ? '.dll' : '.exe'),
    inputs: linkInputs(linked),
    freestanding: isFreestanding(linked),
    link: isShared ? 'shared' : 'program',
  };
}
