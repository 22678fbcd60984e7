// The inputs and outputs of a compile by GCC or Clang, for the cache of compiles.
import fs from 'node:fs';
import path from 'node:path';
import { sha256 } from '../../base/digest.js';
import { findProgram, isFile, isScript, searchFolders } from '../../system/files.js';
import { withTemporaryFolder, type Environment } from '../../system/host.js';
import {
  filesOf,
  hasFlag,
  insertBefore,
  printArguments,
  valuesOf,
  withFlag,
  withoutFlag,
  type Argument,
} from '../arguments/arguments.js';
import { gnuResponseFiles } from '../arguments/response-files.js';
import {
  anyOf,
  namedFiles,
  Uncacheable,
  variablesMatching,
  type CachePlan,
  type CacheSite,
} from '../caching.js';
import type { Job } from '../family.js';
import { ignoresComments, withoutCommentText } from './comments.js';
import { DEPENDENCY_FILE, LANGUAGE, OUTPUT, parseGnu } from './flags.js';
import { surveyHeaders } from './headers.js';

/** The kinds of flag that read and write no files, apart from those that the key has. */
const UNDERSTOOD = anyOf(String.raw`
  -[cowxBDFILUls] -[fgmO].* -W(?![ap],).* -M(M?D|[FTQP]) -i(nclude|macros|system|quote|dirafter|sysroot) --
  -Wp,(-[DU][^,]*|-MM?D,[^,]+)(,-[DU][^,]*)* -Wa,(--noexecstack|--gdwarf[\w-]*|-m[\w=+-]+)
  --?(std|stdlib|target|specs|sysroot|gcc-toolchain|rtlib|pedantic|pedantic-errors|ansi|param|coverage)
  -arch -pipe -pthreads? -nostd\w+\+* -undef -trigraphs -Qunused-arguments -no-canonical-prefixes
  -static.* -shared.* -rdynamic -(no-)?pie -Xlinker`);
/** The exceptions among them: modules, plugins, reports, and profiles that are found by their folder. */
const NOT_UNDERSTOOD = anyOf(String.raw`
  -f(?!no-).*(module|plugin|optimization-record).* -gmodules -gen-.* -fpch-.* -frepo -f(openmp-targets|offload|sycl).*
  -fdump-(?!ipa-profile).* -f(opt-info|time-|callgraph-info|proc-stat|save-|deps-|stats-file|crash-diagnostics).*
  -fdiagnostics-(format|add-output|set-output).* -f(thinlto-index|thin-link|compare-debug).*
  -fauto-profile -fbranch-probabilities -fprofile-(dir|note).* -mllvm\s-.*(output|file|dir|load).*`);

/** From the sections on the environment in the manuals of GCC and Clang. The locale can choose the source's encoding. */
export const VARIABLES = anyOf(String.raw`
  CPATH (C|CPLUS|OBJC|OBJCPLUS)_INCLUDE_PATH (EXTERNAL_)?INCLUDE COMPILER_PATH GCC_EXEC_PREFIX GCC_COMPARE_DEBUG
  DEPENDENCIES_OUTPUT SUNPRO_DEPENDENCIES CCC_\w+ CLANG_\w+ SDKROOT DEVELOPER_DIR \w+_DEPLOYMENT_TARGET
  LANG LC_ALL LC_CTYPE LD_PRELOAD`);

const SEARCHED = /^-(I|F|isystem|iquote|idirafter)$/;
/** These may change which programs the driver runs, where they look for headers, or what `native` stands for. */
const FOR_THE_DRIVER =
  /^(-(B|m(?!llvm).*|nostd.*|std.*|specs|target|arch|isysroot|f(no-)?integrated-as)|--(?!param).+)$/;
/** pgokit gives them to a Clang that does not read SOURCE_DATE_EPOCH. */
const isDate = ({ flag, value = '' }: Argument) => flag === '-D' && /^__(DATE|TIME)__=/.test(value);

