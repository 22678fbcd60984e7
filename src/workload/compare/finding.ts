// The result of comparing one output.
import type { Pace } from '../../system/pace.js';

/** A line as Latin-1 text, in which each byte is one character. It includes its line break. */
export interface Line {
  text: string;
  number: number;
}

export interface Difference {
  kind: 'content' | 'order';
  expected?: Line;
  actual?: Line;
  /** The candidate has all that the baseline has, and more lines. */
  isExtraLine?: boolean;
  /** Every difference in the lines, of which this is the first. */
  all?: readonly Difference[];
  /** For a binary file, the first byte that is wrong. */
  offset?: number;
}

/**
 * `varying` differs between the baseline's own runs. `sizes` are facts about the build's own files.
 * `remark` is a line on stderr that did not come again, and `chance` a difference in a log that did not.
 */
export type IgnoredKind = 'times' | 'varying' | 'order' | 'sizes' | 'remark' | 'chance';

export interface Agreement {
  kind: 'agrees';
  /** False if the output is empty, or if nothing that could be a result is left once the ignored parts are taken out. */
  hasResults: boolean;
  ignored: IgnoredKind[];
  /** One of the lines that were not compared in full. */
  example?: Line;
}

export type Finding = Agreement | Difference;

export interface Allowances {
  /** Lets a signal interrupt the comparison of large files. */
  pace: Pace;
  /** No more runs will come, so a value that the baseline may have repeated by chance is let pass. */
  isLastResort: boolean;
  /** How long the longest of the compared runs took. */
  seconds: number;
  /** Whether the two words say the same thing, such as its size, of one file in each build. */
  describesOwnFile(expected: string, actual: string): boolean;
}
