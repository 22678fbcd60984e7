import { shortDigest } from '../../base/digest.js';
import type { Family, Job, PathMapping } from '../family.js';
import { C_PROBE_PROGRAM, GNU_REMEDIES, gnuDriver, prefixMaps } from '../gnu/driver.js';
import { planGnu } from '../gnu/plan.js';
import { gccSamples } from '../gnu/samples.js';
import { gccOptimizer, gccSwitch } from './optimizer.js';
import { gccRecipes, gccStandIn } from './recipe.js';
import { gccReporter } from './reporter.js';

/** GCC puts a random number in the section names of an LTO object. The seed must differ between the objects of a link. */
function seedForLto({ step, args, cwd }: Job, { from }: PathMapping): string[] {
  if (!step.lto || step.link || args.some((word) => word.startsWith('-frandom-seed'))) return [];
  const names = [cwd, step.partOf ?? step.output, ...step.sources.map((source) => source.path)];
  return [
    `-frandom-seed=0x${shortDigest(
      names.map((name) => name.replace(from, '')),
      step.repeat,
    )}`,
  ];
}

export const gcc: Family = {
  ...gnuDriver,
  name: 'gcc',
  commands: /^([\w.]+-){0,4}(cc|c\+\+|gcc|g\+\+|gfortran|gdc)(-\d+(\.\d+)*)?(-posix|-win32)?$/,
  secondDrivers: /\+\+|gfortran/,
  languages: ['c', 'cpp', 'd', 'fortran'],
  signature: /GCC:/,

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
  samples: gccSamples,
  recipes: gccRecipes,
  standIn: gccStandIn,
  reporter: gccReporter,
  cmake: { waysWithout: (name) => [gccSwitch(name) ?? []].flat() },

  reproduce: (job, mapping) => [
    ...(parseInt(job.toolchain.version) >= 8 ? prefixMaps(mapping) : []),
    ...seedForLto(job, mapping),
  ],

  profiling: {
    format: 'gcov',
    probeProgram: C_PROBE_PROGRAM,
    silence: ['-w'],
    remedies: {
      ...GNU_REMEDIES,
      'no-value-profiling': ['-fno-profile-values'],
      'small-frames': ['-fconserve-stack'],
      'no-unrolling': ['-fno-unroll-loops', '-fno-peel-loops'],
      'no-vectorizing': ['-fno-tree-loop-vectorize', '-fno-tree-slp-vectorize'],
      'no-call-promotion': ['-fno-vpt'],
      'no-copied-code': ['-fno-tracer', '-fno-unswitch-loops', '-fno-split-loops', '-fno-ipa-cp-clone'],
      'no-splitting': ['-fno-reorder-blocks-and-partition'],
      'less-inlining': ['-fno-inline-functions'],
      'no-early-inlining': ['-fno-early-inlining'],
    },
    runtime: async (toolchain, targetArgs) =>
      (await toolchain.ask([...targetArgs, '-print-file-name=libgcov.a'])).stdout.trim(),
    runtimeAdvice: ({ version }) =>
      `Install libgcov: on Debian, the package libgcc-${parseInt(version)}-dev.`,
  },
};