export async function planGnuCaching(job: Job, site: CacheSite): Promise<CachePlan> {
  const { step, toolchain, args } = job;
  const parsed = parseGnu(args);
  const [source] = step.sources;
  if (step.link || !source) throw new Uncacheable('it links');
  const isCode = source.language === 'c' || source.language === 'cpp';
  if (filesOf(parsed).length > 1 || !isCode || !/\.(c|cc|cp|cxx|cpp|c\+\+|mm?)$/i.test(source.path))
    throw new Uncacheable('it does not compile one C or C++ source');
  const odd = parsed.find(({ flag, words }) => flag !== undefined && !isUnderstood(flag, words));
  if (odd) throw new Uncacheable(`it has the flag ${odd.flag}`);

  const stem = step.output.slice(0, step.output.length - path.extname(step.output).length);
  // With no value, GCC reads the counts beside the object, and Clang a file of a fixed name.
  const profiles = withFlag(parsed, /^-fprofile-(instr-)?use$/).map(
    ({ value }) => value ?? (toolchain.family.profiling?.format === 'gcov' ? `${stem}.gcda` : ''),
  );
  if (profiles.some((file) => site.digestOf(file) === ''))
    throw new Uncacheable('its profile is not a single file');

  const driver = await askDriver(job, parsed, site);
  const dates = printArguments(parsed.filter(isDate));
  const recordsMacros = hasFlag(parsed, /^-(g(gdb)?3|fdebug-macro|[fg]record-(command-line|gcc-switches))$/);
  const flags = parsed.filter((argument) => recordsMacros || !isDate(argument));
  // A macro whose value is a path in the copy puts that path into the code.
  const spelled = flags.map(({ flag, words }) =>
    /^(-D|-Wp,)$/.test(flag ?? '') ? words : words.map(site.portable),
  );
  const search = {
    folders: [...valuesOf(parsed, SEARCHED), ...driver.folders],
    preamble: [
      ...valuesOf(flags, /^(-D|-Wp,)$/).map((macro) => `#define ${macro}`),
      ...valuesOf(parsed, /^-i(nclude|macros)$/).map((file) => `#include "${file}"`),
    ].join('\n'),
  };
  const notNamingInputs = [OUTPUT, DEPENDENCY_FILE, LANGUAGE, /^-([DUl]|Wp,|f(profile|dump)-.*)$/];
  return {
    inputs: {
      'the compiler': driver.files.map(site.programDigest),
      'the flags': [spelled, driver.description],
      'the profile': [...profiles, ...valuesOf(parsed, /^-fprofile-(?!generate|instr-generate|prefix)/)].map(
        site.digestOf,
      ),
      ...namedFiles(valuesOf(withoutFlag(parsed, ...notNamingInputs), /^-/), site),
      ...variablesMatching(site.env, VARIABLES),
    },
    ...listingAllHeaders(args, parsed, stem),
    sideOutputs: ['dwo', 'su', 'gcno'].map((suffix) => `${stem}.${suffix}`),
    mayHidePath:
      !hasFlag(parsed, /^-fmacro-prefix-map$/) ||
      hasFlag(
        parsed,
        /^-(flto|gz|f(cs-)?profile-.*|fdump-.*|fembed-.*|fsanitize|funique-.*|frandom-seed|-coverage)$/,
      ),
    // A script in front of GCC's compiler proper is identified by its text and by the driver that runs it.
    incomplete: scriptAmong(driver.files.filter((file) => !/^cc1(plus)?$/.test(path.basename(file)))),
    ...(ignoresComments(parsed, driver.description.join(' ')) && {
      digestOf: (file) => codeDigest(file, site),
    }),
    inputsFrom({ files }) {
      const { found, usesDate } = surveyHeaders(files, search, site);
      const date = site.env.SOURCE_DATE_EPOCH;
      if (usesDate && date === undefined) throw new Uncacheable('it uses the time of day');
      return {
        'the set of headers on its search path': sha256(found.join()),
        'the date': usesDate && [date, dates],
      };
    },
  };
}

/** A script may read any file or variable, and run a program that the key does not have. Returns that as a reason. */
export function scriptAmong(programs: readonly string[]): string | undefined {
  const script = programs.find(isScript);
  return script && `it runs ${path.basename(script)}, which is a script`;
}

/** A dependency file also lists files that are not code, such as a sanitizer's list of exceptions. */
function codeDigest(file: string, site: CacheSite): string {
  const digest = site.digestOf(file);
  if (digest === '' || !/\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|ipp|tcc)$/.test(file)) return digest;
  return site.once(`code of ${digest}`, () =>
    sha256(withoutCommentText(fs.readFileSync(site.locate(file), 'latin1'))),
  );
}

