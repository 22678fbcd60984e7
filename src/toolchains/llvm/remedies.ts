// Remedies as LLVM options. All of them act after counters are placed, so the profile still matches.
import type { RemedyFlags } from '../../ingredients/remedies.js';

export function llvmRemedies(llvmOption: (option: string) => string[]): RemedyFlags {
  const spell = (...options: string[]) => options.flatMap(llvmOption);
  return {
    'small-frames': spell('-inline-max-stacksize=128'),
    'no-unrolling': spell('-unroll-max-count=1', '-unroll-peel-max-count=0'),
    'no-vectorizing': spell('-force-vector-width=1', '-slp-threshold=1000000'),
    'no-call-promotion': spell('-disable-icp'),
    'less-inlining': spell('-hot-callsite-threshold=0', '-inlinehint-threshold=225'),
  };
}
