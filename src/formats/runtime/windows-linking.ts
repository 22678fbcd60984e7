// Links the profile runtime on Windows, where builds call the linker directly, often bypassing the shims.
import { windowsWord } from '../../base/windows-words.js';
import type { Job } from '../../toolchains/family.js';
import { withFlags, withLinkerWords } from '../../toolchains/job.js';
import { withLlvmOption } from '../llvm/options.js';
import { SAVER_SYMBOL } from './savers.js';

/** The default libraries that clang-cl names in its objects. LIB may lead to an older runtime with such a name. */
const RUNTIME_NAMES = ['', '-x86_64', '-i386', '-aarch64'].map((arch) => `clang_rt.profile${arch}.lib`);

/** An incremental link.exe pads between section contributions, but the runtime reads its sections as arrays. */
const NO_PADDING = '/incremental:no';

/** A link takes only the members that it needs. The runtime's default libraries are listed in case of /NODEFAULTLIB. */
export const msvcLibraries = (archives: readonly string[]): string[] => [
  ...archives,
  'kernel32.lib',
  'oldnames.lib',
  ...RUNTIME_NAMES.map((name) => `/nodefaultlib:${name}`),
];

/** Embeds linker directives in an instrumented object, so that any linker finds the count saver and the runtime. */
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
  // MinGW exports every symbol of a DLL that marks none, and an executable would then import the DLL's count saver.
  const wanted = step.target.msvc
    ? [`/include:${SAVER_SYMBOL}`, NO_PADDING]
    : ['-u', SAVER_SYMBOL, `--exclude-symbols=${SAVER_SYMBOL}`];
  const saves = saver && !step.purpose && step.skip === undefined;
  // rustc puts these arguments after its own system libraries.
  const system = toolchain.family.name === 'rustc' ? ['-lmingwex', '-lmsvcrt', '-lkernel32'] : [];
  return withLinkerWords(
    withLinkerWords(job, saves ? wanted : [], 'saves counts however the process ends'),
    step.target.msvc ? msvcLibraries(archives) : [...archives, ...system],
    'the profile runtime',
  );
}
