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
