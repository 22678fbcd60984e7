// The inputs and outputs of a compile by rustc, for the cache of compiles. rustc lists the sources, the files of
// `include_str!` and the variables of `env!` in its dependency file. A crate's metadata holds the hashes of the crates that
// it uses, so for a library the files in `--extern` stand for the indirect dependencies too.
import os from 'node:os';
import path from 'node:path';
import { thinMembers } from '../../binary/binaries.js';
import { findProgram, listFolder, searchFolders, statOf, walk } from '../../system/files.js';
import { isWindows } from '../../system/platform.js';
import { runAndCapture } from '../../system/processes.js';
import { filesOf, valuesOf, withFlag, wordList, type Argument } from '../arguments/arguments.js';
import {
  anyOf,
  namedFiles,
  Uncacheable,
  variablesMatching,
  type CachePlan,
  type CacheSite,
  type KeyParts,
} from '../caching.js';
import type { Job, Toolchain } from '../family.js';
import { describeLink } from '../gnu/link-caching.js';
import { embedsFile, noteCrate, reachesOutside } from './crates.js';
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
/** The targets whose linker is `cc`, unless the command names another. */
const LINKED_BY_CC = /^(x86_64|i686|aarch64)-unknown-linux-(gnu|musl)$/;

export async function planRustcCaching(job: Job, site: CacheSite): Promise<CachePlan> {
  const { step, args } = job;
  const parsed = parseRustc(args);
  const name = `${step.sources[0]?.crate ?? ''}${codegenOption(parsed, 'extra-filename') ?? ''}`;
  const beside = (file: string) => path.join(path.dirname(step.output), file);
  const crates = valuesOf(parsed, /^--extern$/).flatMap((value) => /=(.+)/.exec(value)?.[1] ?? []);
  const dependencyFile = beside(`${name}.d`);
  const used = noteCrate(beside(`lib${name}.rlib`), dependencyFile, crates, site);

  if (step.link && step.target.os !== 'linux') throw new Uncacheable('it links');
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
  const link = step.link ? await linkOf(job, parsed, site) : undefined;
  const ownDependencyFile = link && `${step.output}.pgokit-reads`;
  // `reachesOutside` needs a macro's symbols. They change nothing in the crates that call it.
  const isStrippedMacro =
    valuesOf(parsed, /^--crate-type$/).includes('proc-macro') && codegenOption(parsed, 'strip') === 'symbols';
  const { family } = job.toolchain;
  const impure = used.macros.find((file) => reachesOutside(file, site));
  return {
    inputs: {
      'the compiler': (await compilerOf(job, parsed, site)).identity,
      'the flags': args.map(site.portable),
      'the profile': profile && site.digestOf(profile),
      'a native library': nativeLibraries(parsed, site),
      ...namedFiles([...crates, ...options], site),
      ...variablesMatching(site.env, VARIABLES),
      ...(used.macros.length > 0 && macroInputs(used.macros, isLocal, site)),
      // With LTO, rustc reads their code itself, and the linker does not list them.
      ...(link && { ...link.inputs, 'a crate that it links': used.libraries.map(site.digestOf).sort() }),
    },
    args: family.addFlags(
      link ? family.addLinkerWords(args, [`--dependency-file=${ownDependencyFile}`], step) : args,
      isStrippedMacro ? ['-Cstrip=debuginfo'] : [],
    ),
    dependencyFile,
    ownDependencyFile,
    incomplete:
      (impure && `the macros in ${path.basename(impure)} may read files, variables or the clock`) ??
      (used.embedsFile() ? 'a crate that it uses has .incbin' : undefined),
    sideOutputs: [beside(`lib${name}.rmeta`)],
    // A build script or a macro is not delivered, so a hash of the path does no harm.
    mayHidePath:
      (link !== undefined && step.purpose !== 'build-tool') ||
      args.some((word) => /instrument.coverage|debuginfo.compression/.test(word)),
    completeReads: link?.completeReads,
    inputsFrom(reads) {
      const embedding = reads.files.find((file) => embedsFile(file, site));
      if (embedding) throw new Uncacheable(`${site.portable(embedding)} has .incbin`);
      const variables = reads.variables.map((variable) => [`$${variable}`, site.env[variable]] as const);
      return { ...Object.fromEntries(variables), ...link?.inputsFrom?.(reads) };
    },
  };
}

