// Microsoft's cl.exe. Its commands are recorded and get overrides. MSVC's own PGO is not supported.
import { addClFlags, addClLinkerWords, parseCl } from '../cl/flags.js';
import { planCl } from '../cl/plan.js';
import { windowsResponseFiles } from '../cl/response-files.js';
import { unsupported, type Family } from '../family.js';
import { canonicalArch } from '../target.js';
import { optimizesGlobally } from './levels.js';
import { msvcOptimizer } from './optimizer.js';
import { linesWithout } from './cmake.js';

const NOT_PROFILED = unsupported(
  'compiled by MSVC, which pgokit cannot profile (clang-cl takes the same flags, and can be)',
);

/** The banner is localized, and only these parts are the same in every language. */
export function readBanner(text: string): { version: string; triple: string } | undefined {
  const banner = text.split('\n').find((line) => line.includes('Microsoft') && line.includes('C/C++')) ?? '';
  const version = /\b\d+\.\d+\.\d+(\.\d+)?/.exec(banner)?.[0];
  const arch = /(?<![A-Za-z0-9])(x64|x86|80x86|AMD64|ARM64EC|ARM64|ARM)(?![A-Za-z0-9])/.exec(banner)?.[1];
  if (!version || !arch) return undefined;
  const name = arch === 'ARM64EC' ? 'arm64ec' : canonicalArch(arch.replace(/^80/, ''));
  return { version, triple: `${name}-pc-windows-msvc` };
}

export const msvc: Family = {
  name: 'msvc',
  commands: /^cl(\.exe)?$/i,
  languages: ['c', 'cpp'],
  cmake: { waysWithout: () => [], linesWithout },
  responseFiles: windowsResponseFiles,
  optimizer: msvcOptimizer,

  // cl prints its banner on stderr for any arguments.
  async identify(ask) {
    const { stdout, stderr } = await ask(['--version']);
    return readBanner(`${stderr}\n${stdout}`);
  },

  plan: (call) =>
    planCl(call, { keepsObjects: true }).map((step) => ({
      ...step,
      skip: NOT_PROFILED,
      optimized: optimizesGlobally(parseCl(step.args)),
    })),
  addFlags: addClFlags,
  addLinkerWords: addClLinkerWords,
};
