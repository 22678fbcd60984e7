import type { Reporter } from '../reporter.js';
import { clangReporter } from './clang.js';
import { gccReporter } from './gcc.js';
import { ldcReporter } from './ldc.js';
import { rustcReporter } from './rustc.js';

/** By the name of the family. */
export const REPORTERS: Partial<Record<string, Reporter>> = {
  gcc: gccReporter,
  clang: clangReporter((flag) => flag),
  'clang-cl': clangReporter((flag) => `-clang:${flag}`),
  ldc: ldcReporter,
  rustc: rustcReporter,
};
