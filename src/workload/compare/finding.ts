// The result of comparing one output.
import type { Line } from './lines.js';

export interface Difference {
  /** `order` has the right characters in other places. `missing` and `extra` are files that only one build wrote. */
  kind: 'content' | 'order' | 'missing' | 'extra' | 'status';
  expected?: Line;
  actual?: Line;
  /** For a binary file, the first byte that is wrong. */
  offset?: number;
  /** For `order`, something that identifies each line that is out of place. */
  places?: (number | string)[];
}

export interface Finding {
  difference?: Difference;
  /** Something that could be a result was compared. */
  hasResults?: boolean;
  /** What was left out: values that vary in the baseline, an order that does, and text that matches `ignore`. */
  varies?: boolean;
  reorders?: boolean;
  ignores?: boolean;
  /** It varies in a way that keeps the steady parts from being compared too. */
  isIncomplete?: boolean;
  /** One of the lines that were not compared in full. */
  example?: Line;
}
