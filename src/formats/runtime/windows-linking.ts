// On Windows the build calls the linker itself, often past every shim, and nothing supplies the profile runtime.
import { windowsWord } from '../../base/windows-words.js';
import type { Job } from '../../toolchains/family.js';
import { withFlags, withLinkerWords } from '../../toolchains/job.js';
import { withLlvmOption } from '../llvm/options.js';
import { SAVER_SYMBOL } from './savers.js';

/** What clang-cl writes into its objects as a default library. An older one of that name may be on LIB. */
const RUNTIME_NAMES = ['', '-x86_64', '-i386', '-aarch64'].map((arch) => `clang_rt.profile${arch}.lib`);

/** An incremental link.exe pads between the parts of a section, and the runtime reads its sections as arrays. */
const NO_PADDING = '/incremental:no';

/** Only what a link wants of these is taken. The runtime's own default libraries are named for /NODEFAULTLIB. */
export const msvcLibraries = (archives: readonly string[]): string[] => [
  ...archives,
  'kernel32.lib',
  'oldnames.lib',
  ...RUNTIME_NAMES.map((name) => `/nodefaultlib:${name}`),
];

/** Makes an instrumented object ask any linker for the saver and the runtime, by their full paths. */
export function namingItsRuntimes(job: Job, archives: readonly string[]): Job {
  const { family, llvmVersion = '' } = job.toolchain;
  if (!job.step.target.msvc || !family.name.startsWith('clang')) return job;
  const options = [
    ...archives.map((archive) => `/defaultlib:${windowsWord(archive)}`),
    `/include:${SAVER_SYMBOL}`,
  ];
  const flags = options.flatMap((option) => ['-Xclang', `--linker-option=${option}`]);
  if (family.name === 'clang-cl' && parseInt(llvmVersion) >= 19) flags.push('-fno-rtlib-defaultlib');
  return withLlvmOption(
    withFlags(job, flags, 'tells the linker where the profile runtime is'),
    '-enable-name-compression=false',
    "Rust's llvm-profdata for Windows has no zlib",
  );
}

export function withWindowsRuntimes(job: Job, saver: string | undefined, runtimes: readonly string[]): Job {
  const { step, toolchain } = job;
  const archives = [...(saver ? [saver] : []), ...runtimes];
  // MinGW exports every symbol of a DLL that marks none, and a program would then use the DLL's saver as its own.
  const wanted = step.target.msvc
    ? [`/include:${SAVER_SYMBOL}`, NO_PADDING]
    : ['-u', SAVER_SYMBOL, `--exclude-symbols=${SAVER_SYMBOL}`];
  const saves = saver && !step.purpose && step.skip === undefined;
  // rustc puts these words after its own system libraries.
  const system = toolchain.family.name === 'rustc' ? ['-lmingwex', '-lmsvcrt', '-lkernel32'] : [];
  return withLinkerWords(
    withLinkerWords(job, saves ? wanted : [], 'saves counts however the process ends'),
    step.target.msvc ? msvcLibraries(archives) : [...archives, ...system],
    'the profile runtime',
  );
}
