// Splits a GCC-style command into steps of one source each, so that each source can have its own flags.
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
import { runsNatively } from '../emulators.js';
import {
  FREESTANDING,
  FROM_STDIN,
  NO_C_LIBRARY,
  ownProfiling,
  unsupported,
  type Call,
  type Skip,
  type Source,
  type Step,
} from '../family.js';
import { canonicalArch, parseTriple, withWordSize } from '../target.js';
import * as gnu from './flags.js';
import { NO_INPUTS, splitBySource, type SourceArgument, type StepTraits } from '../arguments/planning.js';

/** `ignoreUnused` stops one step of a split command from warning about flags meant for another step. */
export function planGnu(call: Call, ignoreUnused: readonly string[], splitsSkipped = false): Step[] {
  const parsed = gnu.parseGnu(call.args);
  const sources = sourcesOf(parsed, path.basename(call.toolchain.path).includes('++'));
  const links = !hasFlag(parsed, /^-[cS]$/);
  const hasInputs = parsed.some(({ flag }) => flag === undefined || flag === '-l');
  if (!sources || hasFlag(parsed, gnu.MAKES_NO_CODE) || !(links ? hasInputs : sources.length > 0)) return [];

  const named = valuesOf(parsed, gnu.OUTPUT).at(-1);
  const objectOf = (source: Source) => stem(source) + (hasFlag(parsed, /^-S$/) ? '.s' : '.o');
  const common = describe(call, parsed);
  const whole: Step = {
    ...common,
    args: [...call.args],
    sources: sources.map(({ path, language }) => ({ path, language })),
    output: named ?? (links || !sources[0] ? defaultProgram(common) : objectOf(sources[0])),
    ...(links ? describeLink(parsed, sources) : { inputs: NO_INPUTS }),
  };
  // MinGW adds the extension to a name that has none.
  if (links && common.target.os === 'windows' && !common.target.msvc && !path.extname(whole.output))
    whole.output += '.exe';
  const paths = [whole.output, ...sources.map((source) => source.path)];
  if (whole.output === '-' || isConfigureCheck(call.cwd, paths)) return [{ ...whole, purpose: 'check' }];
  if (sources.some((source) => source.path === '-')) return [{ ...whole, skip: FROM_STDIN }];
  if (whole.freestanding) whole.skip ??= NO_C_LIBRARY;
  // One `-o` for several objects is an error, which the compiler should report itself.
  const isOneStep = links ? sources.length === 0 : sources.length === 1 || named !== undefined;
  if (isOneStep || (whole.skip && !splitsSkipped)) return [whole];

  const flags = flagsExcept(parsed, gnu.FOR_LINKER, gnu.OUTPUT, gnu.LANGUAGE, /^(-c|--)$/);
  const shared = [...flags, ...ignoreUnused, ...(links ? dependencyFlags(parsed, named) : [])];
  const partOf = links ? whole.output : undefined;
  const compile = (source: SourceArgument, index: number) => {
    const output = links ? `${whole.output}-${index}-${stem(source)}.pgokit.o` : objectOf(source);
    const language = source.forcedLanguage === undefined ? [] : ['-x', source.forcedLanguage];
    return { args: [...shared, '-c', ...language, source.path, '-o', output], output, partOf };
  };
  const link = { leading: ignoreUnused, rest: withoutFlag(parsed, gnu.LANGUAGE) };
  return splitBySource(whole, sources, compile, link);
}

const stem = (source: Source) => path.parse(source.path).name;

/** Undefined if the command precompiles a header. */
function sourcesOf(parsed: readonly Argument[], isCxxDriver: boolean): SourceArgument[] | undefined {
  const sources: SourceArgument[] = [];
  let forcedLanguage: string | undefined;
  for (const argument of parsed) {
    const { flag, value = '' } = argument;
    if (flag !== undefined && gnu.LANGUAGE.test(flag)) forcedLanguage = value === 'none' ? undefined : value;
    const found = flag === undefined ? gnu.languageOf(value, forcedLanguage) : undefined;
    if (found === 'header') return undefined;
    const language = found === 'c' && isCxxDriver && forcedLanguage === undefined ? 'cpp' : found;
    const isStream = /^\/dev\/(stdin|fd\/\d+)$/.test(value);
    if (language) sources.push({ path: isStream ? '-' : value, language, argument, forcedLanguage });
  }
  return sources;
}

