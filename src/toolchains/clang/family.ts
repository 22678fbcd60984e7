import { devNull } from 'node:os';
import path from 'node:path';
import { realPath } from '../../system/files.js';
import { appleTool } from '../../system/xcode.js';
import { valuesOf } from '../arguments/arguments.js';
import { librariesBeside, withEitherLinker } from '../cl/system-libraries.js';
import type { Call, Family, Step } from '../family.js';
import { C_PROBE_PROGRAM, GNU_REMEDIES, gnuDriver, prefixMaps } from '../gnu/driver.js';
import { parseGnu } from '../gnu/flags.js';
import { planGnu } from '../gnu/plan.js';
import { clangSamples } from '../gnu/samples.js';
import { llvmRemedies, runtimeInLinkLine, type LlvmProfiling } from '../llvm/profiling.js';
import { llvmVersionOf } from '../llvm/versions.js';
import { runsNatively } from '../emulators.js';
import { targetName } from '../target.js';
import { clangFrontEnd } from './front-end.js';
import { clangOptimizer, llvmOption, waysWithout } from './optimizer.js';
import { clangRecipes, clangStandIn } from './recipe.js';
import { clangReporter } from './reporter.js';

export const clangProfiling: LlvmProfiling = {
  format: 'llvm',
  probeProgram: C_PROBE_PROGRAM,
  silence: ['-w'],
  remedies: { ...GNU_REMEDIES, ...llvmRemedies(llvmOption) },
  generate: (folder) => [`-fprofile-generate=${folder}`],
  useSpellings: [(profile) => [`-fprofile-use=${profile}`], (profile) => [`-fprofile-instr-use=${profile}`]],
  tolerateMismatch: ['-Wno-error=backend-plugin'],
  ...clangFrontEnd((flag) => flag),
  llvmOption,
  async runtime(toolchain, targetArgs, scratch) {
    const args = ['-###', ...targetArgs, '-fprofile-generate', ...C_PROBE_PROGRAM.args('sample')];
    return runtimeInLinkLine((await toolchain.ask(args, scratch)).stderr);
  },
  waysToLink({ target, targetArgs }) {
    const parsed = parseGnu(targetArgs);
    if (!target.msvc) return runsNatively(target) ? [[]] : [[], ['-fuse-ld=lld']];
    const folders = librariesBeside(valuesOf(parsed, /^-isystem$/), target.arch);
    return withEitherLinker(folders.map((folder) => `-L${folder}`));
  },
  runtimeAdvice: ({ version }, target) =>
    runsNatively(target) && target.os === 'linux'
      ? `Install compiler-rt: on Debian, the package libclang-rt-${parseInt(version)}-dev.`
      : `Put compiler-rt ${parseInt(version)} for ${targetName(target)} in Clang's resource folder. LLVM's own release for that system has it.`,
  async toolFolders(toolchain) {
    const beside = (await toolchain.ask(['-print-prog-name=llvm-profdata'])).stdout.trim();
    return [
      ...(path.isAbsolute(beside) ? [beside] : []),
      realPath(toolchain.path),
      ...(await appleTool('llvm-profdata', toolchain.env)),
    ].map((file) => path.dirname(file));
  },
};

export const clang: Family = {
  ...gnuDriver,
  name: 'clang',
  commands: /^([\w.]+-){0,4}(clang|clang\+\+|icx|icpx)(-\d+(\.\d+)*)?$/,
  secondDrivers: /\+\+|icpx/,
  languages: ['c', 'cpp'],
  signature: /clang version/,

  async identify(ask) {
    const { stdout } = await ask(['--version']);
    const version = /(?:clang version|oneAPI .*Compiler) (\d+(?:\.\d+)*)/.exec(stdout)?.[1];
    const triple = /^Target: (\S+)/m.exec(stdout)?.[1];
    return version && triple ? { version, triple, llvmVersion: llvmVersionOf(version, stdout) } : undefined;
  },

  plan: planClang,
  split: (step, _groups, call) => planClang({ ...call, args: step.args }, true),
  optimizer: clangOptimizer,
  profiling: clangProfiling,
  samples: clangSamples,
  recipes: clangRecipes,
  standIn: clangStandIn,
  reporter: clangReporter((flag) => flag),
  cmake: { waysWithout: (name) => waysWithout(name, (flag) => flag) },

  reproduce({ toolchain, caches, step }, mapping, epoch) {
    const major = parseInt(toolchain.llvmVersion ?? '');
    // -Werror would reject an unused macro prefix map if the source is already preprocessed, as on a distcc server.
    const isPreprocessed =
      caches.includes('distcc') || step.sources.some(({ path }) => /\.(ii?m?|pcm)$/.test(path));
    const quiet = isPreprocessed ? ['-Qunused-arguments'] : [];
    return [
      ...(major >= 10 ? prefixMaps(mapping) : []),
      ...(major < 16 && epoch !== undefined ? fixedDate(epoch) : []),
      ...quiet,
    ];
  },
};

/** Clang honours SOURCE_DATE_EPOCH from version 16. */
function fixedDate(epoch: number): string[] {
  const [, day = '', month = '', year = '', time = ''] = new Date(epoch * 1000).toUTCString().split(' ');
  const date = `${month} ${day.replace(/^0/, ' ')} ${year}`;
  return ['-Wno-builtin-macro-redefined', `-D__DATE__="${date}"`, `-D__TIME__="${time}"`];
}

/** An empty IR source. It ignores language flags, and with LTO it makes the driver keep the linker's object. */
const EMPTY_SOURCE = ['-Wno-override-module', '-x', 'ir', devNull, '-x', 'none'];

/** On macOS the driver runs dsymutil only if the link has a source, so the link of a split command gets an empty one. */
function planClang(call: Call, splitsSkipped = false): Step[] {
  const steps = planGnu(call, ['-Qunused-arguments'], splitsSkipped);
  const needsDsym = ({ link, target, flags }: Step) =>
    steps.length > 1 && link && target.os === 'macos' && flags.some((flag) => flag.startsWith('-g'));
  return steps.map((step) => (needsDsym(step) ? { ...step, args: [...EMPTY_SOURCE, ...step.args] } : step));
}
