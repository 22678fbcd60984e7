import path from 'node:path';
import { isFile } from '../../system/files.js';
import { valuesOf } from '../arguments/arguments.js';
import { addClFlags, addClLinkerWords, parseCl } from '../cl/flags.js';
import { planCl } from '../cl/plan.js';
import { windowsResponseFiles } from '../cl/response-files.js';
import { librariesBeside, withEitherLinker } from '../cl/system-libraries.js';
import { clang, clangProfiling } from '../clang/family.js';
import { clangFrontEnd } from '../clang/front-end.js';
import { clangClOptimizer, forClangCl, llvmOption, waysWithout } from '../clang/optimizer.js';
import { clangReporter } from '../clang/reporter.js';
import { planIncompletely } from '../dependencies.js';
import type { Family, Toolchain } from '../family.js';
import { C_PROBE_PROGRAM } from '../gnu/driver.js';
import { llvmRemedies, type LlvmProfiling } from '../llvm/profiling.js';
import { clangClRecipes } from './recipe.js';

const profiling: LlvmProfiling = {
  ...clangProfiling,
  remedies: llvmRemedies(llvmOption),
  ...clangFrontEnd(forClangCl),
  probeProgram: { ...C_PROBE_PROGRAM, args: (output) => ['/O2', 'sample.c', `/Fe${output}`] },
  waysToLink({ target, targetArgs }) {
    const folders = librariesBeside(valuesOf(parseCl(targetArgs), /^-imsvc$/), target.arch);
    return withEitherLinker(folders.length > 0 ? ['/link', ...folders.map((lib) => `/libpath:${lib}`)] : []);
  },
  // Version 14 warns about the first spelling, ignores it, and exits with status 0.
  useSpellings: [...clangProfiling.useSpellings, (profile) => [forClangCl(`-fprofile-use=${profile}`)]],
  runtime: findRuntime,
  toolFolders: (toolchain) =>
    clangProfiling.toolFolders({ ...toolchain, ask: (args) => toolchain.ask(args.map(forClangCl)) }),
};

export const clangCl: Family = {
  name: 'clang-cl',
  commands: /^([\w.]+-){0,4}(clang-cl|icx-cl)(-\d+(\.\d+)*)?$/,
  languages: ['c', 'cpp'],
  selector: /^--driver-mode=cl$/,
  responseFiles: windowsResponseFiles,

  async identify(ask, file) {
    const identity = await clang.identify(ask, file);
    // On Windows, plain clang reports the same version and target, so check the help text.
    const speaksCl = identity?.triple.includes('msvc') && (await ask(['-help'])).stdout.includes('CL.EXE');
    return speaksCl ? identity : undefined;
  },

  plan: (call) => planCl(call, { ignoreUnused: ['-Qunused-arguments'] }),
  addFlags: addClFlags,
  planCaching(job, site) {
    const file = `${job.step.output}.pgokit-reads`;
    const hasOwn = job.args.some((word) => /^[-/]clang:-M/.test(word));
    return planIncompletely(
      job,
      site,
      hasOwn ? undefined : { file, flags: ['-clang:-MD', `-clang:-MF${file}`] },
    );
  },
  addLinkerWords: addClLinkerWords,
  optimizer: clangClOptimizer,
  profiling,
  recipes: clangClRecipes,
  reporter: clangReporter((flag) => `-clang:${flag}`),
  cmake: { waysWithout: (name) => waysWithout(name, forClangCl) },

  reproduce: (...given) =>
    (clang.reproduce?.(...given) ?? []).map((flag) => (flag.startsWith('-f') ? forClangCl(flag) : flag)),

  compileC: (source, output, defines) => [
    ...['/c', '/O1', '/w', '/Zl', `/Fo${output}`, `/Tc${source}`],
    ...defines.map((define) => `-D${define}`),
  ],
};

/** There are two layouts: one folder per target, or one `windows` folder with the architecture in the file name. */
async function findRuntime(toolchain: Toolchain, targetArgs: readonly string[]): Promise<string> {
  const print = async (topic: string) =>
    (await toolchain.ask([...targetArgs, forClangCl(`-print-${topic}`)])).stdout.trim();
  const [folder, resources, triple] = await Promise.all([
    print('runtime-dir'),
    print('resource-dir'),
    print('target-triple'),
  ]);
  const shared = `clang_rt.profile-${(triple.split('-')[0] ?? '').replace(/^i\d86$/, 'i386')}.lib`;
  const usual = path.join(resources, 'lib', 'windows', shared);
  return [path.join(folder, 'clang_rt.profile.lib'), path.join(folder, shared)].find(isFile) ?? usual;
}
