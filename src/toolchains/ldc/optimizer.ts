import { llvmOptimizer } from '../llvm/optimizer.js';
import { levelsBelow } from '../optimizer.js';
import { levelOf, parseLdc } from './plan.js';

export const ldcOptimizer = llvmOptimizer({
  parse: parseLdc,
  llvmOption: (option) => [option],
  switches: {
    'loop-vectorize': '-disable-loop-vectorization',
    'slp-vectorizer': '-disable-slp-vectorization',
    'loop-unroll': '-disable-loop-unrolling',
    'loop-unroll-full': '-disable-loop-unrolling',
    inline: '-enable-inlining=false',
    gc2stack: '-disable-gc2stack',
    'simplify-drtcalls': '-disable-simplify-drtcalls',
  },
  loopProgram: {
    file: 'sample.d',
    text: 'int sum(int* p, int n) { int s; while (n--) s += p[n]; return s; }\n',
    args: ['-O', '-c', 'sample.d'],
  },
  timerFlags: ['-time-passes'],
  noOptimization: '-O0',
  lowerLevels: (args) => levelsBelow(levelOf(args)),
});
