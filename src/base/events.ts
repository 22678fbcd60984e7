import type { ReportedDiagnostic } from './diagnostic.js';

export type Event =
  | { type: 'stage-started'; stage: string }
  | { type: 'stage-finished'; stage: string; seconds: number }
  | { type: 'stage-reused'; stage: string }
  /** Follows each recipe that `tune` tries, even if its build failed. */
  | { type: 'recipe-judged'; recipe: string; isDropped: boolean; judgement: string }
  /** `share` is the estimated fraction of the time that has passed, if an earlier build gives an estimate. */
  | { type: 'progress'; done: number; expected?: number; unit: string; share?: number }
  | { type: 'plan'; lines: string[] }
  /** A step in the search for a cure. */
  | { type: 'finding'; text: string }
  | { type: 'diagnostic'; diagnostic: ReportedDiagnostic }
  /** Output of a user's command that runs in the user's own tree. */
  | { type: 'output'; stream: 'stdout' | 'stderr'; data: Uint8Array }
  | { type: 'detail'; text: string };

export type Emit = (event: Event) => void;