export function isUnderstood(flag: string, words: readonly string[]): boolean {
  const spelled = flag === '-Wp,' || flag === '-Wa,' ? words.join('') : flag;
  const isInSysroot = SEARCHED.test(flag) && /^(-\w+? ?)(=|\$SYSROOT)/.test(words.join(' '));
  return UNDERSTOOD.test(spelled) && !NOT_UNDERSTOOD.test(words.join(' ')) && !isInSysroot;
}

/** `-MMD` leaves out system headers, so it becomes `-MD`. The build's own dependency file then lists them too. */
function listingAllHeaders(given: readonly string[], parsed: readonly Argument[], stem: string) {
  const args = given.map((word) => word.replace(/^(-Wp,)?-MMD(?=,|$)/, '$1-MD'));
  const passedOn = valuesOf(parsed, /^-Wp,$/).flatMap((list) => /^-MM?D,([^,]+)/.exec(list)?.[1] ?? []);
  const named = [...valuesOf(parsed, /^-MF$/), ...passedOn].at(-1);
  if (passedOn.length > 0 || hasFlag(parsed, /^-MM?D$/))
    return { args, dependencyFile: named ?? `${stem}.d` };
  const ownDependencyFile = `${stem}.pgokit-reads`;
  return { args: insertBefore(args, ['-MD', '-MF', ownDependencyFile], /^--$/), ownDependencyFile };
}

interface DriverReport {
  /** The commands that it runs, in which `native` is spelled out. */
  description: string[];
  /** The driver, the programs that it runs, and its files of specs or configuration. */
  files: string[];
  /** The header search path, including the folders that do not exist yet. */
  folders: string[];
}

/** The compile's own, for a question to its compiler that gets past the shims and is answered in English. */
export const questionEnvironment = (cwd: string, site: CacheSite): Environment => ({
  ...site.env,
  PWD: cwd,
  LC_ALL: 'C',
  PGOKIT_INSIDE: '1',
  // Clang would repeat it in its answer, and it matters only to files that use the date.
  SOURCE_DATE_EPOCH: undefined,
});

/** Compiles an empty file with `-v`, once for all the compiles that have the same folder and target. */
export function askDriver({ toolchain, cwd, step }: Job, parsed: readonly Argument[], site: CacheSite) {
  const flags = printArguments(withFlag(parsed, FOR_THE_DRIVER));
  const env = questionEnvironment(cwd, site);
  const name = step.sources[0]?.language === 'cpp' ? 'empty.cpp' : 'empty.c';
  const key = [toolchain.id, toolchain.path, cwd, flags, name, env.PATH, variablesMatching(env, VARIABLES)];
  return site.once(key, () =>
    withTemporaryFolder('driver', async (scratch): Promise<DriverReport> => {
      const [source, object] = [path.join(scratch, name), path.join(scratch, 'empty.o')];
      fs.writeFileSync(source, '');
      const { status, stderr } = await toolchain.ask(
        [...flags, '-v', '-pipe', '-c', source, '-o', object],
        cwd,
        env,
      );
      const text = stderr.replaceAll('\r', '');
      const [list, listed] =
        /^#include "\.\.\." search starts here:\n([^]*?)^End of search list/m.exec(text) ?? [];
      if (status !== 0 || !list)
        throw new Uncacheable('its compiler does not say where it looks for headers');
      const commands = text.replace(list, '').match(/^ (?!\(in-process\)).*/gm) ?? [];
      const programs = commands
        .flatMap((line) => gnuResponseFiles.split(Buffer.from(line)).slice(0, 1))
        .flatMap(
          (program) => findProgram(program, /[/\\]/.test(program) ? [cwd] : searchFolders(env.PATH)) ?? [],
        );
      const matches = (pattern: RegExp, within = text) =>
        [...within.matchAll(pattern)].map(([, each = '']) => each);
      const settings = matches(/^(?:Reading specs from|Configuration file:) (.+)/gm).map(site.locate);
      return {
        description: commands.map((line) => site.portable(line.replaceAll(path.basename(scratch), ''))),
        files: [toolchain.path, ...programs, ...settings].filter(isFile),
        folders: [
          ...matches(/^ (.+?)(?: \(framework directory\))?$/gm, listed),
          ...matches(/^ignoring nonexistent directory "(.+)"/gm),
        ],
      };
    }),
  );
}
