// Compiles the count saver: the code in runtime/ that writes a process's counts however the process ends.
import path from 'node:path';
import { remember } from '../../base/collections.js';
import { Failure, type Excerpt } from '../../base/diagnostic.js';
import { shortDigest } from '../../base/digest.js';
import { compiledHelper, compileOnce, type Helper } from '../../store/helpers.js';
import type { Store } from '../../store/store.js';
import { fileSha256 } from '../../system/files.js';
import { isWindows, withSlashes } from '../../system/platform.js';
import { runAndCapture } from '../../system/processes.js';
import { runtimeFile } from '../../system/runtime-files.js';
import type { Toolchain, Job } from '../../toolchains/family.js';
import type { ToolchainRegistry } from '../../toolchains/registry.js';
import { parseTriple, targetName } from '../../toolchains/target.js';

export const SAVER_SYMBOL = 'pgokit_saver';

const SOURCES = {
  unix: 'save-counts.c',
  unixFolder: 'counts-folder.h',
  windows: 'save-counts-windows.c',
  windowsInRust: 'save-counts-windows.rs',
  go: 'go/profiler.go',
};

/** The first to have clock_gettime. Apple's linker warns of an object that is built for a newer system than the program. */
const OLDEST_MACOS = '10.12';

let sourcesDigest: string | undefined;

export const saverDigest = (): string =>
  (sourcesDigest ??= shortDigest(Object.values(SOURCES).map((name) => fileSha256(runtimeFile(name)))));

/** Each method returns undefined if no compiler can build the saver. The profile runtimes then save only at exit. */
export class Savers {
  private readonly made = new Map<string, Promise<unknown>>();

  constructor(
    private readonly store: Store,
    private readonly rawFolder: string,
    private readonly toolchains: ToolchainRegistry,
  ) {}

  /** `job` is a link. Each of `features` (the formats, and `dlsym` or `overrides`) defines a macro WITH_FEATURE. */
  forUnix(
    job: Job,
    features: readonly string[],
  ): Promise<{ object: string; libcFolder: string } | undefined> {
    const settings = this.settingsOf(job, features);
    // A universal link has one target, and needs a slice of the saver for each `-arch`.
    return this.once([settings, ...job.step.targetArgs].join(' '), async () => {
      const compiler = await cCompilerFor(job, this.toolchains);
      if (!compiler) return undefined;
      const { toolchain, targetArgs } = compiler;
      const [source, macros] = [runtimeFile(SOURCES.unix), [this.folderMacro(), ...macrosFor(features)]];
      const object = await compileOnce(this.store, {
        file: 'save-counts.o',
        sources: [source, runtimeFile(SOURCES.unixFolder)],
        settings: [settings, toolchain.id, targetArgs],
        compile: (output) =>
          toolchain.ask(
            [...targetArgs, ...(toolchain.family.compileC?.(source, output, macros) ?? [])],
            path.dirname(output),
            { ...toolchain.env, MACOSX_DEPLOYMENT_TARGET: OLDEST_MACOS },
          ),
        failure: cannotCompile(toolchain),
      });
      const libc = await toolchain.ask([...targetArgs, '-print-file-name=libc.so']);
      return { object, libcFolder: path.dirname(libc.stdout.trim()) };
    });
  }

  /** The path of an archive. `job` is an instrumented compile, whose compiler builds the one saver for its target. */
  async forWindows(job: Job, formats: readonly string[]): Promise<string | undefined> {
    const { toolchain, step } = job;
    const { family } = toolchain;
    const [inC, inRust] = [runtimeFile(SOURCES.windows), runtimeFile(SOURCES.windowsInRust)];
    const settings = this.settingsOf(job, formats);
    const helper: Helper = { file: `save-counts-${settings}.lib`, sources: [inC, inRust], settings };
    // The Rust version knows only LLVM's runtime.
    if (!family.compileC && (family.name !== 'rustc' || formats.includes('gcov')))
      return compiledHelper(this.store, helper);
    const macros = [...macrosFor(formats), ...(isWindows ? [] : ['UNDER_WINE'])];
    const compile = (output: string) => {
      const cwd = path.dirname(output);
      const cFlags = family.compileC?.(inC, output, [this.folderMacro(), ...macros]);
      if (cFlags)
        return toolchain.ask([...step.targetArgs, ...cFlags.filter((flag) => flag !== '-fPIC')], cwd);
      const rustFlags = [
        ...['--edition=2021', '--crate-type=lib', '--crate-name=pgokit_saver', '--emit=obj'],
        ...['--cap-lints=allow', '-O', '-Cpanic=abort', '-Ccodegen-units=1', inRust, '-o', output],
        ...macros.map((name) => `--cfg=${name}`),
      ];
      const env = { ...toolchain.env, RAW_FOLDER: withSlashes(this.rawFolder) };
      return runAndCapture([toolchain.path, ...step.targetArgs, ...rustFlags], { cwd, env });
    };
    const failure = cannotCompile(toolchain);
    return this.once(settings, () =>
      compileOnce(this.store, { ...helper, compile, failure, archiveSymbol: SAVER_SYMBOL }),
    );
  }

  private folderMacro(): string {
    return `RAW_FOLDER="${withSlashes(this.rawFolder)}"`;
  }

  private settingsOf({ step }: Job, features: readonly string[]): string {
    return shortDigest(targetName(step.target), features.toSorted(), this.rawFolder);
  }

  /** The parallel jobs of a build wait for one compile. */
  private once<T>(settings: string, make: () => Promise<T>): Promise<T> {
    return remember(this.made, settings, make) as Promise<T>;
  }
}

const macrosFor = (features: readonly string[]) => features.map((name) => `WITH_${name.toUpperCase()}`);

const cannotCompile = (toolchain: Toolchain) => (detail: Excerpt) =>
  new Failure(
    'probe-failed',
    `${toolchain.path} cannot compile the code that saves counts.`,
    "Install the C library's headers: on Debian, the package libc6-dev.",
    detail,
  );

/** The linking compiler, if it compiles C. For rustc, LDC and bare linkers, a C compiler for the same target. */
async function cCompilerFor({ toolchain, step }: Job, toolchains: ToolchainRegistry) {
  if (toolchain.family.compileC && !/gfortran|gdc/.test(path.basename(toolchain.path)))
    return { toolchain, targetArgs: step.targetArgs };
  const named = step.targetArgs.flatMap((flag) => /^(?:-Clinker|--?gcc)=(.+)/.exec(flag)?.[1] ?? []);
  for (const name of [...named, 'cc', 'gcc', 'clang', `${step.target.arch}-linux-gnu-gcc`]) {
    const found = await toolchains.find(name, '.', toolchain.env);
    if (!found?.family.compileC) continue;
    const { arch, os } = parseTriple(found.triple);
    if (os !== step.target.os) continue;
    if (arch === step.target.arch) return { toolchain: found, targetArgs: [] };
    if (os === 'macos')
      return { toolchain: found, targetArgs: ['-arch', step.target.arch.replace('aarch64', 'arm64')] };
    if (arch === 'x86_64' && step.target.arch === 'x86') return { toolchain: found, targetArgs: ['-m32'] };
  }
  return undefined;
}
