// One go command is one step, as a whole crate is for rustc, because Go's cache hides which packages it compiles.
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { isInside, realPath, statOf } from '../../system/files.js';
import { printArguments, spelledFlags, withFlag, type Argument } from '../arguments/arguments.js';
import { NO_INPUTS } from '../arguments/planning.js';
import { unsupported, type Driver, type Skip, type Step } from '../family.js';
import { parseTriple } from '../target.js';
import { parseGoCommand, parseGoFlags, splitGoFlags, type GoCommand } from './arguments.js';
import { markedCompiler } from './cgo.js';
import { askSettings, listPackages, type GoPackage, type GoSettings } from './listing.js';

export interface GoStep extends Step {
  go: {
    verb: GoCommand['verb'];
    /** Every package that goes into its programs, including the standard library's. */
    packages: GoPackage[];
    settings: GoSettings;
    /** The working directory, after any `-C`. */
    folder: string;
    /** The file of the build's own `-overlay`. */
    overlay?: string;
  };
}

const CHOOSES_FILES = /^-(tags|mod|modfile|modcacherw|overlay|race|msan|asan|buildmode|compiler)$/;
const SHAPES_CODE = /^-(tags|race|msan|asan|buildmode|gcflags|asmflags|cover)$/;
/** Detects pgokit's own flags, since a wrapper script named `go` may call the next `go` on PATH with them. */
const ALREADY_INTERCEPTED = /^-(overlay|pgo)=.*[/\\]pgokit-[^/\\]*$/;

export const hasOwnC = (packages: readonly GoPackage[]): boolean =>
  packages.some(({ hasC, isStandard }) => hasC && !isStandard);

/** The last occurrence wins. A boolean flag with no value gives `true`. */
function valueOf(flags: readonly Argument[], name: string): string | undefined {
  const last = flags.findLast(({ flag }) => flag === name);
  return last && (last.value ?? 'true');
}

export const planGo: Driver['plan'] = async ({ args, cwd, toolchain }, { environment, buildId }) => {
  const nothing = { steps: [], env: {} };
  const command = parseGoCommand(args);
  if (!command || args.some((word) => ALREADY_INTERCEPTED.test(word))) return nothing;
  const { verb, parsed } = command;
  const patterns = printArguments(command.packages);
  // A package with an @version is a tool that the build downloads.
  if (valueOf(parsed, '-n') === 'true' || patterns.some((each) => /^[^./].*@/.test(each))) return nothing;

  // Go spells paths as $PWD does, but resolves symlinks after `-C`.
  const moved = valueOf(parsed, '-C');
  const folder = moved === undefined ? cwd : realPath(path.resolve(cwd, moved));
  const env = await environment();
  const ask = (question: readonly string[]) => toolchain.ask(question, folder, env);
  const settings = await askSettings(ask);
  if (!settings) return nothing;
  const choosing = [
    ...printArguments(withFlag(parsed, CHOOSES_FILES)),
    ...(verb === 'test' ? ['-test'] : []),
  ];
  const packages = await listPackages(ask, [...choosing, ...patterns], settings);
  const named = (packages ?? []).filter(
    (each) => each.isNamed && !each.isStandard && !isInside(settings.GOMODCACHE, each.folder),
  );
  if (!packages || named.every(({ files }) => files.length === 0)) return nothing;

  const flags = [...parseGoFlags(splitGoFlags(settings.GOFLAGS)), ...parsed];
  const mains = named.filter(({ isMain }) => isMain);
  const go = { verb, packages, settings, folder, overlay: valueOf(flags, '-overlay') };
  const runs = verb === 'run' || (verb === 'test' && valueOf(flags, '-c') !== 'true');
  const [output, ...otherOutputs] = runs ? [] : outputsOf(go, named, flags);
  const sources = [...mains, ...named, ...packages.filter(({ version }) => version === undefined)].flatMap(
    (each) => each.files.map((file) => path.resolve(each.folder, file)),
  );
  const makesProgram = runs || (output !== undefined && (mains.length > 0 || verb === 'test'));
  const step: GoStep = {
    args: [...args],
    sources: unique(sources).map((file) => ({ path: file, language: 'go' })),
    output: output ?? path.join(folder, `(go ${[verb, ...patterns].join(' ').replace(/[/\\]/g, '|')})`),
    otherOutputs,
    inputs: NO_INPUTS,
    link: makesProgram && !runs ? 'program' : undefined,
    runsProgram: runs,
    target: parseTriple(`${settings.GOARCH.replace(/^386$/, 'x86')}-${settings.GOOS}`),
    targetArgs: [],
    flags: spelledFlags(withFlag(flags, SHAPES_CODE)),
    optimized: !withFlag(flags, /^-gcflags$/).some(({ value = '' }) => /(^|[= ])-[Nl]( |$)/.test(value)),
    ...(makesProgram ? { skip: obstacleIn(flags, settings) } : { skip: NO_PROGRAM, purpose: 'build-tool' }),
    go,
  };
  return {
    steps: [step],
    env: {
      ...(hasOwnC(packages) && { CC: markedCompiler(settings.CC, buildId) }),
      // Disable the test cache: a cached result runs nothing to train, verify or time.
      ...(verb === 'test' && { GOFLAGS: `-count=1 ${settings.GOFLAGS}` }),
    },
  };
};

const NO_PROGRAM = unsupported(
  'this go command keeps no program; for several main packages, give it `-o FOLDER/`',
);

function obstacleIn(flags: readonly Argument[], { GOARCH }: GoSettings): Skip | undefined {
  const mode = valueOf(flags, '-buildmode') ?? 'default';
  if (valueOf(flags, '-compiler') === 'gccgo') return unsupported('gccgo takes no pprof profile');
  if (GOARCH === 'wasm') return unsupported('Go cannot sample WebAssembly');
  return /^(default|exe|pie)$/.test(mode)
    ? undefined
    : unsupported(`with -buildmode=${mode}, Go's runtime never sees the process end`);
}

/** By the rules of `go help build` and `go help test`. */
function outputsOf(
  { verb, folder, settings }: GoStep['go'],
  named: readonly GoPackage[],
  flags: readonly Argument[],
): string[] {
  const programs = verb === 'test' ? named.filter(hasTests) : named.filter(({ isMain }) => isMain);
  if (verb === 'install') return programs.flatMap(({ installedAs }) => installedAs ?? []);
  const suffix = `${verb === 'test' ? '.test' : ''}${settings.GOEXE}`;
  const into = (target: string) =>
    unique(programs.map((each) => path.join(target, programName(each) + suffix)));
  const given = valueOf(flags, '-o');
  if (given === undefined) return verb === 'test' || named.length === 1 ? into(folder) : [];
  if (/^(\/dev\/null|nul)$/i.test(given)) return [];
  const output = path.resolve(folder, given);
  return /[/\\]$/.test(given) || statOf(output)?.isDirectory() ? into(output) : [output];
}

const hasTests = ({ files }: GoPackage) => files.some((file) => file.endsWith('_test.go'));

export const FROM_FILES = 'command-line-arguments';

function programName(each: GoPackage): string {
  if (each.path === FROM_FILES) return path.basename(each.files[0] ?? each.path, '.go');
  const tested = hasTests(each) ? each.path.replace(/_test$/, '') : each.path;
  return path.posix.basename(tested.replace(/\/v([2-9]|[1-9]\d+)$/, ''));
}
