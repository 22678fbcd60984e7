// Optimizer switches that keep a program's meaning. All act after the point where profiles are taken and applied,
// so a build can try them with a profile that was made without.
import type { Switch } from '../config/recipe.js';
import type { Target } from '../toolchains/target.js';

interface Spellings {
  gcc?: string[];
  llvm?: { since: number; options: string[] };
  arch?: string[];
  /** Where it gained on most programs that were measured, so that a search starts with it. */
  usualFor?: 'gcc' | 'llvm';
}

const SPELLINGS: Record<Switch, Spellings> = {
  // GCC optimizes for size all but the hottest code: under LTO, the blocks that make up the last 1% of the counts.
  warm: {
    gcc: ['--param=hot-bb-count-ws-permille=1000', '--param=hot-bb-count-fraction=1000000'],
    usualFor: 'gcc',
  },
  inlining: {
    gcc: [
      '--param=max-inline-insns-auto=120',
      '--param=inline-unit-growth=150',
      '--param=large-function-growth=300',
    ],
    llvm: { since: 13, options: ['-hot-callsite-threshold=12000', '-inlinehint-threshold=1000'] },
    usualFor: 'gcc',
  },
  // An interpreter predicts better with an indirect jump at the end of each instruction than with a shared one.
  dispatch: {
    gcc: ['-fno-gcse', '-fno-crossjumping', '--param=max-goto-duplication-insns=100'],
    llvm: { since: 19, options: ['-tail-dup-pred-size=5000', '-tail-dup-succ-size=5000'] },
    usualFor: 'llvm',
  },
  placement: { llvm: { since: 14, options: ['-enable-ext-tsp-block-placement'] } },
  splitting: { llvm: { since: 13, options: ['-enable-split-machine-functions'] }, arch: ['x86_64'] },
  alignment: {
    gcc: ['-falign-functions=64', '-falign-jumps=32', '-falign-loops=32'],
    llvm: { since: 13, options: ['-align-all-functions=6', '-align-all-nofallthru-blocks=4'] },
  },
  // Gains where real use takes branches that the training did not, and costs a little where it does not.
  unreached: { gcc: ['-fprofile-partial-training'] },
};

/** GCC's flags, or LLVM's options. None if this compiler lacks the switch. */
export function spellSwitch(
  name: Switch,
  compiler: { family: string; llvmVersion?: string },
  target: Target,
): string[] {
  const { gcc = [], llvm, arch } = SPELLINGS[name];
  if (arch && !(arch.includes(target.arch) && target.os === 'linux')) return [];
  if (compiler.family === 'gcc') return gcc;
  return llvm && parseInt(compiler.llvmVersion ?? '') >= llvm.since ? llvm.options : [];
}

export const isUsualFor = (name: Switch, family: string): boolean =>
  SPELLINGS[name].usualFor === (family === 'gcc' ? 'gcc' : 'llvm');
