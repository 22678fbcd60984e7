// The inputs of a link by GCC or Clang on Linux, for the cache of compiles. A link is cached if it compiles too: with LTO, or
// as a part of rustc's work. Any other takes little longer than it would take to hash its inputs.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { sha256 } from '../../base/digest.js';
import { elfSections } from '../../binary/elf.js';
import { readExtent } from '../../binary/extents.js';
import { binaryKind, isBitcode, objectsIn, thinMembers } from '../../binary/binaries.js';
import { findProgram, isFile, searchFolders } from '../../system/files.js';
import {
  argumentParser,
  filesOf,
  insertBefore,
  printArguments,
  valuesOf,
  withFlag,
  withoutFlag,
  wordList,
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
import type { Job, Toolchain } from '../family.js';
import { askDriver, isUnderstood, questionEnvironment, scriptAmong, VARIABLES } from './caching.js';
import { CHOOSES_TARGET, FOR_LINKER, OUTPUT, parseGnu } from './flags.js';

const parseLinker = argumentParser({
  separate: wordList(`
    -m -z -e -u -h -R -plugin -plugin-opt --plugin-opt -mllvm --mllvm -dynamic-linker --dynamic-linker -soname --soname
    -rpath --rpath -rpath-link --rpath-link --version-script -version-script --dynamic-list --dependency-file --wrap
    --defsym --undefined --entry --exclude-libs --export-dynamic-symbol --sysroot`),
  attachable: ['-o', '-L', '-l'],
});

/** The linker's options that write nothing but the output, and read nothing but the files that they name. */
const UNDERSTOOD = anyOf(String.raw`
  -[mzeuhRoLlsSxXE()] -O\d? -B(static|dynamic|symbolic[\w-]*) -f(no-)?lto.* -fuse-ld -pie -shared -static
  --?(plugin|plugin-opt|mllvm|dynamic-linker|soname|rpath|rpath-link|version-script|export-dynamic)
  --(no-)?(as-needed|whole-archive|gc-sections|undefined|undefined-version|allow-shlib-undefined|relax|pie|threads)
  --(no-)?(fatal-warnings|warn-[\w-]+|dynamic-linker|export-dynamic|eh-frame-hdr|rosegment) -no-pie
  --(start|end)-group --(push|pop)-state --(en|dis)able-new-dtags --strip-(all|debug) --discard-(all|locals)
  --(build-id|hash-style|dynamic-list|dependency-file|wrap|defsym|entry|exclude-libs|export-dynamic-symbol|sysroot)
  --(emit-relocs|icf|sort-common|sort-section|compress-debug-sections|pack-dyn-relocs|fix-cortex-[\w-]+) -E[LB]
  --(lto-(O\d|CGO\d|partitions)|thinlto-(jobs|cache-dir|cache-policy))`);
/** The exceptions among them: a random build ID, a search in the sysroot, and options for LLVM's reports and plugins. */
const NOT_UNDERSTOOD = anyOf(String.raw`
  --build-id=uuid -L\s?(=|\$SYSROOT).*
  --?(plugin-opt|mllvm)[=\s]-*[\w-]*(output|(?<!pro)file|dir|load|remarks|stats|save|print|time|emit|index|obj-path).*`);
/** At a link, these write a file for each partition. */
const WRITES_MORE = /^-(gsplit-dwarf|fstack-usage|fdump-.*)$/;

/** From the manuals of GCC, ld, lld and mold. */
const LINKER_VARIABLES = anyOf(String.raw`
  LIBRARY_PATH LD_RUN_PATH GNUTARGET LDEMULATION COLLECT_\w+ LLD_\w+ MOLD_\w+`);
/** The files that LTO and rustc make, and remove before they end. */
const TEMPORARY = /[/](cc\w{6}|lto-llvm-|rustc\w{6}[/](raw-dylibs[/])?)[^/]*$|\.rcgu\.o$/;

/** The compiler that is run to link. */
type LinkDriver = Pick<Toolchain, 'path' | 'ask'>;

export const compilesAtLink = ({ step, args }: Job): boolean =>
  step.sources.length === 0 &&
  (step.link === 'program' || step.link === 'shared') &&
  step.target.os === 'linux' &&
  /^-flto(=|$)/.test(args.findLast((word) => /^-f(no-)?lto(=|$)/.test(word)) ?? '');

export async function planLinkCaching(job: Job, site: CacheSite): Promise<CachePlan> {
  const link = await describeLink(job.toolchain, job, site);
  const driver = await askDriver(job, parseGnu(job.args), site);
  requireNoScript(driver.files);
  const own = `${job.step.output}.pgokit-reads`;
  return {
    ...link,
    inputs: { 'the compiler': [driver.files.map(site.programDigest), driver.description], ...link.inputs },
    args: link.dependencyFile
      ? job.args
      : insertBefore(job.args, ['-Xlinker', `--dependency-file=${own}`], /^--$/),
    ownDependencyFile: link.dependencyFile ? undefined : own,
    sideOutputs: [],
    mayHidePath: true,
  };
}

/** The parts of a plan for `driver` linking with these arguments. The caller has to get the linker's dependency file. */
export async function describeLink(
  driver: LinkDriver,
  { args, cwd }: Pick<Job, 'args' | 'cwd'>,
  site: CacheSite,
): Promise<Pick<CachePlan, 'inputs' | 'dependencyFile' | 'completeReads' | 'inputsFrom'>> {
  const parsed = parseGnu(args);
  const forDriver = withoutFlag(parsed, FOR_LINKER, OUTPUT);
  const odd = forDriver.find(
    ({ flag, words }) => flag !== undefined && (!isUnderstood(flag, words) || WRITES_MORE.test(flag)),
  );
  if (odd) throw new Uncacheable(`it has the flag ${odd.flag}`);
  requireNoScript([driver.path]);
  const { command, programs } = await askForLink(driver, cwd, parsed, site);
  requireNoScript(programs);
  await requireDependencyFile(driver, cwd, parsed, programs, site);

  const searched = valuesOf(command, /^-L$/);
  const libraries = valuesOf(command, /^-l$/);
  // The linker's own folders come after these, and it does not say which they are.
  function requireIn(folders: readonly string[], names: readonly string[]): void {
    const unfound = names.find((name) => existing(folders, fileNamesOf(name), site).length === 0);
    if (unfound) throw new Uncacheable(`-l${unfound} is in none of the folders that -L names`);
  }
  requireIn(searched, libraries);
  const folders = [
    ...searched,
    ...[
      ...valuesOf(command, /^(-R|--?rpath(-link)?)$/),
      site.env.LD_RUN_PATH,
      site.env.LD_LIBRARY_PATH,
    ].flatMap((list) => list?.split(':') ?? []),
    '.',
  ];

  const namingInputs = [
    ...withoutFlag(command, /^(-o|-h|--?soname|--dependency-file|--?plugin)$/),
    ...forDriver,
  ];
  return {
    inputs: {
      'the linker': [driver.path, ...programs].map(site.programDigest),
      "the linker's flags": [args, printArguments(command)].map((words) => words.map(site.portable)),
      ...namedFiles(printArguments(namingInputs), site),
      ...variablesMatching(site.env, VARIABLES),
      ...variablesMatching(site.env, LINKER_VARIABLES),
      // Cargo puts a folder of the private copy there.
      $LD_LIBRARY_PATH: site.portable(site.env.LD_LIBRARY_PATH ?? ''),
    },
    dependencyFile: valuesOf(command, /^--dependency-file$/).at(-1),
    // GNU ld does not list the members of a thin archive.
    completeReads: (files) =>
      unique(files.flatMap((file) => [file, ...thinMembers(site.locate(file))])).filter(
        (file) => !TEMPORARY.test(file) || isFile(site.locate(file)),
      ),
    inputsFrom({ files }) {
      for (const file of files) requireKnownInput(file, site);
      // A linker script or a crate may ask for any of these files by its name, or by `-l`.
      const given = new Set(filesOf(command).map(site.locate));
      requireIn(folders, stemsOf(files.filter((file) => !given.has(site.locate(file)))));
      const names = files.map((file) => path.basename(file));
      const wanted = unique([...names, ...[...libraries, ...stemsOf(files)].flatMap(fileNamesOf)]);
      return {
        'the set of libraries on its search path': existing(folders, wanted, site),
        'a library that another one needs': files
          .filter((file) => binaryKind(site.locate(file)) === 'shared')
          .map(site.programDigest),
      };
    },
  };
}

function requireNoScript(programs: readonly string[]): void {
  const reason = scriptAmong(programs);
  if (reason) throw new Uncacheable(reason);
}

const stemsOf = (files: readonly string[]): string[] =>
  files.flatMap((file) => /^lib(.+)\.(a|so)$/.exec(path.basename(file))?.[1] ?? []);

const fileNamesOf = (library: string): string[] =>
  library.startsWith(':') ? [library.slice(1)] : [`lib${library}.so`, `lib${library}.a`];

/** With their digests, because a linker passes over a library for another processor and does not list it. */
const existing = (folders: readonly string[], names: readonly string[], site: CacheSite): string[][] =>
  unique(folders)
    .flatMap((folder) => names.map((name) => `${folder}/${name}`))
    .map((file) => [site.portable(file), site.digestOf(file)])
    .filter(([, digest]) => digest !== '');

/** The linker's command line, and every program that the driver may run or load for it. */
async function askForLink(driver: LinkDriver, cwd: string, parsed: readonly Argument[], site: CacheSite) {
  const env = questionEnvironment(cwd, site);
  const { status, stderr } = await driver.ask(['-###', ...printArguments(parsed)], cwd, env);
  const lines = stderr.match(/^ .*/gm) ?? [];
  if (status !== 0 || lines.length !== 1) throw new Uncacheable('its compiler does not say how it links');
  const [program = '', ...words] = gnuResponseFiles.split(Buffer.from(lines[0]));
  const command = parseLinker(words.filter((word) => !word.startsWith('-plugin-opt=-fresolution=')));
  const odd = command.find(({ flag, words }) =>
    flag === undefined
      ? words[0]?.startsWith('@')
      : !UNDERSTOOD.test(flag) || NOT_UNDERSTOOD.test(words.join(' ')),
  );
  if (odd) throw new Uncacheable(`its linker has the option ${odd.words[0]}`);

  // collect2 looks for the linker under these names, first in GCC's own folders. lto-wrapper leads to lto1.
  const said = (pattern: RegExp) => pattern.exec(stderr)?.[1];
  const own = searchFolders(said(/^COMPILER_PATH=(.*)/m));
  const linker = ['ld', ...valuesOf(parsed, /^-fuse-ld$/).slice(-1)].join('.');
  const names = [
    'real-ld',
    'collect-ld',
    linker,
    `${said(/^Target: (.*)/m)}-${linker}`,
    'lto1',
    'lto-wrapper',
  ];
  const behindCollect2 = [
    ...names.flatMap((name) => findProgram(name, [...own, ...searchFolders(env.PATH)]) ?? []),
    said(/^Configured with:.* --with-ld=(\S+)/m) ?? [],
  ].flat();
  const programs = [
    findProgram(program, program.includes('/') ? [cwd] : searchFolders(env.PATH)) ?? program,
    ...(path.basename(program) === 'collect2' ? behindCollect2 : []),
    ...valuesOf(command, /^--?plugin$/),
  ];
  return { command, programs: programs.map(site.locate) };
}

/** GNU ld has had the option since 2.35, and lld since 12. */
async function requireDependencyFile(
  driver: LinkDriver,
  cwd: string,
  parsed: readonly Argument[],
  programs: readonly string[],
  site: CacheSite,
): Promise<void> {
  const flags = printArguments(withFlag(parsed, CHOOSES_TARGET));
  const { stdout } = await site.once(['linker', driver.path, flags, programs], () =>
    driver.ask([...flags, '-Wl,--help'], cwd, questionEnvironment(cwd, site)),
  );
  if (!stdout.includes('--dependency-file')) throw new Uncacheable('its linker cannot list what it reads');
}

/**
 * LTO assembles inline assembly at the link, where `.incbin` reads a file that no linker lists. So intermediate code has
 * to come from a compile that the cache understood. A linker script must not change where libraries are looked for.
 */
function requireKnownInput(name: string, site: CacheSite): void {
  const file = site.locate(name);
  if (!isFile(file)) return;
  const { intermediate, changesSearch } = site.once(['link input', site.digestOf(file)], () => ({
    intermediate: objectsIn(file)
      .filter(
        (object) =>
          isBitcode(object) ||
          elfSections(object).some((section) => /^\.(gnu\.lto_|llvm\.lto)/.test(section.name)),
      )
      .map((object) => sha256(readExtent(object))),
    changesSearch: !binaryKind(file) && /\b(SEARCH_DIR|INCLUDE)\b/.test(fs.readFileSync(file, 'latin1')),
  }));
  if (changesSearch)
    throw new Uncacheable(`${site.portable(name)} is a linker script that searches for files`);
  if (!intermediate.every(site.isCachedObject))
    throw new Uncacheable(`${site.portable(name)} has intermediate code that is not in the cache`);
}
