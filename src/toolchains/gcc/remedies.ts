import { GNU_REMEDIES } from '../gnu/remedies.js';
import type { RemedyFlags } from '../../ingredients/remedies.js';

export const GCC_REMEDIES: RemedyFlags = {
  ...GNU_REMEDIES,
  'no-value-profiling': ['-fno-profile-values'],
  'small-frames': ['-fconserve-stack'],
  'no-unrolling': ['-fno-unroll-loops', '-fno-peel-loops'],
  'no-vectorizing': ['-fno-tree-loop-vectorize', '-fno-tree-slp-vectorize'],
  'no-call-promotion': ['-fno-vpt'],
  'no-copied-code': ['-fno-tracer', '-fno-unswitch-loops', '-fno-split-loops', '-fno-ipa-cp-clone'],
  'no-splitting': ['-fno-reorder-blocks-and-partition'],
  'less-inlining': ['-fno-inline-functions'],
};
