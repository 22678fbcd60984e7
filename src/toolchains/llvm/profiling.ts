// What the LLVM-based families share for profiling.
import type { RemedyFlags } from '../../ingredients/remedies.js';
import type { Profiling, Toolchain } from '../family.js';

export interface LlvmProfiling extends Profiling {
  format: 'llvm';
  generate: (rawFolder: string) => string[];
  /** Alternative flags for applying a profile. The probe keeps the first that works. */
  useSpellings: ((profile: string) => string[])[];
  /** Flags that keep a profile mismatch from failing a -Werror build. */
  tolerateMismatch: string[];
  /** Front-end instrumentation, if supported. `emitIr` writes the IR before any LLVM pass has run. */
  frontEnd?: Record<'generate' | 'use' | 'emitIr', (path: string) => string[]>;
  /** Instruments for line coverage. */
  lineCounts?: (rawFolder: string) => string[];
  /** Passes one option to LLVM itself. */
  llvmOption(option: string): string[];
  /** LLVM runs on several threads, whose output interleaves. */
  threaded?: boolean;
  /** The folders in which this compiler's own llvm-profdata may be. */
  toolFolders(toolchain: Toolchain): Promise<string[]>;
}

/** Remedies as LLVM options. All of them act after counters are placed, so the profile still matches. */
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

/** Finds the profile runtime's path in a link command that a driver printed, with or without quotes. */
export function runtimeInLinkLine(text: string): string | undefined {
  const words = [...text.matchAll(/"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|(\S+)/g)].map(
    ([, doubleQuoted, singleQuoted, bare]) =>
      doubleQuoted?.replace(/\\(.)/g, '$1') ?? singleQuoted ?? bare ?? '',
  );
  return words.findLast((word) => /(clang|ldc)_rt\.profile[^/]*\.(a|lib)$/.test(word));
}
