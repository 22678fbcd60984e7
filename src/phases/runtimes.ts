// Gives every link the profile runtimes, whoever does the linking and wherever the instrumented objects hide.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { remember } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { withLinkerWords, type Job, type Layer } from '../intercept/job.js';
import { fileSha256, findProgram, isFile, makeFolder, searchFolders } from '../system/files.js';
import { tellingLines } from '../system/logs.js';
import type { Toolchain } from '../toolchains/family.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import { parseTriple, targetName } from '../toolchains/target.js';

/** The archive of each kind of runtime. */
export type Runtimes = Partial<Record<'llvm' | 'gcov', string>>;

const SAVER_SOURCE = fileURLToPath(new URL('../runtime/save-counts.c', import.meta.url));

export const saverDigest = (): string => fileSha256(SAVER_SOURCE);

/** The functions that runtime/save-counts.c stands in front of. */
const WRAPPED = `_exit _Exit quick_exit execl execle execlp execv execve execvp execvpe fexecve
  sigaction signal __sysv_signal raise kill`.split(/\s+/);

interface Saver {
  object: string;
  libcFolder: string;
}

/** Undefined where there is no way to build it, and the runtimes are left to save at exit. */
export type SaverSource = (job: Job, runtimes: Runtimes, rawFolder: string) => Promise<Saver | undefined>;

export function runtimeLayer(
  pass: { rawFolder: string; runtimes: Record<string, Runtimes> },
  saverFor: SaverSource,
): Layer {
  return async (job, next) => {
    const { step } = job;
    const runtimes = { ...pass.runtimes[targetName(step.target)] };
    const archives = Object.values(runtimes);
    if (!step.link || step.link === 'partial' || step.freestanding || archives.length === 0) return next(job);

    // Checks and build tools only have to link. A link with profile flags of its own keeps its own way to save.
    const saver =
      step.purpose || step.skip !== undefined ? undefined : await saverFor(job, runtimes, pass.rawFolder);
    let linking: Job = { ...job, captureStderr: true };
    if (saver) {
      const wrapped = [...WRAPPED, ...(runtimes.llvm ? ['__llvm_profile_initialize'] : [])];
      const words = [...wrapped.map((name) => `--wrap=${name}`), saver.object];
      linking = withLinkerWords(linking, words, 'saves counts however the process ends');
    } else if (runtimes.llvm && !step.purpose) {
      linking = withLinkerWords(
        linking,
        ['-u', '__llvm_profile_runtime'],
        'without it the program writes no profile',
      );
    }
    // rustc puts these words after its own -lc, and a bare linker may not know where the C library is.
    const folders = saver && !job.toolchain.family.profiling ? [`-L${saver.libcFolder}`] : [];
    const libraries =
      step.target.os === 'linux' && (saver ?? job.toolchain.family.name === 'rustc')
        ? ['-lpthread', '-lc']
        : [];
    const outcome = await next(
      withLinkerWords(linking, [...archives, ...folders, ...libraries], 'the profile runtime'),
    );
    if (outcome.status === 0) return outcome;
    // A link with no instrumented input may be one that cannot take a runtime, as with a linker script of its own.
    const without = await next({ ...job, captureStderr: true });
    return without.status === 0 ? without : outcome;
  };
}

/** Compiles runtime/save-counts.c into `folder`, once for each target and set of runtimes. */
export function saverCompiler(folder: string, toolchains: ToolchainRegistry): SaverSource {
  const savers = new Map<string, Promise<Saver | undefined>>();

  async function compile(job: Job, defines: string[]): Promise<Saver | undefined> {
    const compiler = await cCompilerFor(job, toolchains);
    if (!compiler) return undefined;
    const { toolchain, targetArgs } = compiler;
    const object = path.join(
      makeFolder(folder),
      `${shortDigest(toolchain.id, targetArgs, defines, saverDigest())}.o`,
    );
    const libc = toolchain.ask([...targetArgs, '-print-file-name=libc.so'], folder);
    if (!isFile(object)) {
      const unfinished = `${object}.unfinished.o`;
      const args = [...targetArgs, ...(toolchain.family.compileC?.(SAVER_SOURCE, unfinished, defines) ?? [])];
      const { status, stderr } = await toolchain.ask(args, folder);
      if (status !== 0) {
        const message = `${toolchain.path} cannot compile the code that saves counts.`;
        throw new Failure(
          'probe-failed',
          message,
          "Install the C library's headers: on Debian, the package libc6-dev.",
          tellingLines(stderr),
        );
      }
      fs.renameSync(unfinished, object);
    }
    return { object, libcFolder: path.dirname((await libc).stdout.trim()) };
  }

  return (job, runtimes, rawFolder) => {
    if (job.step.target.os !== 'linux') return Promise.resolve(undefined);
    const defines = [
      `RAW_FOLDER="${rawFolder}"`,
      ...Object.keys(runtimes).map((kind) => `WITH_${kind.toUpperCase()}`),
    ].sort();
    return remember(savers, JSON.stringify([job.step.target, defines]), () => compile(job, defines));
  };
}

/** The compiler that links, if it knows C. rustc, LDC and bare linkers borrow one for the same target. */
async function cCompilerFor(
  { toolchain, step }: Job,
  toolchains: ToolchainRegistry,
): Promise<{ toolchain: Toolchain; targetArgs: string[] } | undefined> {
  if (toolchain.family.compileC && !/gfortran|gdc/.test(path.basename(toolchain.path)))
    return { toolchain, targetArgs: step.targetArgs };
  const named = step.targetArgs.flatMap((flag) => /^(?:-Clinker|--?gcc)=(.+)/.exec(flag)?.[1] ?? []);
  const usual = ['cc', 'gcc', 'clang', `${step.target.arch}-linux-gnu-gcc`];
  for (const name of [...named, ...usual]) {
    const file = findProgram(name, searchFolders(toolchain.env.PATH));
    const found = file === undefined ? undefined : await toolchains.identify({ path: file });
    const arch = found?.family.compileC && parseTriple(found.triple).arch;
    if (found && arch === step.target.arch) return { toolchain: found, targetArgs: [] };
    if (found && arch === 'x86_64' && step.target.arch === 'x86')
      return { toolchain: found, targetArgs: ['-m32'] };
  }
  return undefined;
}