/** rustc links through a C compiler, with the arguments that are known here and with those that its crates ask for. */
async function linkOf(job: Job, parsed: readonly Argument[], site: CacheSite) {
  const triple = valuesOf(parsed, /^--target$/).at(-1) ?? job.toolchain.triple;
  const name = codegenOption(parsed, 'linker') ?? (LINKED_BY_CC.test(triple) ? 'cc' : '');
  const driver = findProgram(name, name.includes('/') ? [job.cwd] : searchFolders(site.env.PATH));
  const options = valuesOf(parsed, /^(-C|--codegen)$/);
  if (!driver || options.some((option) => /^(linker[-_]|link.self.contained|dlltool)/.test(option)))
    throw new Uncacheable('its linker is not known');
  const { libraries } = await compilerOf(job, parsed, site);
  const args = [
    os.devNull,
    ...options.flatMap((option) => {
      const [, several, words] = /^link.arg(s?)=(.*)/s.exec(option) ?? [];
      return words === undefined ? [] : several ? wordList(words) : words;
    }),
    ...[...foldersOf(parsed), libraries, `${libraries}/self-contained`].map((folder) => `-L${folder}`),
  ];
  const ask: Toolchain['ask'] = (words, cwd, env) => runAndCapture([driver, ...words], { cwd, env });
  const link = await describeLink({ path: driver, ask }, { args, cwd: job.cwd }, site);
  if (link.dependencyFile) throw new Uncacheable('its linker has the option --dependency-file');
  // Since Rust 1.90, rustc may tell the C compiler to use this linker.
  const own = ['rust-lld', 'gcc-ld/ld.lld'].map((file) => site.programDigest(`${libraries}/../bin/${file}`));
  return { ...link, inputs: { ...link.inputs, "rustc's linker": own } };
}

const foldersOf = (parsed: readonly Argument[]): string[] =>
  valuesOf(parsed, /^-L$/).flatMap((value) => /^native=(.+)/.exec(value)?.[1] ?? []);

/** A macro's symbols do not show whether it tests for a file. A published crate's own files never change. */
function macroInputs(macros: readonly string[], isLocal: boolean, site: CacheSite): KeyParts {
  const { OUT_DIR } = site.env;
  const generated = OUT_DIR && statOf(site.locate(OUT_DIR)) ? [...walk(site.locate(OUT_DIR))].sort() : [];
  return {
    // The hash in the metadata of a crate that re-exports a macro does not cover the macro's native code.
    'a macro': macros.map(site.digestOf).sort(),
    'a file that its build script made': generated.map((file) => [site.portable(file), site.digestOf(file)]),
    'a file that a macro may look for': isLocal && site.projectDigest('.rs'),
  };
}

/** rustc copies a static library into the crate, and an attribute in the source may be all that names it. */
function nativeLibraries(parsed: readonly Argument[], site: CacheSite): unknown[] {
  const verbatim = valuesOf(parsed, /^-l$/).map((value) => value.replace(/^.*=/, ''));
  return foldersOf(parsed).flatMap((folder) =>
    listFolder(site.locate(folder))
      .filter((name) => /\.(a|lib)$/.test(name) || verbatim.includes(name))
      .map((name) => {
        const file = site.locate(`${folder}/${name}`);
        return [name, site.programDigest(file), ...thinMembers(file).map(site.digestOf)];
      }),
  );
}

async function compilerOf(
  { toolchain }: Job,
  parsed: readonly Argument[],
  site: CacheSite,
): Promise<{ identity: unknown; libraries: string }> {
  const isForTarget = ({ flag, value = '' }: Argument) => flag === '--target' || /^target.cpu=/.test(value);
  const flags = withFlag(parsed, /^(--target|-C|--codegen)$/)
    .filter(isForTarget)
    .flatMap(({ words }) => words);
  const { status, stdout } = await site.once([toolchain.id, flags], () =>
    toolchain.ask([...flags, '--print=sysroot', '--print=target-libdir', '--print=cfg']),
  );
  const [sysroot = '', libraries = '', ...features] = stdout.split(/\r?\n/);
  if (status !== 0) throw new Uncacheable('its compiler does not say where its libraries are');
  const identity = site.once([toolchain.id, stdout], () => [
    [toolchain.path, path.join(sysroot, 'bin', isWindows ? 'rustc.exe' : 'rustc')].map(site.programDigest),
    toolchain.version,
    listFolder(libraries).map((name) => [name, statOf(path.join(libraries, name))?.size]),
    features,
    flags.some((flag) => flag.endsWith('=native')) && os.cpus()[0]?.model,
  ]);
  return { identity, libraries };
}
