// Keeps the symbols in a link that would strip them, for an ingredient that has to read them.
import type { Job } from './family.js';
import { BY_RECIPE, changed } from './job.js';

/** The link then strips only debug info. Returns the same job if it strips no symbols. */
export function withoutStripping(job: Job, why: string): Job {
  const isDriver = /^(gcc|clang)$/.test(job.toolchain.family.name);
  const soften = (word: string, index: number) => {
    if (word === '-s' && isDriver && job.args[index - 1] !== '-Xlinker') return '-Wl,--strip-debug';
    return word
      .replace(/(?<=^|^-C|^--codegen=)strip=(symbols|true|yes)$/, 'strip=debuginfo')
      .replace(/(?<=link-arg=)-s$/, '-Wl,--strip-debug')
      .replace(/(?<=^|,|^-L=?)(-s|--strip-all)(?=,|$)/g, '--strip-debug');
  };
  const args = job.args.map(soften);
  const flags = job.args.filter((word, index) => word !== args[index]);
  return flags.length === 0 ? job : changed(job, args, { action: 'removed', flags, by: BY_RECIPE, why });
}
