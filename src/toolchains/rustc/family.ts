import path from 'node:path';
import { listFolder } from '../../system/files.js';
import { insertBefore } from '../arguments/arguments.js';
import { lineResponseFiles } from '../arguments/response-files.js';
import { runsNatively } from '../emulators.js';
import type { Family, Step, Toolchain } from '../family.js';
import { forLinker } from '../gnu/driver.js';
import { llvmRemedies, type LlvmProfiling } from '../llvm/profiling.js';
import { planRustcCaching } from './caching.js';
import { llvmOption, rustcOptimizer } from './optimizer.js';
import { codegenOption, hasDebugInfo, parseRustc, planRustc } from './plan.js';
import { rustcRecipes } from './recipe.js';
import { rustcReporter } from './reporter.js';
import { rustcSamples } from './samples.js';

const addFlags: Family['addFlags'] = (args, flags) => insertBefore(args, flags, /^--$/);

const libraryFolder = async (toolchain: Toolchain, targetArgs: readonly string[] = []) =>
  (await toolchain.ask([...targetArgs, '--print', 'target-libdir'])).stdout.trim();

const profiling: LlvmProfiling = {
  format: 'llvm',
  threaded: true,
  probeProgram: {
    file: 'sample.rs',
    // `std::hint::black_box` came only with Rust 1.66.
    text: `fn opaque(n: u32) -> u32 { unsafe { std::ptr::read_volatile(&n) } }
#[inline(never)]
fn step(n: u32) -> u32 { if n % 7 == 0 { opaque(n) } else { 1 } }
fn main() { for n in 0..1000 { opaque(step(n)); } }
`,
    args: (output) => ['-O', 'sample.rs', '-o', output],
  },
  waysToLink: ({ target, targetArgs }) =>
    target.msvc && !targetArgs.some((flag) => flag.startsWith('-Clinker='))
      ? [[], ['-Clinker=rust-lld']]
      : [[]],
  usualLinker: ({ target, targetArgs }) =>
    target.os === 'linux' && targetArgs.some((flag) => flag.startsWith('-Clinker='))
      ? [`-Clinker=${runsNatively(target) ? 'cc' : `${target.arch}-linux-gnu-gcc`}`]
      : undefined,
  silence: ['--cap-lints=warn'],
  remedies: llvmRemedies(llvmOption),
  generate: (folder) => [`-Cprofile-generate=${folder}`],
  useSpellings: [(profile) => [`-Cprofile-use=${profile}`]],
  tolerateMismatch: [],
  lineCounts: () => ['-Cinstrument-coverage'],
  llvmOption,
  async runtime(toolchain, targetArgs) {
    const folder = await libraryFolder(toolchain, targetArgs);
    const archive = listFolder(folder).find((name) => /^libprofiler_builtins.*\.rlib$/.test(name));
    return archive && path.join(folder, archive);
  },
  runtimeAdvice: () =>
    "Use a Rust whose standard library has profiler_builtins for this target, as rustup's does. On Debian 12, rustc-web has it and rustc does not.",
  toolFolders: async (toolchain) => [path.join(await libraryFolder(toolchain), '..', 'bin')],
};

export const rustc: Family = {
  name: 'rustc',
  commands: /^rustc$/,
  languages: ['rust'],
  signature: /rustc version/,
  readsOddVariables: true,
  symbolSeed: /^(?:-C ?)?metadata=([0-9a-f]{16})$/,
  selector: /^\+/,
  responseFiles: lineResponseFiles,

  async identify(ask) {
    if (!(await ask(['--version'])).stdout.startsWith('rustc ')) return undefined;
    const [{ stdout }, sysroot] = await Promise.all([ask(['-vV']), ask(['--print', 'sysroot'])]);
    const field = (name: string) => new RegExp(`^${name}: (\\S+)`, 'm').exec(stdout)?.[1];
    const [version, triple] = [field('release'), field('host')];
    const env = { RUSTUP_TOOLCHAIN: sysroot.stdout.trim() };
    return version && triple ? { version, triple, llvmVersion: field('LLVM version'), env } : undefined;
  },

  // Cargo's fingerprints cover the whole text of `rustc -vV`, but symbols and file names depend only on its lines. So
  // without the last newline, Cargo compiles every crate again under the same names.
  async answerToForceRebuild({ toolchain, args, cwd }) {
    const answer = args.join() === '-vV' ? await toolchain.ask(args, cwd) : undefined;
    return answer && { ...answer, stdout: answer.stdout.trimEnd() };
  },

  plan: planRustc,
  optimizer: rustcOptimizer,
  profiling,
  samples: rustcSamples,
  recipes: rustcRecipes,
  reporter: rustcReporter,
  addFlags,
  planCaching: planRustcCaching,

  addLinkerWords(args, words, step) {
    const wrapped = callsLinkerDirectly(args, step) ? words : forLinker(words);
    return addFlags(
      args,
      wrapped.map((word) => `-Clink-arg=${word}`),
    );
  },

  reproduce({ caches, args }, { from, to }) {
    // sccache may refuse to cache a crate with a remapped path, and without debug info there is little to remap.
    const isBetterCached = caches.includes('sccache') && !hasDebugInfo(args);
    return isBetterCached || to.includes('=') ? [] : [`--remap-path-prefix=${from}=${to}`];
  },
};

/** rustc decides by `-C linker-flavor`, then by the linker's name, then by the target. */
function callsLinkerDirectly(args: readonly string[], { target }: Step): boolean {
  const parsed = parseRustc(args);
  const flavor = codegenOption(parsed, 'linker-flavor');
  if (flavor) return !flavor.endsWith('cc');
  return target.msvc || /(^|-)(ld|lld)(\.\w+)?$/.test(path.basename(codegenOption(parsed, 'linker') ?? ''));
}
