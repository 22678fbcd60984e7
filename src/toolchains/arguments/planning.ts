// What the planners of GCC-style and cl-style commands share.
import type { Inputs, Source, Step } from '../family.js';
import type { Argument } from './arguments.js';

export interface SourceArgument extends Source {
  argument: Argument;
  /** The value of the `-x` in effect. */
  forcedLanguage?: string;
}

/** What all steps of one command have in common. */
export type StepTraits = Pick<Step, 'target' | 'targetArgs' | 'flags' | 'optimized' | 'lto' | 'skip'>;

export const NO_INPUTS: Inputs = { files: [], libraries: [], folders: [] };
