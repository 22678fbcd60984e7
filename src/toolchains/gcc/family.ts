import type { Family } from '../family.js';
import { C_SAMPLE, gnuDriver, prefixMaps } from '../gnu/driver.js';
import { planGnu } from '../gnu/plan.js';
import { gccOptimizer } from './optimizer.js';

export const gcc: Family = {
  ...gnuDriver,
  name: 'gcc',
  commands: /^([\w.]+-){0,4}(cc|c\+\+|gcc|g\+\+|gfortran|gdc)(-\d+(\.\d+)*)?(-posix|-win32)?$/,

  async identify(ask) {
    if (!(await ask(['--version'])).stdout.includes('Free Software Foundation')) return undefined;
    const { stderr } = await ask(['-v']);
    const version = /^gcc version (\d+(?:\.\d+)*)/m.exec(stderr)?.[1];
    const triple = /^Target: (\S+)/m.exec(stderr)?.[1];
    return version && triple ? { version, triple } : undefined;
  },

  plan: (call) => planGnu(call, []),
  split: (step, _groups, call) => planGnu({ ...call, args: step.args }, [], true),
  optimizer: gccOptimizer,

  reproduce: ({ version }, mapping) => (parseInt(version) >= 8 ? prefixMaps(mapping) : []),

  profiling: {
    kind: 'gcov',
    sample: C_SAMPLE,
    silence: ['-w'],
    runtime: async (toolchain, targetArgs) =>
      (await toolchain.ask([...targetArgs, '-print-file-name=libgcov.a'])).stdout.trim(),
    runtimeAdvice: ({ version }) =>
      `Install libgcov: on Debian, the package libgcc-${parseInt(version)}-dev.`,
  },
};
