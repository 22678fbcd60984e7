import type { Profiling, Toolchain } from '../family.js';

export interface LlvmProfiling extends Profiling {
  format: 'llvm';
  generate: (rawFolder: string) => string[];
  /** Ways to apply a profile. The probe keeps the first that works. */
  useSpellings: ((profile: string) => string[])[];
  /** Keeps a mismatch from stopping a build that treats warnings as errors. */
  tolerateMismatch: string[];
  /** The other kind of instrumentation. `emitIr` writes the IR as the front end leaves it. */
  frontEnd?: Record<'generate' | 'use' | 'emitIr', (path: string) => string[]>;
  /** Instruments for line coverage. */
  lineCounts?: (rawFolder: string) => string[];
  /** Passes one option to LLVM itself. */
  llvmOption(option: string): string[];
  /** LLVM runs on several threads, whose output interleaves. */
  threaded?: boolean;
  /** Where an llvm-profdata that came with this compiler would be. */
  toolFolders(toolchain: Toolchain): Promise<string[]>;
}
