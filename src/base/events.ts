import type { Diagnostic } from './diagnostic.js';

export type Event =
  /** `reason` says why a resumed run had to repeat the stage. */
  | { type: 'stage-started'; stage: string; reason?: string }
  | { type: 'stage-finished'; stage: string; seconds: number }
  | { type: 'stage-reused'; stage: string }
  /** Follows the stage of each recipe that `tune` tries, whether that finished or not. */
  | { type: 'recipe-judged'; recipe: string; isDropped: boolean; judgement: string }
  /** `share` is the part of the time that is done, where an earlier build tells. */
  | { type: 'progress'; done: number; expected?: number; unit: string; share?: number }
  | { type: 'plan'; lines: string[] }
  /** A step in the search for a cure. */
  | { type: 'finding'; text: string }
  | { type: 'diagnostic'; diagnostic: Diagnostic }
  /** What a command that runs in place printed. */
  | { type: 'output'; stream: 'stdout' | 'stderr'; data: Uint8Array }
  | { type: 'detail'; text: string };

export type Emit = (event: Event) => void;
