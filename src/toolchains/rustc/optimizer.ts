import { llvmOptimizer } from '../llvm/optimizer.js';
import { levelsBelow } from '../optimizer.js';
import { parseRustc, levelOf } from './plan.js';

export const llvmOption = (option: string): string[] => [`-Cllvm-args=${option}`];

// No `timerFlags`: -Ztime-llvm-passes prints nothing in rustc 1.95, so passes are timed from the progress output.
export const rustcOptimizer = llvmOptimizer({
  parse: parseRustc,
  llvmOption,
  keepsWork: ({ flag, value = '' }) => flag === '-C' && value.startsWith('incremental='),
  switches: { 'loop-vectorize': '-Cno-vectorize-loops', 'slp-vectorizer': '-Cno-vectorize-slp' },
  loopProgram: {
    file: 'sample.rs',
    text: '#![no_std]\n#[inline(never)]\npub fn sum(p: &[u32]) -> u32 { p.iter().fold(0, |s, x| s ^ x) }\n',
    args: ['-Copt-level=3', '-Ccodegen-units=1', '--crate-type=lib', 'sample.rs'],
  },
  serial: { flags: ['-Zno-parallel-backend'], env: { RUSTC_BOOTSTRAP: '1' } },
  noOptimization: '-Copt-level=0',
  lowerLevels: (args) => levelsBelow(levelOf(args), '-Copt-level='),
});
