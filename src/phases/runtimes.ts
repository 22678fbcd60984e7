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
import { msvcLibraries, namingItsRuntimes, withWindowsRuntimes } from './windows-runtimes.js';
import { windowsSaverCompiler, windowsSaverDigest, type WindowsSaverSource } from './windows-saver.js';

/** The archive of each kind of runtime. */
export type Runtimes = Partial<Record<'llvm' | 'gcov', string>>;

const SAVER_SOURCE = fileURLToPath(new URL('../runtime/save-counts.c', import.meta.url));

export const saverDigest = (): string => fileSha256(SAVER_SOURCE) + windowsSaverDigest();

/** The functions that runtime/save-counts.c stands in front of. */
const WRAPPED = `_exit _Exit quick_exit execl execle execlp execv execve execvp execvpe fexecve
  sigaction signal __sysv_signal raise kill`.split(/\s+/);

const INSTRUMENTS = /^-[fC](profile-(instr-)?generate|instrument-coverage)/;

interface Saver {
  object: string;
  libcFolder: string;
}

/** Each gives undefined where there is no way to build it, and the runtimes are left to save at exit. */
export interface SaverSource {
  linux(job: Job, runtimes: Runtimes, rawFolder: string): Promise<Saver | undefined>;
  windows: WindowsSaverSource;
}

/** What the links of one instrumented build need, by target. */
export interface LinkNeeds {
  rawFolder: string;
  runtimes: Record<string, Runtimes>;
  /** Made at the first compile, since the link may never pass a shim. */
  windowsSavers?: Record<string, string>;
}

export function runtimeLayer(pass: LinkNeeds, savers: SaverSource): Layer {
  return async (given, next) => {
    const { step } = given;
    const target = targetName(step.target);
    const runtimes = { ...pass.runtimes[target] };
    const archives = Object.values(runtimes);
    if (archives.length === 0) return next(given);

    let job = given;
    const isInstrumented = job.changes.some(({ flags }) => flags.some((flag) => INSTRUMENTS.test(flag)));
    if (step.target.os === 'windows' && isInstrumented) {
      const saver = await savers.windows(job, Object.keys(runtimes), pass.rawFolder);
      if (saver) {
        (pass.windowsSavers ??= {})[target] = saver;
        job = namingItsRuntimes(job, [saver, ...archives]);
      }
    }
    if (!step.link || step.link === 'partial' || step.freestanding) return next(job);

    const captured = { ...job, captureStderr: true };
    const outcome = await next(
      step.target.os === 'windows'
        ? withWindowsRuntimes(captured, pass.windowsSavers?.[target], archives)
        : await withUnixRuntimes(captured, runtimes, () => savers.linux(job, runtimes, pass.rawFolder)),
    );
    if (outcome.status === 0) return outcome;
    // A link with no instrumented input may be one that cannot take a runtime, as with a linker script of its own.
    const without = await next(captured);
    return without.status === 0 ? without : outcome;
  };
}

/** For an lld-link that the build calls by its full path. */
export function wordsForUnseenLinks({ runtimes, windowsSavers }: LinkNeeds): string[] {
  const archives = Object.entries(runtimes).flatMap(([target, { llvm }]) =>
    target.endsWith('-msvc') ? [windowsSavers?.[target] ?? [], llvm ?? []].flat() : [],
  );
  return archives.length > 0 ? msvcLibraries(archives) : [];
}

async function withUnixRuntimes(job: Job, runtimes: Runtimes, buildSaver: () => Promise<Saver | undefined>) {
  const { step } = job;
  // Checks and build tools only have to link. A link with profile flags of its own keeps its own way to save.
  const saver =
    step.target.os !== 'linux' || step.purpose || step.skip !== undefined ? undefined : await buildSaver();
  let linking = job;
  if (saver) {
    const wrapped = [...WRAPPED, ...(runtimes.llvm ? ['__llvm_profile_initialize'] : [])];
    const words = [...wrapped.map((name) => `--wrap=${name}`), saver.object];
    linking = withLinkerWords(linking, words, 'saves counts however the process ends');
  } else if (runtimes.llvm && !step.purpose) {
    // Mach-O puts an underscore before each C name.
    const symbol = `${step.target.os === 'macos' ? '_' : ''}__llvm_profile_runtime`;
    linking = withLinkerWords(linking, ['-u', symbol], 'without it the program writes no profile');
  }
  // rustc puts these words after its own -lc, and a bare linker may not know where the C library is.
  const folders = saver && !job.toolchain.family.profiling ? [`-L${saver.libcFolder}`] : [];
  const libraries =
    step.target.os === 'linux' && (saver ?? job.toolchain.family.name === 'rustc')
      ? ['-lpthread', '-lc']
      : [];
  return withLinkerWords(
    linking,
    [...Object.values(runtimes), ...folders, ...libraries],
    'the profile runtime',
  );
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

  const linux: SaverSource['linux'] = (job, runtimes, rawFolder) => {
    const defines = [
      `RAW_FOLDER="${rawFolder}"`,
      ...Object.keys(runtimes).map((kind) => `WITH_${kind.toUpperCase()}`),
    ].sort();
    return remember(savers, JSON.stringify([job.step.target, defines]), () => compile(job, defines));
  };
  return { linux, windows: windowsSaverCompiler(folder) };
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
