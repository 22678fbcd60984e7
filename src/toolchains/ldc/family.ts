import path from 'node:path';
import { realPath } from '../../system/files.js';
import { insertBefore } from '../arguments/arguments.js';
import { gnuResponseFiles } from '../arguments/response-files.js';
import { planIncompletely } from '../dependencies.js';
import type { Family } from '../family.js';
import { llvmRemedies, type LlvmProfiling } from '../llvm/profiling.js';
import { ldcOptimizer } from './optimizer.js';
import { planLdc, RUN } from './plan.js';
import { ldcRecipes } from './recipe.js';
import { ldcReporter } from './reporter.js';
import { findLdcRuntime } from './runtime.js';
import { splitLdc } from './split.js';

const addFlags: Family['addFlags'] = (args, flags) => insertBefore(args, flags, RUN);

const PROBE_PROGRAM = {
  file: 'sample.d',
  text: `shared uint sum;
pragma(inline, false) void step(uint n) { if (n % 7) sum = n; }
void main() { foreach (n; 0 .. 1000) step(n); }
`,
  args: (output: string) => ['-O', 'sample.d', `-of=${output}`],
};

const profiling: LlvmProfiling = {
  format: 'llvm',
  probeProgram: PROBE_PROGRAM,
  silence: ['-wi'],
  remedies: llvmRemedies((option) => [option]),
  // LDC takes a file here, where Clang and rustc take a folder.
  generate: (folder) => [`-fprofile-generate=${folder}/%m.profraw`],
  useSpellings: [(profile) => [`-fprofile-use=${profile}`]],
  tolerateMismatch: [],
  llvmOption: (option) => [option],
  runtime: (toolchain, targetArgs, scratch) =>
    findLdcRuntime(toolchain, [...targetArgs, ...PROBE_PROGRAM.args('runtime-search')], scratch),
  runtimeAdvice: ({ llvmVersion = '' }) =>
    `Install the compiler-rt of LLVM ${parseInt(llvmVersion)}: on Debian, the package libclang-rt-${parseInt(llvmVersion)}-dev.`,
  toolFolders: (toolchain) => Promise.resolve([path.dirname(realPath(toolchain.path))]),
};

export const ldc: Family = {
  name: 'ldc',
  // ldmd2 runs the ldc2 beside it, not the one on PATH, so it needs its own shim.
  commands: /^(ldc2|ldmd2)$/,
  secondDrivers: /ldmd2/,
  languages: ['d', 'c'],
  signature: /ldc version/,
  responseFiles: gnuResponseFiles,

  async identify(ask) {
    const { stdout } = await ask(['--version']);
    const version = /the LLVM D compiler \((\d+(?:\.\d+)*)/.exec(stdout)?.[1];
    const triple = /Default target: (\S+)/.exec(stdout)?.[1];
    return version && triple
      ? { version, triple, llvmVersion: /and LLVM ([\d.]+)/.exec(stdout)?.[1] }
      : undefined;
  },

  plan: planLdc,
  split: splitLdc,
  optimizer: ldcOptimizer,
  profiling,
  recipes: ldcRecipes,
  reporter: ldcReporter,
  addFlags,
  planCaching(job, site) {
    const own = job.args.flatMap((word) => /^--?makedeps=?(.*)/.exec(word)?.[1] ?? []).at(-1);
    const file = own ?? `${job.step.output}.pgokit-reads`;
    return planIncompletely(job, site, {
      file,
      flags: own === undefined ? [`-makedeps=${file}`] : undefined,
    });
  },
  addLinkerWords: (args, words) =>
    addFlags(
      args,
      words.map((word) => `-L=${word}`),
    ),
};