function describe(call: Call, parsed: readonly Argument[]): StepTraits {
  const last = (pattern: RegExp) => withFlag(parsed, pattern).at(-1);
  const triple = last(/^--?target$/)?.value ?? call.toolchain.triple;
  const target = withWordSize(parseTriple(triple), last(/^-m(32|64)$/)?.flag);
  // Microsoft's libraries are located relative to its headers.
  const headers = target.msvc ? withFlag(parsed, /^-isystem$/) : [];
  // Several `-arch` make universal code, of which this machine runs its own slice.
  const slices = valuesOf(parsed, /^-arch$/).map((arch) => ({ ...target, arch: canonicalArch(arch) }));
  return {
    target: slices.find(runsNatively) ?? slices.at(-1) ?? target,
    targetArgs: [...withFlag(parsed, gnu.CHOOSES_TARGET), ...headers].flatMap(({ flag, value, words }) =>
      // The probe runs in another folder.
      value && flag && /^(--sysroot|-isysroot|-isystem|-B|-resource-dir)$/.test(flag)
        ? [flag, path.resolve(call.cwd, value)]
        : words,
    ),
    flags: spelledFlags(withoutFlag(parsed, gnu.OUTPUT, gnu.FOR_LINKER, gnu.DEPENDENCY_FILE, /^-c$/)),
    optimized: !/^(-O0)?$/.test(last(/^-O/)?.flag ?? ''),
    lto: last(/^-f(no-)?lto$/)?.flag === '-flto',
    skip: reasonToSkip(parsed),
  };
}

function reasonToSkip(parsed: readonly Argument[]): Skip | undefined {
  const own = ownProfiling(withFlag(parsed, gnu.OWN_PROFILING)[0]?.flag);
  if (own) return own;
  if (withFlag(parsed, /^-f(freestanding|hosted)$/).at(-1)?.flag === '-ffreestanding') return FREESTANDING;
  if (hasFlag(parsed, /^-(S|emit-llvm)$/))
    return unsupported('compiled to assembly or IR, for another tool to read');
  return undefined;
}

function describeLink(parsed: readonly Argument[], sources: readonly SourceArgument[]) {
  const compiled = new Set(sources.map(({ argument }) => argument));
  const passedOn = [
    ...valuesOf(parsed, /^-Wl,$/).flatMap((list) => list.split(',')),
    ...valuesOf(parsed, /^-Xlinker$/),
  ];
  const files = [
    ...parsed.flatMap((argument) => ((argument.flag ?? compiled.has(argument)) ? [] : argument.words)),
    ...passedOn.filter((word) => /^[^-].*\.[ao]$/.test(word)),
  ];
  const libraries = valuesOf(parsed, /^-l$/);
  const isPartial = hasFlag(parsed, /^-r$/) || passedOn.some((word) => /^(-r|--relocatable)$/.test(word));
  const isShared = hasFlag(parsed, /^(--?shared|-dynamiclib|-bundle)$/);
  // libtool links C++ with -nostdlib, but then names the C library explicitly.
  const namesLibc = [...libraries, ...passedOn].some((name) => /^(-l)?(c|msvcrt|ucrt|System)$/.test(name));
  return {
    inputs: { files, libraries, folders: valuesOf(parsed, /^(-L|--library-directory)$/) },
    link: isPartial ? 'partial' : isShared ? 'shared' : 'program',
    freestanding: !isPartial && hasFlag(parsed, /^-no(stdlib|defaultlibs|libc)$/) && !namesLibc,
  } satisfies Partial<Step>;
}

const defaultProgram = ({ target }: StepTraits) => (target.os === 'windows' ? 'a.exe' : 'a.out');

/** `-MD` derives its file name and make target from `-o`, which differs in the steps of a split command. */
function dependencyFlags(parsed: readonly Argument[], output: string | undefined): string[] {
  if (!hasFlag(parsed, /^-MM?D$/)) return [];
  const { dir, name } = path.parse(output ?? 'a.out');
  return [
    ...(hasFlag(parsed, /^-MF$/) ? [] : ['-MF', path.join(dir, `${name}.d`)]),
    ...(hasFlag(parsed, /^-M[TQ]$/) ? [] : ['-MQ', output ?? 'a.out']),
  ];
}
