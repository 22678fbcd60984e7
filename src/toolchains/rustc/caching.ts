// The inputs and outputs of a compile by rustc, for the cache of compiles. rustc lists the sources, the files of
// `include_str!` and the variables of `env!` in its dependency file. A crate's metadata holds the hashes of the crates that
// it uses, so the files in `--extern` stand for the indirect dependencies too.
import os from 'node:os';
import path from 'node:path';
import { listFolder, statOf, walk } from '../../system/files.js';
import { isWindows } from '../../system/platform.js';
import { filesOf, valuesOf, withFlag, type Argument } from '../arguments/arguments.js';
import {
  anyOf,
  namedFiles,
  Uncacheable,
  variablesMatching,
  type CachePlan,
  type CacheSite,
  type KeyParts,
} from '../caching.js';
import type { Job } from '../family.js';
import { codegenOption, parseRustc } from './plan.js';

/** A flag, a colon and its value. These read and write no files, apart from those that the key has. */
const UNDERSTOOD = anyOf(String.raw`
  -[gOlAWDF]:.* --(cap-lints|allow|warn|force-warn|deny|forbid|error-format|json|color|diagnostic-width):.*
  --(cfg|check-cfg|crate-name|edition|out-dir|target|extern|remap-path-\w+|test):.* --crate-type:(?!.*staticlib).*
  --emit:dep-info(,metadata)?,link -L:(dependency|native|framework)=.*
  (-C|--codegen):(?!incremental|save.temps|remark|split.debuginfo=[up]|llvm.args=.*(output|file|dir|load)).*`);
const VARIABLES = anyOf(
  String.raw`RUSTC_(?!\w*WRAPPER$)\w+ RUST_TARGET_PATH SDKROOT \w+_DEPLOYMENT_TARGET LD_PRELOAD`,
);
/** What Cargo tells a crate about its package. */
const PACKAGE_VARIABLES = /^CARGO_(PKG_\w+|MANIFEST_\w+|CRATE_NAME|BIN_NAME|PRIMARY_PACKAGE)$/;

export async function planRustcCaching(job: Job, site: CacheSite): Promise<CachePlan> {
  const { step, args } = job;
  const parsed = parseRustc(args);
  const name = `${step.sources[0]?.crate ?? ''}${codegenOption(parsed, 'extra-filename') ?? ''}`;
  const beside = (file: string) => path.join(path.dirname(step.output), file);
  const crates = valuesOf(parsed, /^--extern$/).flatMap((value) => /=(.+)/.exec(value)?.[1] ?? []);
  const seesMacros = noteMacros(beside(`lib${name}.rlib`), crates, site);

  // The linker's inputs are unknown. A build script or a macro works the same, whichever linker and C library it got.
  if (step.link && (step.purpose !== 'build-tool' || step.target.os !== 'linux'))
    throw new Uncacheable('it links');
  // Adding an `--emit` would change the crate's hash, so this relies on the command asking for the file, as Cargo's do.
  if (!valuesOf(parsed, /^--emit$/).some((kinds) => kinds.includes('dep-info')))
    throw new Uncacheable('it writes no dependency file');
  const odd = parsed.find(
    ({ flag, value = '' }) => flag !== undefined && !UNDERSTOOD.test(`${flag}:${value}`),
  );
  if (odd) throw new Uncacheable(`it has the flag ${odd.flag} ${odd.value?.split('=')[0] ?? ''}`.trim());

  const isLocal = filesOf(parsed).some(site.isInCopy);
  const profile = codegenOption(parsed, 'profile-use');
  const options = valuesOf(parsed, /^(-C|--codegen|--target)$/).filter(
    (value) => !value.startsWith('profile-use'),
  );
  return {
    inputs: {
      'the compiler': await compilerOf(job, parsed, site),
      'the flags': args.map(site.portable),
      'the profile': profile && site.digestOf(profile),
      'a native library': nativeLibraries(parsed, site),
      ...namedFiles([...crates, ...options], site),
      ...variablesMatching(site.env, VARIABLES),
      ...(seesMacros && macroInputs(isLocal, site)),
    },
    args,
    dependencyFile: beside(`${name}.d`),
    sideOutputs: [beside(`lib${name}.rmeta`)],
    mayHidePath: args.some((word) => /instrument.coverage|debuginfo.compression/.test(word)),
    inputsFrom({ variables }) {
      return Object.fromEntries(variables.map((variable) => [`$${variable}`, site.env[variable]]));
    },
  };
}

/** Whether a crate can call a procedural macro, which one of its dependencies may re-export. */
function noteMacros(output: string, crates: readonly string[], site: CacheSite): boolean {
  const withMacros = site.once('crates that can call a macro', () => new Set<string>());
  const idOf = (file: string) => site.locate(file).replace(/\.\w+$/, '');
  const seesMacros = crates.some((file) => !/\.r(lib|meta)$/.test(file) || withMacros.has(idOf(file)));
  if (seesMacros) withMacros.add(idOf(output));
  return seesMacros;
}

/** A procedural macro may read files and variables without telling rustc. A published crate's own files never change. */
function macroInputs(isLocal: boolean, site: CacheSite): KeyParts {
  const { OUT_DIR } = site.env;
  const generated = OUT_DIR && statOf(site.locate(OUT_DIR)) ? [...walk(site.locate(OUT_DIR))].sort() : [];
  return {
    'a file that its build script made': generated.map((file) => [site.portable(file), site.digestOf(file)]),
    ...(isLocal
      ? { ...site.wholeEnvironment(), 'a file that a macro may read': site.projectDigest('.rs') }
      : variablesMatching(site.env, PACKAGE_VARIABLES)),
  };
}

/** rustc copies a static library into the crate, and an attribute in the source may be all that names it. */
function nativeLibraries(parsed: readonly Argument[], site: CacheSite): unknown[] {
  const folders = valuesOf(parsed, /^-L$/).flatMap((value) => /^native=(.+)/.exec(value)?.[1] ?? []);
  const verbatim = valuesOf(parsed, /^-l$/).map((value) => value.replace(/^.*=/, ''));
  return folders.flatMap((folder) =>
    listFolder(site.locate(folder))
      .filter((name) => /\.(a|lib)$/.test(name) || verbatim.includes(name))
      .map((name) => [name, site.programDigest(`${folder}/${name}`)]),
  );
}

async function compilerOf(
  { toolchain }: Job,
  parsed: readonly Argument[],
  site: CacheSite,
): Promise<unknown> {
  const isForTarget = ({ flag, value = '' }: Argument) => flag === '--target' || /^target.cpu=/.test(value);
  const flags = withFlag(parsed, /^(--target|-C|--codegen)$/)
    .filter(isForTarget)
    .flatMap(({ words }) => words);
  const { status, stdout } = await site.once([toolchain.id, flags], () =>
    toolchain.ask([...flags, '--print=sysroot', '--print=target-libdir', '--print=cfg']),
  );
  const [sysroot = '', libraries = '', ...features] = stdout.split(/\r?\n/);
  if (status !== 0) throw new Uncacheable('its compiler does not say where its libraries are');
  return site.once([toolchain.id, stdout], () => [
    [toolchain.path, path.join(sysroot, 'bin', isWindows ? 'rustc.exe' : 'rustc')].map(site.programDigest),
    toolchain.version,
    listFolder(libraries).map((name) => [name, statOf(path.join(libraries, name))?.size]),
    features,
    flags.some((flag) => flag.endsWith('=native')) && os.cpus()[0]?.model,
  ]);
}
