// Reads the make-style dependency files in which compilers list the files that they read.
import { unique } from '../base/collections.js';

/** Where a compile writes its dependency file, and the flags to add if the command does not ask for one. */
export interface DependencyFile {
  file: string;
  flags?: string[];
}

export function prerequisitesIn(rules: string): string[] {
  const lines = rules.replace(/\\\r?\n/g, ' ').split(/\r?\n/);
  // The colon of a Windows drive has no space after it.
  const lists = lines.flatMap((line) => /^[^#].*?:\s(.*)/.exec(line)?.[1] ?? []);
  const words = lists.flatMap((list) => list.match(/(?:\\ |\S)+/g) ?? []);
  return unique(words.map((word) => word.replace(/\\([ #])|\$(\$)/g, '$1$2')));
}
