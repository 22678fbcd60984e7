// Compiles the code in runtime/ that saves counts however a process ends, once for each target and set of formats.
import fs from 'node:fs';
import path from 'node:path';
import { remember } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { shortDigest } from '../../base/digest.js';
import { archiveOf } from '../../binary/coff.js';
import { fileSha256, isFile, makeFolder, writeWhole } from '../../system/files.js';
import { tellingLines } from '../../system/logs.js';
import { isWindows, withSlashes } from '../../system/platform.js';
import { ask, type Answer } from '../../system/processes.js';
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

let sourcesDigest: string | undefined;

export const saverDigest = (): string =>
  (sourcesDigest ??= shortDigest(Object.values(SOURCES).map((name) => fileSha256(runtimeFile(name)))));

/** Each method gives undefined where no compiler can build the saver, and the runtimes are left to save at exit. */
export class Savers {
  private readonly made = new Map<string, Promise<unknown>>();

  constructor(
    private readonly folder: string,
    private readonly rawFolder: string,
    private readonly toolchains: ToolchainRegistry,
  ) {}

  /** `job` is a link. Each of `features` is compiled in as WITH_FEATURE: the formats, and `dlsym`. */
  forLinux(
    job: Job,
    features: readonly string[],
  ): Promise<{ object: string; libcFolder: string } | undefined> {
    return this.once(job, features, async (key, switches) => {
      const compiler = await cCompilerFor(job, this.toolchains);
      if (!compiler) return undefined;
      const { toolchain, targetArgs } = compiler;
      const object = path.join(this.folder, `${shortDigest(key, toolchain.id, targetArgs)}.o`);
      const argsFor = (output: string) =>
        toolchain.family.compileC?.(runtimeFile(SOURCES.unix), output, [this.define(), ...switches]) ?? [];
      if (!isFile(object))
        writeWhole(
          object,
          await this.compile(toolchain, object, (output) =>
            toolchain.ask([...targetArgs, ...argsFor(output)], this.folder),
          ),
        );
      const libc = await toolchain.ask([...targetArgs, '-print-file-name=libc.so']);
      return { object, libcFolder: path.dirname(libc.stdout.trim()) };
    });
  }

  /** The path of an archive. `job` is an instrumented compile, whose own compiler builds it. */
  async forWindows(job: Job, formats: readonly string[]): Promise<string | undefined> {
    const { toolchain, step } = job;
    const { family } = toolchain;
    const archive = path.join(this.folder, `${this.keyOf(job, formats)}.lib`);
    if (isFile(archive)) return archive;
    // The Rust version knows only LLVM's runtime.
    if (!family.compileC && (family.name !== 'rustc' || formats.includes('gcov'))) return undefined;
    return this.once(job, formats, async (_key, own) => {
      const switches = [...own, ...(isWindows ? [] : ['UNDER_WINE'])];
      const object = await this.compile(toolchain, archive, (output) => {
        const inC = family.compileC?.(runtimeFile(SOURCES.windows), output, [this.define(), ...switches]);
        if (inC)
          return toolchain.ask([...step.targetArgs, ...inC.filter((flag) => flag !== '-fPIC')], this.folder);
        const inRust = [
          ...[
            '--edition=2021',
            '--crate-type=lib',
            '--crate-name=pgokit_saver',
            '--emit=obj',
            '--cap-lints=allow',
          ],
          ...['-O', '-Cpanic=abort', '-Ccodegen-units=1', runtimeFile(SOURCES.windowsInRust), '-o', output],
          ...switches.map((name) => `--cfg=${name}`),
        ];
        const env = { ...toolchain.env, RAW_FOLDER: withSlashes(this.rawFolder) };
        return ask([toolchain.path, ...step.targetArgs, ...inRust], { cwd: this.folder, env });
      });
      writeWhole(archive, archiveOf(object, SAVER_SYMBOL));
      return archive;
    });
  }

  private define(): string {
    return `RAW_FOLDER="${withSlashes(this.rawFolder)}"`;
  }

  private keyOf({ step }: Job, formats: readonly string[]): string {
    return shortDigest(targetName(step.target), formats.toSorted(), this.rawFolder, saverDigest());
  }

  private once<T>(
    job: Job,
    formats: readonly string[],
    make: (key: string, switches: string[]) => Promise<T>,
  ): Promise<T> {
    const key = this.keyOf(job, formats);
    return remember(this.made, key, () =>
      make(
        key,
        formats.map((name) => `WITH_${name.toUpperCase()}`),
      ),
    ) as Promise<T>;
  }

  private async compile(
    toolchain: Toolchain,
    product: string,
    run: (output: string) => Promise<Answer>,
  ): Promise<Buffer> {
    const output = path.join(makeFolder(this.folder), `${path.basename(product)}.obj`);
    const { status, stderr } = await run(output);
    if (status === 0) return fs.readFileSync(output);
    const fix = "Install the C library's headers: on Debian, the package libc6-dev.";
    throw new Failure(
      'probe-failed',
      `${toolchain.path} cannot compile the code that saves counts.`,
      fix,
      tellingLines(stderr),
    );
  }
}

/** The compiler that links, if it knows C. rustc, LDC and bare linkers borrow one for the same target. */
async function cCompilerFor({ toolchain, step }: Job, toolchains: ToolchainRegistry) {
  if (toolchain.family.compileC && !/gfortran|gdc/.test(path.basename(toolchain.path)))
    return { toolchain, targetArgs: step.targetArgs };
  const named = step.targetArgs.flatMap((flag) => /^(?:-Clinker|--?gcc)=(.+)/.exec(flag)?.[1] ?? []);
  for (const name of [...named, 'cc', 'gcc', 'clang', `${step.target.arch}-linux-gnu-gcc`]) {
    const found = await toolchains.find(name, '.', toolchain.env);
    const arch = found?.family.compileC && parseTriple(found.triple).arch;
    if (found && arch === step.target.arch) return { toolchain: found, targetArgs: [] };
    if (found && arch === 'x86_64' && step.target.arch === 'x86')
      return { toolchain: found, targetArgs: ['-m32'] };
  }
  return undefined;
}
